//go:build corpus

package imageauto

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fluxmigrate/inspect"
	"fluxmigrate/internal/charts"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/images"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/render"
	"fluxmigrate/report"
)

// TestContainersCorpus converts each tree with --images, and accounts for every automated container.
func TestContainersCorpus(t *testing.T) {
	trees, _ := filepath.Glob(filepath.Join(os.Getenv("MIGRATE_CORPUS"), "corpus", "*", "LICENSE"))
	for _, version := range []string{"0.41", "2.3", "2.9"} {
		target, err := fluxapi.ParseTarget(version)
		if err != nil {
			t.Fatal(err)
		}
		counts := map[string]int{}
		for _, license := range trees {
			inv, err := inspect.Load(nil, inspect.Options{Root: filepath.Dir(license), GitURL: "git@git.example.com:team/config"})
			if err != nil {
				t.Fatal(err)
			}
			repo := inventory.Unwrap((*inventory.Handle)(inv))
			repo.Config.FluxVersion, repo.Config.Images = version, true
			renderer := render.NewRenderer(repo, &charts.Library{})
			converted := releases.Plan(repo, target, renderer)
			result := Plan(repo, target, converted.Changes, converted.Selected)
			countContainers(t, result.Findings, repo.Later(repo.Tree.With(result.Changes)), counts)
		}
		t.Logf("Flux %s: containers: %v", version, counts)
		if len(counts) == 0 {
			t.Error("set MIGRATE_CORPUS to a folder with corpus/")
		}
	}
}

// countContainers adds each automated container to "marker", or to the rule that says why it has none.
func countContainers(t *testing.T, findings []report.Finding, after *inventory.Repository, counts map[string]int) {
	t.Helper()
	causes := []string{imageIdle.ID, imageUnsortable.ID, imageMismatch.ID, imageUnmarkable.ID, imageStops.ID}
	for _, o := range after.Objects {
		if !mayBeAutomated(o) || !images.ReadSettings(applied(o)).On("automated") {
			continue
		}
		found, _ := images.Find(applied(o), nil)
		for _, image := range found {
			a := &automatedImage{Image: image, object: o}
			i := slices.IndexFunc(findings, func(f report.Finding) bool {
				return f.File == o.Origin.File.Path && slices.Contains(causes, f.Rule) &&
					(f.Release == o.Key() || strings.Contains(f.Message, o.ID.String())) &&
					(strings.Contains(f.Message, a.subject()) || strings.Contains(f.Message, "it is "))
			})
			switch {
			case hasPolicy(after, a):
				counts["marker"]++
			case i >= 0:
				counts[findings[i].Rule]++
			default:
				t.Errorf("%s: %s has neither a marker nor a finding", o.Origin.File.Path, a.subject())
			}
		}
	}
}

// hasPolicy reports whether an image has a marker, and each of its clusters applies that policy and an automation once.
func hasPolicy(repo *inventory.Repository, a *automatedImage) bool {
	for _, at := range tagPlaces(a) {
		policy, marked := images.MarkedBy(at.Node)
		if marked && !slices.ContainsFunc(a.object.Clusters, func(c *inventory.Cluster) bool {
			applies := func(kind, name string) int {
				n := 0
				for _, o := range repo.Objects {
					if o.ID.Kind == kind && o.ID.Namespace == policy.Namespace &&
						(name == "" || o.ID.Name == name) && slices.Contains(o.Clusters, c) {
						n++
					}
				}
				return n
			}
			return applies(fluxapi.ImagePolicy, policy.Name) != 1 || applies(fluxapi.ImageUpdateAutomation, "") != 1
		}) {
			return true
		}
	}
	return false
}
