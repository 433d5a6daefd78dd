package convert_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"fluxmigrate/convert"
	"fluxmigrate/inspect"
	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/inventory/inventorytest"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/waves"
	"fluxmigrate/report"
)

// The seeds from firstFleet on include 33, in which a labelled overlay with a source is the base of another cluster.
const firstFleet = 25

var fleets = flag.Int("fleets", 15, "how many random fleets to convert in waves")

// TestRandomFleetsConvertInWaves moves the groups of a fleet in a random order, while main changes those that remain.
// Kustomize builds each tree with no code of this project.
func TestRandomFleetsConvertInWaves(t *testing.T) {
	for seed := firstFleet; seed < firstFleet+*fleets; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := newRandomFleet(seed)
			options := convert.Options{Sync: g.IntN(2) == 0, Images: g.IntN(2) == 0}
			files, moved := maps.Clone(g.files), []string{}
			t.Cleanup(func() {
				for _, name := range slices.Sorted(maps.Keys(files)) {
					if t.Failed() && name != waves.LockFile {
						t.Logf("-- %s --\n%s", name, files[name])
					}
				}
			})
			groups := waves.Groups(openFleet(t, files))
			g.Shuffle(len(groups), func(i, j int) { groups[i], groups[j] = groups[j], groups[i] })
			converted := convertFleet(t, g.files, options)
			for _, group := range groups {
				if group.Clusters[0].Assumed {
					continue
				}
				wave := options
				wave.ForClusters = inventory.Names(group.Clusters)
				if g.editOwnRelease(files, moved) {
					converted = convertFleet(t, g.files, options)
				}
				before := g.builds(t, files)
				files, moved = convertFleet(t, files, wave), append(moved, wave.ForClusters...)
				whole := g.builds(t, converted)
				for name, objects := range g.builds(t, files) {
					want := before[name]
					if slices.Contains(wave.ForClusters, name) {
						want = whole[name]
					}
					if diff := cmp.Diff(want, objects); diff != "" {
						t.Fatalf("%s after the wave of %s:\n%s", name, wave.ForClusters, diff)
					}
				}
				if again := convertFleet(t, files, wave); !maps.Equal(again, files) {
					t.Fatalf("the wave of %s, run again:\n%s", wave.ForClusters, cmp.Diff(files, again))
				}
			}
			if diff := cmp.Diff(converted, files); diff != "" {
				t.Errorf("the end is not one whole conversion:\n%s", diff)
			}
		})
	}
}

// editOwnRelease changes a value in a plain folder of one cluster, whether or not that has moved, and in the fleet as
// it would be had none.
func (g *randomFleet) editOwnRelease(files map[string]string, moved []string) (edited bool) {
	name := "plain/" + g.pick(g.clusters...) + "/release.yaml"
	for _, version := range []map[string]string{files, g.files} {
		if text, exists := version[name]; exists {
			version[name] = strings.Replace(text, "replicas: 1", fmt.Sprint("replicas: 1", len(moved)), 1)
			edited = true
		}
	}
	return edited
}

func openFleet(t *testing.T, files map[string]string) *inventory.Repository {
	t.Helper()
	c, err := config.Parse(inventorytest.Tree(files).Parse(config.FileName))
	if err != nil {
		t.Fatal(err)
	}
	return inventorytest.Read(t, c, files)
}

func convertFleet(t *testing.T, files map[string]string, options convert.Options) map[string]string {
	t.Helper()
	plan, err := convert.NewPlan((*inspect.Inventory)(inventory.Wrap(openFleet(t, files))), options)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range plan.Report().Findings {
		if f.Severity == report.Blocker || waves.IsAboutForks(f) {
			t.Fatalf("with %+v: %s:%d: %s: %s", options, f.File, f.Line, f.Rule, f.Message)
		}
	}
	result, after := inventory.Unwrap((*inventory.Handle)(plan.Result())).Tree, map[string]string{}
	for _, name := range result.Files() {
		raw, _ := result.Read(name)
		after[name] = string(raw)
	}
	return after
}

// builds returns the text of each object that each cluster applies, in order.
func (g *randomFleet) builds(t *testing.T, files map[string]string) map[string][]string {
	t.Helper()
	fs := filesys.MakeFsInMemory()
	for name, text := range files {
		if err := fs.WriteFile("/"+name, []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	all := map[string][]string{}
	for cluster, paths := range g.paths {
		built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(fs, "/"+paths[0])
		if err != nil {
			t.Fatalf("%s: %v", cluster, err)
		}
		var texts []string
		for _, resource := range built.Resources() {
			texts = append(texts, resource.MustYaml())
		}
		for name, text := range files {
			if tree.WithinAny(name, paths[1:]) {
				texts = append(texts, text)
			}
		}
		for _, text := range texts {
			for _, o := range manifest.Parse("", []byte(text)).Objects() {
				all[cluster] = append(all[cluster], fmt.Sprint(manifest.Data(o.Node)))
			}
		}
		slices.Sort(all[cluster])
	}
	return all
}
