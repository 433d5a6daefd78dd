//go:build corpus && unix

package resolve

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"fluxmigrate/convert"
	"fluxmigrate/inspect"
	"fluxmigrate/internal/peertest"
	"fluxmigrate/report"
)

const fleetConfig = `gitURL: ssh://git@git.example.org/team/config
leaveUndeployed: true
dropValuesNamespace: true
clusters:
  - name: "{env}-{n}"
    paths: ["k8s/{env}/cluster-{n}", "k8s/{env}/common"]
`

// TestResolveCorpus has main change, add, move and delete releases of a real fleet under a converted branch.
func TestResolveCorpus(t *testing.T) {
	for name, opts := range map[string]convert.Options{
		"releases":        {},
		"sync and images": {Sync: true, Images: true, FluxVersion: "2.3"},
		"one wave":        {Sync: true, ForClusters: []string{"sandbox-*", "aat-*"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepository(t)
			rows := r.convert(opts)
			edited, moved, deleted, copied := rows[0], rows[1], rows[2], rows[3]
			byHand := func(movedTo string) {
				r.edit(edited.File, `(?m)^  values:\n`, "  values:\n    byHand: true # Keep this.\n")
				r.edit(movedTo, `(?m)^  values:\n`, "  values:\n    movesAlong: true\n")
			}
			byHand(moved.File)
			r.commit("flux2")

			r.git("checkout", "-q", "main")
			for _, row := range rows[:len(rows)/2] {
				r.edit(row.File, `(?m)^(    version: \d+\.\d+\.)\d+`, "${1}99")
				r.edit(row.File, `(?m)^(\s+image: \S+:\S+)$`, "${1}7")
				r.edit(row.File, `(?m)^(\s+replicas:) \d+`, "$1 17")
			}
			movedTo := filepath.Join(filepath.Dir(moved.File), "moved-here.yaml")
			r.git("mv", moved.File, movedTo)
			r.git("rm", "-qf", deleted.File)
			added := strings.ReplaceAll(r.read(copied.File), copied.Name, copied.Name+"-second")
			r.write(filepath.Join(filepath.Dir(copied.File), "added.yaml"), added)
			r.commit("moved-on")
			r.convert(opts)
			byHand(movedTo)
			r.commit("wanted")

			r.git("checkout", "-q", "flux2")
			merging := exec.Command("git", "-C", r.dir, "-c", "user.name=test", "-c", "user.email=test@example.org", "merge", "moved-on")
			_ = merging.Run() // The next line shows whether it has had conflicts.
			conflicts := strings.Fields(r.git("diff", "--name-only", "--diff-filter=U"))
			plan, err := NewPlan(Options{Root: r.dir})
			r.must(err)
			r.must(plan.Apply())
			if diff := r.git("diff", "--cached", "wanted") + r.git("diff"); diff != "" || len(conflicts) == 0 {
				t.Errorf("after %d conflicts, the result differs from a fresh conversion:\n%s", len(conflicts), diff)
			}
			if plan.Report.Fails(report.Blocker) || !strings.Contains(r.read(edited.File), "byHand: true # Keep this.") {
				t.Errorf("the edit is lost, or there is a blocker among %v", plan.Report.Findings)
			}
			t.Logf("Git left %d conflicts, and %d files were settled", len(conflicts), len(plan.Report.Changes))
		})
	}
}

type repository struct {
	*testing.T
	dir string
}

func newRepository(t *testing.T) repository {
	t.Helper()
	r := repository{t, t.TempDir()}
	r.must(os.CopyFS(r.dir, os.DirFS(filepath.Join(os.Getenv("MIGRATE_CORPUS"), "corpus", "cnp-flux-config"))))
	r.write(".migrate.yaml", fleetConfig)
	r.git("init", "-q")
	r.commit("main")
	return r
}

func (r repository) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r repository) git(args ...string) string { return peertest.Git(r.T, r.dir, args...) }

func (r repository) commit(branch string) {
	r.git("checkout", "-qB", branch)
	r.git("add", "-A")
	r.git("commit", "-qm", branch)
}

func (r repository) read(name string) string {
	raw, err := os.ReadFile(filepath.Join(r.dir, name))
	r.must(err)
	return string(raw)
}

func (r repository) write(name, text string) {
	r.must(os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600))
}

func (r repository) edit(name, expression, replacement string) {
	r.write(name, regexp.MustCompile(expression).ReplaceAllString(r.read(name), replacement))
}

// convert returns the releases that it has converted in place, and that have a plain file to themselves.
func (r repository) convert(opts convert.Options) []report.Release {
	inv, err := inspect.Load(nil, inspect.Options{Root: r.dir})
	r.must(err)
	plan, err := convert.NewPlan(inv, opts)
	r.must(err)
	r.must(plan.Apply())
	rows := slices.DeleteFunc(plan.Report().Releases, func(row report.Release) bool {
		text := r.read(row.File)
		return row.Overlay != "" || !strings.Contains(text, "helm.toolkit") || strings.Count(text, "\n  values:\n") != 1
	})
	if len(rows) < 6 {
		r.must(fmt.Errorf("only %d releases were converted", len(rows)))
	}
	return rows
}
