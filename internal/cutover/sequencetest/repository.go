package sequencetest

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"

	"fluxmigrate/internal/fluxapi"
)

// repository is the user's checkout. The migration branch is its uncommitted files, and a merge or a revert is a commit.
type repository struct {
	*sequence
	clone *git.Repository
	// legacy has the files of the folder cluster before any conversion, and onDisk all that the checkout has now.
	legacy, onDisk files
	// replacesFluxd is true if the conversion has sync objects.
	replacesFluxd bool
	// remediation is that of every HelmRelease.
	remediation string
}

// files are contents by path.
type files map[string]string

// edits are what the user changes for one run, with no commit.
type edits struct {
	// failing names a release whose upgrade fails.
	failing       string
	noRemediation bool
}

func (s *sequence) openRepository() *repository {
	r := &repository{sequence: s, legacy: files{}, replacesFluxd: len(s.now.kustomizations) == 0 && s.chance(2)}
	r.remediation = pick(s, []string{"{strategy: uninstall, retries: 1}", "{remediateLastFailure: true}"})
	var err error
	r.clone, err = git.PlainOpen(s.Checkout)
	s.must(err)
	entries, err := os.ReadDir(filepath.Join(s.Checkout, "cluster"))
	s.must(err)
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(s.Checkout, "cluster", entry.Name()))
		s.must(err)
		r.legacy["cluster/"+entry.Name()] = string(content)
	}
	r.onDisk = maps.Clone(r.legacy)
	s.t.Cleanup(func() { r.write(r.legacy) })
	return r
}

// after returns the files once so many rounds are converted.
func (r *repository) after(rounds int, e edits) files {
	all := maps.Clone(r.legacy)
	if rounds == 0 {
		return all
	}
	all["cluster/sources.yaml"] = r.fluxObject(fluxapi.HelmRepository, "charts", fmt.Sprintf("{interval: 1m, url: '%s'}", r.ChartURL))
	for _, name := range slices.Concat(r.Rounds[:rounds]...) {
		all["cluster/"+name+".yaml"] = r.helmRelease(name, e)
	}
	if r.replacesFluxd {
		all["flux-sync/fleet/flux-sync.yaml"] = r.fluxObject(fluxapi.GitRepository, "flux-sync",
			fmt.Sprintf("{interval: 1h, url: '%s', ref: {branch: master}}", r.GitURL)) +
			r.fluxObject(fluxapi.Kustomization, "flux-sync",
				"{interval: 1m, path: ./cluster, prune: false, sourceRef: {kind: GitRepository, name: flux-sync}}")
	}
	return all
}

func (r *repository) fluxObject(kind, name, spec string) string {
	namespace := fluxNamespace
	if kind == fluxapi.HelmRelease {
		namespace = "shop"
	}
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: %s}\nspec: %s\n",
		r.Flux.APIVersion(kind), kind, name, namespace, spec)
}

// helmRelease gives the first release a HelmChart of its own, if the API has that, and the others an inline chart.
func (r *repository) helmRelease(name string, e edits) string {
	const template = "{interval: 1m, chart: app, version: 1.0.0, sourceRef: {kind: HelmRepository, name: charts%s}}"
	chart, helmChart := "chart: {spec: "+fmt.Sprintf(template, ", namespace: flux-system")+"}", ""
	if name == r.Rounds[0][0] && strings.HasSuffix(r.Flux.APIVersion(fluxapi.HelmRelease), "/v2") {
		chart = "chartRef: {kind: HelmChart, namespace: flux-system, name: " + name + "}"
		helmChart = r.fluxObject(fluxapi.HelmChart, name, fmt.Sprintf(template, ""))
	}
	values, remediation := "{greeting: hi}", r.remediation
	if name == e.failing {
		values = "{greeting: bad, port: 99999}"
	}
	if e.noRemediation {
		remediation = "{}"
	}
	return r.fluxObject(fluxapi.HelmRelease, name, fmt.Sprintf(
		"{interval: 1m, timeout: 30s, releaseName: shop-%s, %s, values: %s, upgrade: {remediation: %s}}",
		name, chart, values, remediation)) + helmChart
}

func (r *repository) write(all files) {
	for name := range r.onDisk {
		if all[name] == "" {
			r.must(os.Remove(filepath.Join(r.Checkout, name)))
		}
	}
	for name, content := range all {
		if path := filepath.Join(r.Checkout, name); r.onDisk[name] != content {
			r.must(cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
		}
	}
	r.onDisk = all
}

// push makes a commit in which so many rounds are converted.
func (r *repository) push(rounds int) {
	all := r.after(rounds, edits{})
	r.write(all)
	commit, err := Commit(r.clone)
	r.must(err)
	var synced []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if strings.HasPrefix(name, "cluster/") {
			synced = append(synced, all[name])
		}
	}
	r.Push(commit, synced)
}

// Commit commits all files of a clone, and leaves it as a push to master would.
func Commit(clone *git.Repository) (string, error) {
	tree, err := clone.Worktree()
	if err != nil {
		return "", err
	}
	if err := tree.AddWithOptions(&git.AddOptions{All: true}); err != nil {
		return "", err
	}
	author := &gitobject.Signature{Name: "test", Email: "test@example.com", When: time.Now()}
	hash, err := tree.Commit("Change the shop", &git.CommitOptions{Author: author})
	if err != nil {
		return "", err
	}
	return hash.String(), clone.Storer.SetReference(plumbing.NewHashReference(plumbing.NewRemoteReferenceName("origin", "master"), hash))
}
