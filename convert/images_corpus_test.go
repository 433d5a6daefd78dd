//go:build corpus

package convert

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fluxmigrate/inspect"
	"fluxmigrate/internal/audit"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/report"
)

// TestImagesCorpus converts each tree with --images, and checks the objects, the comments and a second run.
func TestImagesCorpus(t *testing.T) {
	root := os.Getenv("MIGRATE_CORPUS")
	trees, _ := filepath.Glob(filepath.Join(root, "corpus", "*", "LICENSE"))
	for _, version := range []string{"0.41", "2.3", "2.9"} {
		schemas, objects := specSchemas(t, filepath.Join(root, "flux-crds", version)), 0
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
		}
		t.Logf("Flux %s: %d image objects are valid", version, objects)
		if objects == 0 {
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
