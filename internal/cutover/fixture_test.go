package cutover

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/release"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/tree"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, want, got any) {
	t.Helper()
	if fmt.Sprint(want) != fmt.Sprint(got) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

// fails expects an error that says this, or none for "".
func fails(t *testing.T, want string, err error) {
	t.Helper()
	if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

var apiVersions = map[string]string{
	"legacy": "helm.fluxcd.io/v1", "HelmRelease": "helm.toolkit.fluxcd.io/v2", "Kustomization": "kustomize.toolkit.fluxcd.io/v1",
	"HelmChart": "source.toolkit.fluxcd.io/v1", "GitRepository": "source.toolkit.fluxcd.io/v1", "Deployment": "apps/v1",
	"HelmRepository": "source.toolkit.fluxcd.io/v1",
}

// doc is an object in the namespace shop, as YAML. Each field is "key: value", and one that begins with "metadata."
// goes there.
func doc(kind, name string, fields ...string) string {
	metadata, rest := "", ""
	for _, field := range fields {
		if inner, ok := strings.CutPrefix(field, "metadata."); ok {
			metadata += ", " + inner
		} else {
			rest += field + "\n"
		}
	}
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: shop%s}\n%s",
		cmp.Or(apiVersions[kind], "v1"), strings.Replace(kind, "legacy", "HelmRelease", 1), name, metadata, rest)
}

// deployment has one container.
func deployment(name, image string, args ...string) string {
	return doc("Deployment", name, fmt.Sprintf("spec: {replicas: 1, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, "+
		"spec: {containers: [{name: a, image: %s, args: ['%s']}]}}}", image, strings.Join(args, "', '")))
}

func obj(kind, name string, fields ...string) *object { return parse(doc(kind, name, fields...)) }

func parse(document string) *object {
	o := &object{}
	if err := yaml.Unmarshal([]byte(document), o); err != nil {
		panic(err)
	}
	return o
}

func refTo(kind, name string) ref { return kube.RefOf(obj(kind, name)) }

func objects(all ...*object) []*object { return all }

func snapshot(all ...*object) kube.Snapshot {
	s := kube.Snapshot{}
	for _, o := range all {
		s[kube.RefOf(o)] = o
	}
	return s
}

const (
	byFluxd         = "metadata.annotations: {fluxcd.io/sync-checksum: abc}"
	byKustomization = "metadata.labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: shop}"
	beingDeleted    = "metadata.deletionTimestamp: '2026-01-01T00:00:00Z'"
	suspended       = "spec: {suspend: true}"
	running         = "spec: {replicas: 1}"
	stopped         = "spec: {replicas: 0}"
	namesWeb        = "spec: {releaseName: shop-web}"

	deployed   = release.StatusDeployed
	superseded = release.StatusSuperseded
	failed     = release.StatusFailed
)

var tillerStore = cluster.Store{Namespace: "kube-system", Driver: cluster.ConfigMaps}

// history has the revisions 1, 2 and so on of the release shop-web, in Helm v3.
func history(statuses ...release.Status) *cluster.History {
	h := &cluster.History{Store: cluster.Store{Namespace: "shop", Driver: cluster.Secrets}, Name: "shop-web"}
	for i, status := range statuses {
		h.Entries = append(h.Entries, cluster.Entry{Version: i + 1, Status: status})
	}
	return h
}

// entry is a release whose legacy object has its name, and which the operator left at revision 1.
func entry(name string, state journal.State) *journal.Entry {
	return &journal.Entry{
		Namespace: "shop", Name: name, Helm: "shop-" + name, Storage: "shop", Legacy: []ref{refTo("legacy", name)}, Before: 1, State: state,
	}
}

// newCommand has a journal with these releases, and a fluxd and an operator that were running.
func newCommand(releases ...*journal.Entry) *command {
	j := &journal.Journal{Paths: []string{"cluster"}, Releases: releases}
	j.AddController(obj("Deployment", "flux", running), journal.Fluxd, "main")
	j.AddController(obj("Deployment", "operator", running), journal.Operator, "")
	return &command{journal: j, result: &Result{}, Options: Options{Namespace: "shop", Checkout: &inventory.Repository{Paths: []string{"."}}}}
}

func viewOf(t *testing.T, c *command, documents ...string) *view {
	t.Helper()
	v, err := c.view(tree.InMemory(map[string][]byte{"cluster/all.yaml": []byte(strings.Join(documents, ""))}, nil))
	must(t, err)
	return v
}

// newPlan has chosen the one release shop/web, whose HelmRelease has these fields.
func newPlan(t *testing.T, fields ...string) (*plan, *plannedRelease) {
	t.Helper()
	p := &plan{command: newCommand(), facts: &cluster.Facts{}}
	p.checkout = viewOf(t, p.command, doc("HelmRelease", "web", fields...))
	var err error
	p.releases, _, err = p.definedReleases()
	must(t, err)
	return p, p.releases[0]
}
