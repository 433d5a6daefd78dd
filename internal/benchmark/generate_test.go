package main

import (
	"testing"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
)

// The table's rows can be compared only if every shape deploys the number of releases that it says.
func TestEachShapeDeploysThatManyReleases(t *testing.T) {
	const want = 100
	for _, s := range shapes {
		dir := t.TempDir()
		if err := s.generate(dir, want); err != nil {
			t.Fatal(err)
		}
		repo, err := inventory.Open(dir, []string{dir}, config.Config{})
		if err != nil {
			t.Fatal(err)
		}
		releases := 0
		for _, o := range repo.Objects {
			if fluxapi.IsLegacy(o.ID) {
				releases++
			}
		}
		if releases != want || len(repo.Overlays) != s.overlays || len(repo.Findings) > 0 {
			t.Errorf("%s: %d releases in %d overlays, with the findings %v", s.name, releases, len(repo.Overlays), repo.Findings)
		}
	}
}
