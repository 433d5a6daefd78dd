package imageauto

import (
	"strings"
	"testing"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/images"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/inventory/inventorytest"
	"fluxmigrate/internal/rules/rulestest"
)

var workload = map[string]string{"web.yaml": `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  annotations: {fluxcd.io/automated: "true", fluxcd.io/tag.web: "semver:^1"}
spec:
  template:
    spec:
      containers:
      - name: web
        image: shop/web:1.0.0
`}

func plan(repo *inventory.Repository) Result {
	target, _ := fluxapi.ParseTarget("")
	return Plan(repo, target, nil, nil)
}

func TestAnImageIsMarkedOnceAndOnlyOnRequest(t *testing.T) {
	unasked := plan(inventorytest.Read(t, config.Config{}, workload))
	rulestest.Raises("image-automation-stops").Check(t, unasked.Findings)

	repo := inventorytest.Read(t, config.Config{Images: true}, workload)
	after := repo.Later(repo.Tree.With(plan(repo).Changes))
	if text := after.Tree.Parse("web.yaml").Text(); !strings.Contains(text, `web:1.0.0 # {"$imagepolicy": "flux-system:web"}`) {
		t.Errorf("no marker in\n%s", text)
	}
	if objects := after.Tree.Parse(imagesFile).Objects(); len(objects) != 3 {
		t.Errorf("%d image objects, want a repository, a policy and an automation", len(objects))
	}
	if again := plan(after); len(again.Changes)+len(unasked.Changes) > 0 {
		t.Errorf("changes in a second run: %v; without --images: %v", again.Changes, unasked.Changes)
	}
}

func TestAPolicyIsTriedOnTheCatalog(t *testing.T) {
	result := plan(inventorytest.Read(t, config.Config{Images: true}, workload))
	checked := result.CheckTags(t.Context(), images.Catalog{images.FullName("shop/web"): {"1.2.0", "2.0.0"}}, nil)
	rulestest.Raises("image-policy-picks").Saying("from 1.0.0 to 1.2.0").Check(t, checked.Findings)
}
