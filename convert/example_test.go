package convert_test

import (
	"fmt"
	"log"
	"os"
	"strings"

	"fluxmigrate/convert"
	"fluxmigrate/inspect"
)

func ExampleNewPlan() {
	inventory, err := inspect.Load([]string{"../testdata/fixtures/demo"}, inspect.Options{})
	if err != nil {
		log.Fatal(err)
	}
	plan, err := convert.NewPlan(inventory, convert.Options{Select: []string{"shop/*"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, change := range plan.Report().Changes { // plan.Apply would make them.
		fmt.Println(change.Action, change.File)
	}
	// Output:
	// create releases/flux-sources.yaml
	// edit releases/shop/orders-db.yaml
	// edit releases/shop/storefront.yaml
}

func ExamplePlan_WriteYAML() {
	inventory, err := inspect.Read(strings.NewReader(`apiVersion: helm.fluxcd.io/v1
kind: HelmRelease
metadata: {name: cart, namespace: shop}
spec:
  chart:
    repository: https://charts.example.com
    name: cart
    version: 1.2.3 # pinned
`), inspect.Options{})
	if err != nil {
		log.Fatal(err)
	}
	plan, err := convert.NewPlan(inventory, convert.Options{ChartStyle: "inline", Defaults: "flux"})
	if err != nil {
		log.Fatal(err)
	}
	if err := plan.WriteYAML(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// apiVersion: helm.toolkit.fluxcd.io/v2
	// kind: HelmRelease
	// metadata: {name: cart, namespace: shop}
	// spec:
	//   interval: 3m
	//   releaseName: shop-cart
	//   chart:
	//     spec:
	//       chart: cart
	//       version: 1.2.3 # pinned
	//       sourceRef:
	//         kind: HelmRepository
	//         name: example
	//         namespace: flux-system
	// ---
	// apiVersion: source.toolkit.fluxcd.io/v1
	// kind: HelmRepository
	// metadata:
	//   name: example
	//   namespace: flux-system
	// spec:
	//   interval: 3m
	//   url: https://charts.example.com
}
