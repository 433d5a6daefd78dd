//go:build corpus && peers

package convert

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fluxmigrate/inspect"
	"fluxmigrate/internal/audit"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/report"
)

func planSync(t *testing.T, dir, version string) *Plan {
	t.Helper()
	inv, err := inspect.Load(nil, inspect.Options{Root: dir, GitURL: "git@git.example.com:team/config"})
	if err != nil {
		t.Fatal(err)
	}
	plan, err := NewPlan(inv, Options{FluxVersion: version, Sync: true, Images: true})
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

var comment = regexp.MustCompile(`(?m)(?:^|\s)(#.*)$`)

// TestSyncPeers converts real repositories with --images --sync, and has Flux's own code build the result.
func TestSyncPeers(t *testing.T) {
	root := os.Getenv("MIGRATE_CORPUS")
	trees, _ := filepath.Glob(filepath.Join(root, "corpus", "*", "LICENSE"))
	cases, _ := filepath.Glob(filepath.Join(root, "cases", "*", "expect.md"))
	if len(trees) == 0 || os.Getenv("FLUXBUILD") == "" {
		t.Fatal("run `make test-sync CORPUS=…`")
	}
	valid, built, applied := map[string]int{}, 0, 0
	for i, marker := range append(trees, cases...) {
		source := filepath.Dir(marker)
		if i >= len(trees) {
			source = filepath.Join(source, "input")
		}
		t.Run(filepath.Base(filepath.Dir(marker)), func(t *testing.T) {
			dir := t.TempDir()
			if err := os.CopyFS(dir, os.DirFS(source)); err != nil {
				t.Fatal(err)
			}
			var plan *Plan
			for _, version := range []string{"0.41", "2.3", "2.9"} {
				plan = planSync(t, dir, version)
				valid[version] += checkSyncSchemas(t, plan, filepath.Join(root, "flux-crds", version))
			}
			after := inventory.Unwrap((*inventory.Handle)(plan.Result()))
			checkSyncKeeps(t, plan, after)
			if err := plan.Apply(); err != nil {
				t.Fatal(err)
			}
			if again := planSync(t, dir, ""); len(again.changes) > 0 {
				t.Errorf("a second run changes %v", again.Report().Changes)
			}
			dropRemoteBases(t, dir, after)
			for _, c := range after.Clusters {
				if file := after.SyncFile(c); writesFor(plan, file, c) {
					built += strings.Count(after.Tree.Parse(file).Text(), "\nkind: Kustomization\n")
					applied += checkApplied(t, dir, after, c)
				}
			}
		})
	}
	t.Logf("valid sync objects: %v; Flux built %d Kustomizations into %d objects", valid, built, applied)
}

func writesFor(p *Plan, file string, c *inventory.Cluster) bool {
	return slices.ContainsFunc(p.report.Changes, func(change report.Change) bool {
		return change.File == file && slices.Contains(change.Clusters, c.Name)
	})
}

func checkSyncSchemas(t *testing.T, plan *Plan, crds string) (checked int) {
	t.Helper()
	schemas := specSchemas(t, crds)
	for _, c := range plan.changes {
		if !strings.HasPrefix(c.Path, inventory.SyncDir+"/") {
			continue
		}
		for _, o := range c.After.Objects() {
			checked++
			id := manifest.IDOf(o.Node)
			if schema := schemas[manifest.ID{APIVersion: id.APIVersion, Kind: id.Kind}]; schema == nil {
				t.Errorf("%s has no %s %s", crds, id.APIVersion, id.Kind)
			} else if err := schema.Validate(manifest.Data(manifest.Get(o.Node, "spec"))); err != nil {
				t.Errorf("%s: %s: %v", crds, id, err)
			}
		}
	}
	return checked
}

// checkSyncKeeps checks that verify agrees, and that every comment is still somewhere.
func checkSyncKeeps(t *testing.T, plan *Plan, after *inventory.Repository) {
	t.Helper()
	r, err := audit.Run(plan.repo, after, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range r.Findings {
		// verify may only repeat what the conversion has said that it leaves undone.
		announced := slices.ContainsFunc(plan.report.Findings, func(own report.Finding) bool {
			if image, _, stops := strings.Cut(f.Message, "): "); stops && f.Rule == "image-automation-stops" {
				_, which, _ := strings.Cut(image, "image updates stop")
				return own.Release == f.Release && strings.Contains(own.Message, "image updates stop"+which)
			}
			return own.Rule == f.Rule || (f.Rule == "not-converted" && own.Release == f.Release && own.Severity == report.Blocker)
		})
		if f.Severity == report.Blocker || (f.Severity == report.Warning && !announced) {
			t.Errorf("verify: %s:%d %s: %s", f.File, f.Line, f.Rule, f.Message)
		}
	}
	var all strings.Builder
	for _, c := range plan.changes {
		all.WriteString(c.After.Text())
	}
	for _, c := range plan.changes {
		raw, _ := plan.repo.Tree.Read(c.Path)
		for _, m := range comment.FindAllStringSubmatch(manifest.Text(raw), -1) {
			if !strings.Contains(all.String(), strings.TrimSpace(m[1])) {
				t.Errorf("%s lost %q", c.Path, m[1])
			}
		}
	}
}

// dropRemoteBases keeps Kustomize off the network.
func dropRemoteBases(t *testing.T, dir string, repo *inventory.Repository) {
	t.Helper()
	for _, k := range repo.Graph.All {
		lines := strings.Split(k.File.Text(), "\n")
		for _, gap := range k.Gaps {
			if gap.Kind == overlay.Remote {
				lines[gap.Line-1] = ""
			}
		}
		if err := os.WriteFile(filepath.Join(dir, k.File.Path), []byte(strings.Join(lines, "\n")), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// checkApplied checks that Flux applies each of a cluster's objects exactly once, but for Flux v1 itself.
func checkApplied(t *testing.T, dir string, repo *inventory.Repository, c *inventory.Cluster) int {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(os.Getenv("FLUXBUILD"), dir, filepath.Join(dir, repo.SyncFile(c)))
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Errorf("%s: %v: %s", c.Name, err, stderr.String())
		return 0
	}
	var got, want []string
	for _, o := range manifest.Parse("", out).Objects() {
		got = append(got, manifest.IDOf(o.Node).Kind+" "+manifest.IDOf(o.Node).Name)
	}
	for _, o := range repo.Objects {
		file, _ := o.Position()
		beside := c.Assumed && len(c.Overlays) == 0 && o.Overlay != nil && !o.Overlay.HasReleases()
		fluxV1 := inventory.IsFluxV1(o) && !fluxapi.IsRelease(o.ID)
		if (slices.Contains(o.Clusters, c) || beside) && !strings.HasPrefix(file, inventory.SyncDir+"/") && !fluxV1 && o.ID.Name != "" {
			want = append(want, o.ID.Kind+" "+o.ID.Name)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s applies other objects (-want +got):\n%s", c.Name, diff)
	}
	return len(got)
}
