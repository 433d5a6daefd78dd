package main

import (
	"testing"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// The table's rows can be compared only if every shape deploys the number of releases that it says.
func TestEachShapeDeploysThatManyReleases(t *testing.T) {
	const want = 100
	for _, s := range shapes {
		s.prepare = nil
		dir, err := s.generate(t.TempDir(), want)
		if err != nil {
			t.Fatal(err)
		}
		repo, err := inventory.Open(dir, []string{dir}, config.Config{})
		if err != nil {
			t.Fatal(err)
		}
		releases := 0
		for _, o := range repo.Objects {
			if s.name == "long list" {
				releases += len(manifest.Items(o.Node(), "spec", "values", "env")) - 1 // Each release has one.
			} else if fluxapi.IsLegacy(o.ID) {
				releases++
			}
		}
		if releases != want || len(repo.Findings) > 0 {
			t.Errorf("%s: %d releases in %d overlays, with the findings %v", s.name, releases, len(repo.Overlays), repo.Findings)
		}
	}
}
