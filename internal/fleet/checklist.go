package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/report"
)

// kinds are those of tasks, in the order in which they can be done.
var kinds = []string{"settings", "kubernetes", "controllers", "secret", "sops", "identity", "copy", "charts", "storage", "images"}

// tasks collects what the clusters must have. A thing that several need is one task.
type tasks struct {
	repo *inventory.Repository
	// planned holds the names of the clusters that the checklist is for.
	planned map[string]bool
	whole   Conversion
	// readers holds the names of the clusters that apply each file.
	readers map[string][]string
	all     []report.Task
	// index holds the place of each in all, by its text and command.
	index map[[2]string]int
}

func checklist(repo *inventory.Repository, clusters []*inventory.Cluster, whole Conversion, install fit) []report.Task {
	t := &tasks{repo: repo, planned: map[string]bool{}, whole: whole, readers: map[string][]string{}, index: map[[2]string]int{}}
	for _, c := range clusters {
		t.planned[c.Name] = true
	}
	converted := fluxObjects(whole.Result)
	for _, o := range repo.Objects {
		for _, doc := range o.Documents() {
			t.readers[doc.File.Path] = append(t.readers[doc.File.Path], inventory.Names(o.Clusters)...)
		}
	}
	for _, c := range clusters {
		objects := converted[keyOf(c)]
		t.platform(c, objects, install)
		t.secrets(c, objects)
		t.identities(c, objects)
	}
	t.fromReleases()
	t.lostImages()
	for i := range t.all {
		t.all[i].Clusters = subset.SortedSet(t.all[i].Clusters)
	}
	slices.SortStableFunc(t.all, func(a, b report.Task) int { return slices.Index(kinds, a.Kind) - slices.Index(kinds, b.Kind) })
	return t.all
}

func (t *tasks) add(clusters []string, kind, text, command string) {
	clusters = subset.Where(clusters, func(name string) bool { return t.planned[name] })
	key := [2]string{text, command}
	if i, known := t.index[key]; known {
		t.all[i].Clusters = append(t.all[i].Clusters, clusters...)
	} else if len(clusters) > 0 {
		t.index[key] = len(t.all)
		t.all = append(t.all, report.Task{Kind: kind, Text: text, Command: command, Clusters: clusters})
	}
}

// clusterKey is the same for a cluster before and after its conversion.
type clusterKey struct {
	name    string
	assumed bool
}

func keyOf(c *inventory.Cluster) clusterKey {
	if c.Assumed && len(c.Overlays) == 0 { // Its name moves with its files.
		return clusterKey{assumed: true}
	}
	return clusterKey{c.Name, c.Assumed}
}

// fluxObjects returns the Flux v2 objects that each cluster has once it is converted, with those that replace its fluxd.
func fluxObjects(converted *inventory.Repository) map[clusterKey][]*inventory.Object {
	bySyncFile := map[string][]*inventory.Cluster{}
	for _, c := range converted.Clusters {
		file := converted.SyncFile(c)
		bySyncFile[file] = append(bySyncFile[file], c)
	}
	objects := map[clusterKey][]*inventory.Object{}
	for _, o := range converted.Objects {
		clusters := o.Clusters
		if strings.HasPrefix(o.File(), inventory.SyncDir+"/") {
			clusters = bySyncFile[o.File()]
		}
		for _, c := range clusters {
			objects[keyOf(c)] = append(objects[keyOf(c)], o)
		}
	}
	return objects
}

func hasKind(objects []*inventory.Object, kind string) bool {
	return slices.ContainsFunc(objects, func(o *inventory.Object) bool { return o.ID.Kind == kind && fluxapi.IsFluxV2Group(o.ID.Group()) })
}

// platform adds the Kubernetes, the controllers, and the settings without which nothing replaces fluxd.
func (t *tasks) platform(c *inventory.Cluster, objects []*inventory.Object, install fit) {
	own := []string{c.Name}
	if !hasKind(objects, fluxapi.Kustomization) {
		t.add(own, "settings", "Its fluxd's Git URL and paths in .migrate.yaml, so that --sync can replace it",
			"migrate init --write --cluster")
	}
	if slices.Contains(install.tooOld, c) {
		text := fmt.Sprintf("Kubernetes %s or later, up from %s", install.Kubernetes, t.repo.KubeVersionOf(c))
		t.add(own, "kubernetes", text, "kubectl version")
	}
	if slices.ContainsFunc(install.removed, func(o *inventory.Object) bool { return slices.Contains(t.readers[o.File()], c.Name) }) {
		text := fmt.Sprintf("Kubernetes %s or later, and no manifest with an API that it has removed; this lists them", install.Kubernetes)
		t.add(own, "kubernetes", text, "migrate plan --verbose")
	}
	t.add(own, "controllers", "Flux "+cmp.Or(c.FluxVersion, install.Name)+", installed by the flux CLI of that version", "flux install")
	if hasKind(objects, fluxapi.ImagePolicy) {
		t.add(own, "controllers", "Flux's two image controllers, and write access for the Git key with which it syncs",
			"flux install --components-extra=image-reflector-controller,image-automation-controller")
	}
	if namespace := edit.SourceNamespace(t.repo.Config); namespace != "flux-system" && len(t.repo.Namespaces()[namespace]) == 0 {
		t.add(own, "controllers", "The namespace "+namespace+", for the sources", "kubectl create namespace "+namespace)
	}
}

// fromReleases adds Helm v2's storage, and the values that releases read from another namespace, which Flux v2 cannot.
func (t *tasks) fromReleases() {
	const history = "Tiller's release history in Helm v3; the hand-over moves it, and this shows whether it can"
	for _, row := range t.whole.Report.Releases {
		for _, f := range row.Findings {
			switch {
			case f.Rule == "helm-2-storage":
				t.add(row.Clusters, "storage", history, "migrate storage convert")
			case releases.ValuesCopyNeeded.Raised(f):
				what, _, _ := strings.Cut(f.Message, ";")
				t.add(row.Clusters, "copy", "Values in the release's own namespace: "+what, f.Remedy)
			}
		}
	}
}

// lostAutomation says, for each rule that ends the updates of an image, why.
var lostAutomation = map[string]string{
	"image-tags-unsortable":  "the tags sort only by build time",
	"image-pattern-mismatch": "the tag pattern does not fit the deployed tag",
	"image-not-markable":     "no marker can be put on the tag",
}

// lostImages adds the images that fluxd updates and Flux v2 cannot, by cause.
func (t *tasks) lostImages() {
	isPlanned := func(name string) bool { return t.planned[name] }
	for _, rule := range slices.Sorted(maps.Keys(lostAutomation)) {
		var workloads, clusters []string
		for _, f := range t.whole.Report.Findings {
			if f.Rule == rule && slices.ContainsFunc(t.readers[f.File], isPlanned) {
				workloads, clusters = append(workloads, cmp.Or(f.Release, f.File)), append(clusters, t.readers[f.File]...)
			}
		}
		if len(workloads) == 0 {
			continue
		}
		text := fmt.Sprintf("Another way to update the images of %s, since %s",
			rules.Abridge(subset.SortedSet(workloads), 3), lostAutomation[rule])
		t.add(clusters, "images", text, "migrate inspect --images --verbose")
	}
}
