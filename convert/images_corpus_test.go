//go:build corpus

package convert

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fluxmigrate/inspect"
	"fluxmigrate/internal/audit"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/images"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/report"
)

// TestImagesCorpus converts each tree with --images, and accounts for every automated container.
func TestImagesCorpus(t *testing.T) {
	root := os.Getenv("MIGRATE_CORPUS")
	trees, _ := filepath.Glob(filepath.Join(root, "corpus", "*", "LICENSE"))
	for _, version := range []string{"0.41", "2.3", "2.9"} {
		schemas, objects, counts := specSchemas(t, filepath.Join(root, "flux-crds", version)), 0, map[string]int{}
		for _, license := range trees {
			dir := filepath.Dir(license)
			inv, err := inspect.Load(nil, inspect.Options{Root: dir, GitURL: "git@git.example.com:team/config"})
			if err != nil {
				t.Fatal(err)
			}
			plan, err := NewPlan(inv, Options{FluxVersion: version, Images: true})
			if err != nil {
				t.Fatal(err)
			}
			after := inventory.Unwrap((*inventory.Handle)(plan.Result()))
			for _, o := range after.Objects {
				if o.ID.Group() != fluxapi.ImageGroup {
					continue
				}
				objects++
				if schema := schemas[manifest.ID{APIVersion: o.ID.APIVersion, Kind: o.ID.Kind}]; schema == nil {
					t.Errorf("%s: Flux %s does not serve %s %s", dir, version, o.ID.APIVersion, o.ID.Kind)
				} else if err := schema.Validate(manifest.Data(manifest.Get(o.Read(), "spec"))); err != nil {
					t.Errorf("%s: Flux %s: %s %s: %v", dir, version, o.ID.Kind, o.ID, err)
				}
			}
			verified, err := audit.Run(plan.repo, after, plan.Report())
			if err != nil {
				t.Fatal(err)
			}
			for _, f := range verified.Findings {
				if f.Severity == report.Blocker {
					t.Errorf("%s: verify: %s:%d %s", dir, f.File, f.Line, f.Message)
				}
			}
			if again, err := NewPlan(plan.Result(), Options{FluxVersion: version, Images: true}); err != nil || len(again.changes) > 0 {
				t.Errorf("%s: a second run changes files, or fails: %v", dir, err)
			}
			checkCommentsKept(t, plan)
			countContainers(t, plan, after, counts)
		}
		if t.Logf("Flux %s: %d image objects are valid; containers: %v", version, objects, counts); objects == 0 {
			t.Error("set MIGRATE_CORPUS to a folder with corpus/ and flux-crds/")
		}
	}
}

func checkCommentsKept(t *testing.T, plan *Plan) {
	t.Helper()
	for _, c := range plan.changes {
		if !plan.repo.Tree.IsFile(c.Path) {
			continue
		}
		for _, doc := range plan.repo.Tree.Parse(c.Path).Docs {
			manifest.Walk(doc, func(n *manifest.Node) {
				for line := range strings.Lines(n.HeadComment + "\n" + n.LineComment + "\n" + n.FootComment) {
					if !strings.Contains(c.After.Text(), strings.TrimSpace(line)) {
						t.Errorf("%s loses the comment %q", c.Path, line)
					}
				}
			})
		}
	}
}

// countContainers adds each automated container to "marker", or to the rule that says why it has none.
func countContainers(t *testing.T, plan *Plan, after *inventory.Repository, counts map[string]int) {
	t.Helper()
	causes := []string{imageIdle.ID, imageUnsortable.ID, imageMismatch.ID, imageUnmarkable.ID, imageStops.ID}
	for _, o := range after.Objects {
		if !mayBeAutomated(o) || !images.ReadSettings(applied(o)).On("automated") {
			continue
		}
		found, _ := images.Find(applied(o), nil)
		for _, image := range found {
			a := &automated{Image: image, object: o}
			i := slices.IndexFunc(plan.report.Findings, func(f report.Finding) bool {
				return f.File == o.Origin.File.Path && slices.Contains(causes, f.Rule) && (f.Release == o.Key() || strings.Contains(f.Message, o.ID.String())) &&
					(strings.Contains(f.Message, a.subject()) || strings.Contains(f.Message, "it is "))
			})
			switch {
			case hasPolicy(after, a):
				counts["marker"]++
			case i >= 0:
				counts[plan.report.Findings[i].Rule]++
			default:
				t.Errorf("%s: %s has neither a marker nor a finding", o.Origin.File.Path, a.subject())
			}
		}
	}
}

// hasPolicy reports whether an image has a marker, and each of its clusters applies that policy and an automation once.
func hasPolicy(repo *inventory.Repository, a *automated) bool {
	for _, at := range tagPlaces(a) {
		policy, marked := images.MarkedBy(at.Node)
		if marked && !slices.ContainsFunc(a.object.Clusters, func(c *inventory.Cluster) bool {
			applies := func(kind, name string) int {
				return count(repo.Objects, func(o *inventory.Object) bool {
					return o.ID.Kind == kind && o.ID.Namespace == policy.Namespace && (name == "" || o.ID.Name == name) && slices.Contains(o.Clusters, c)
				})
			}
			return applies(fluxapi.ImagePolicy, policy.Name) != 1 || applies(fluxapi.ImageUpdateAutomation, "") != 1
		}) {
			return true
		}
	}
	return false
}
