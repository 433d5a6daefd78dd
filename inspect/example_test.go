package inspect_test

import (
	"fmt"
	"log"

	"fluxmigrate/convert"
	"fluxmigrate/inspect"
)

func ExampleLoad() {
	inventory, err := inspect.Load([]string{"../testdata/fixtures/demo/releases/shop"}, inspect.Options{})
	if err != nil {
		log.Fatal(err)
	}
	plan, err := convert.NewPlan(inventory, convert.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, release := range plan.Report().Releases {
		fmt.Println(release.HelmName, release.Status, release.Clusters)
	}
	// Output:
	// shop-orders-db ready [platform]
	// storefront check [platform]
}

func ExampleInventory_Releases() {
	inventory, err := inspect.Load([]string{"../testdata/fixtures/demo/releases/shop"}, inspect.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, release := range inventory.Releases() {
		fmt.Println(release.Namespace, release.Name, release.Legacy, release.File, release.Clusters)
	}
	// Output:
	// shop orders-db true releases/shop/orders-db.yaml [platform]
	// shop storefront true releases/shop/storefront.yaml [platform]
}

func ExampleInventory_Clusters() {
	inventory, err := inspect.Load([]string{"../testdata/fixtures/demo"}, inspect.Options{SyncPaths: []string{"releases"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, cluster := range inventory.Clusters() {
		if !cluster.Assumed {
			fmt.Println(cluster.Name, cluster.Paths)
		}
	}
	// Output: default [releases]
}
