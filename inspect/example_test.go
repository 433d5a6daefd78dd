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
