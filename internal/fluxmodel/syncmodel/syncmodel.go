// Package syncmodel says where kustomize-controller, with source-controller's artifact, does not apply a repository as
// fluxd did with its Kustomize and kubectl.
//
// It follows a manifest's way to the cluster: the files that a build gets (files.go) and decrypts (encrypted.go), how the
// YAML is read (reading.go), what patches make of it (patches.go), what server-side apply accepts (applying.go), and which live
// fields the first syncs take away (ownership.go). It reads no disk and no network. `make test-sync-model` has the real programs judge it.
package syncmodel

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var changesObject = rules.Declare(rules.Rule{
	ID: "sync-changes-object", Severity: report.Warning,
	Title:  "Flux v2 makes something else of a manifest than fluxd did",
	Why:    "The two read YAML and apply patches by different rules, so the first sync changes the object with no change in Git.",
	Remedy: "Write the value so that it is what the cluster should have.",
})

// check collects the findings about one state of a repository. A document that several overlays use gets each once.
type check struct {
	repo   *inventory.Repository
	target fluxapi.Target
	// hadFluxd is false if nothing shows that Flux v1 ever applied the repository. Only failures are then of interest.
	hadFluxd bool
	// kustomizations are those of Flux v2, by their path.
	kustomizations map[string][]*inventory.Object
	findings       []report.Finding
	seen           map[report.Finding]bool
}

// Check returns what Flux v2 refuses or changes among the objects that the user asked about. It leaves out the text of
// legacy releases, which the converter rewrites, and what Patches covers.
func Check(repo *inventory.Repository, target fluxapi.Target) []report.Finding {
	c := newCheck(repo, target)
	c.checkManifests()
	c.checkAutoscaled(c.applied())
	return c.findings
}

func (c *check) checkManifests() {
	objects := c.applied()
	c.checkFiles(objects)
	objects = slices.DeleteFunc(objects, func(o *inventory.Object) bool { return fluxapi.IsLegacy(o.ID) })
	c.checkEncrypted(objects)
	objects = slices.DeleteFunc(objects, isEncrypted)
	for _, o := range objects {
		c.checkReading(o)
		if !isIgnored(o) && !inventory.IsFluxV1(o) {
			c.checkApplying(o)
		}
	}
}

func newCheck(repo *inventory.Repository, target fluxapi.Target) *check {
	c := &check{repo: repo, target: target, seen: map[report.Finding]bool{}, kustomizations: map[string][]*inventory.Object{}}
	c.hadFluxd = len(repo.KnownClusters()) > 0 || repo.Config.Sync
	for _, o := range repo.Objects {
		c.hadFluxd = c.hadFluxd || fluxapi.IsLegacy(o.ID)
		if fluxapi.IsKustomization(o.ID) {
			dir := path.Join(".", path.Join("/", manifest.Str(o.Node(), "spec", "path")))
			c.kustomizations[dir] = append(c.kustomizations[dir], o)
		}
	}
	for _, o := range repo.Overlays {
		c.hadFluxd = c.hadFluxd || repo.GenerationOf(o.Root.Dir) != nil
	}
	return c
}

// isApplied reports whether one of some clusters counts. Where clusters are known, the assumed ones do not.
func (c *check) isApplied(clusters []*inventory.Cluster) bool {
	isKnown := (*inventory.Cluster).IsKnown
	return slices.ContainsFunc(clusters, isKnown) || !slices.ContainsFunc(c.repo.Clusters, isKnown)
}

// applied returns the objects that a cluster gets.
func (c *check) applied() []*inventory.Object {
	return slices.DeleteFunc(slices.Clone(c.repo.Objects), func(o *inventory.Object) bool {
		served := o.ID.APIVersion != "" && o.ID.Name != "" && !strings.HasSuffix(o.ID.Group(), "config.k8s.io")
		return !served || !c.isApplied(o.Clusters) || !c.repo.WithinPaths(o)
	})
}

// isIgnored reports whether Flux v2 builds an object but does not apply it, once fluxcd.io/ignore is translated.
func isIgnored(o *inventory.Object) bool {
	annotations := manifest.Get(o.Node(), "metadata", "annotations")
	annotation := func(key string) string { return manifest.Str(annotations, key) }
	return fluxdSkips(annotation) || fluxSkips(annotation)
}

func fluxdSkips(annotation func(key string) string) bool {
	return annotation("fluxcd.io/ignore") == "true" || annotation("flux.weave.works/ignore") == "true"
}

func fluxSkips(annotation func(key string) string) bool {
	return strings.EqualFold(annotation("kustomize.toolkit.fluxcd.io/reconcile"), "disabled")
}

// add records a finding. An empty remedy is the rule's.
func (c *check) add(f report.Finding, remedy string) {
	if remedy != "" {
		f.Remedy = remedy
	}
	if !c.seen[f] {
		c.seen[f], c.findings = true, append(c.findings, f)
	}
}

// at returns a finding about a node of a document. It names the object as that document does, which is the same in every overlay.
func at(rule *rules.Rule, d inventory.Document, n *manifest.Node, format string, args ...any) report.Finding {
	id := manifest.IDOf(d.Node)
	return rule.At(d.File.Path, d.Line(n), "%s %s: %s", id.Kind, id, fmt.Sprintf(format, args...))
}

// about returns a finding about a whole object.
func about(rule *rules.Rule, o *inventory.Object, format string, args ...any) report.Finding {
	file, line := o.Position()
	return rule.At(file, line, "%s %s: %s", o.ID.Kind, o.ID, fmt.Sprintf(format, args...))
}
