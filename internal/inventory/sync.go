package inventory

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

// SyncDir holds a folder for each cluster, with the objects that replace its fluxd.
const SyncDir = "flux-sync"

// The converter and the model of the sync both raise these.
var (
	// SyncFileLeftOut is for a manifest that fluxd applied and Flux v2 does not.
	SyncFileLeftOut = rules.Declare(rules.Rule{
		ID: "sync-file-left-out", Severity: report.Warning, Scope: report.ScopeRepository, Harm: report.StopsSync, Unit: "file",
		Title:  "A file in a sync path will not be applied",
		Why:    "What it defines stays in the cluster, but no longer follows Git.",
		Remedy: "If it should be applied, correct it. If --sync has put it in the GitRepository's `ignore`, take it out.",
	})
	// SyncWillFail is for whatever stops a whole Kustomization.
	SyncWillFail = rules.Declare(rules.Rule{
		ID: "sync-will-fail", Severity: report.Warning, Scope: report.ScopeRepository, Harm: report.StopsSync, Unit: "file",
		Title:  "Flux v2 will refuse something in a sync path",
		Why:    "Flux v1 passed over what it could not apply. Flux v2 then applies nothing of that Kustomization.",
		Remedy: "Correct or delete what the message names before the hand-over.",
	})
)

var notInFolderName = regexp.MustCompile(`[^a-z0-9]+`)

func folderName(cluster string) string {
	return cmp.Or(strings.Trim(notInFolderName.ReplaceAllString(strings.ToLower(cluster), "-"), "-"), "default")
}

// SyncFile returns the path of the GitRepositories and Kustomizations that `convert --sync` writes for a cluster.
func (r *Repository) SyncFile(c *Cluster) string {
	name, namesakes := c.syncFolder(), 0
	for _, other := range r.Clusters {
		if other == c {
			break
		}
		if other.Assumed == c.Assumed && other.syncFolder() == name {
			namesakes++
		}
	}
	if namesakes > 0 {
		name = fmt.Sprintf("%s-%d", name, namesakes+1)
	}
	return path.Join(SyncDir, name, SyncFileName)
}

func (c *Cluster) syncFolder() string {
	switch {
	case c.Assumed && len(c.Overlays) == 0: // Its name moves with its releases.
		return "default"
	case c.folder == "": // It was made outside this package.
		return folderName(c.Name)
	}
	return c.folder
}

// SyncFilesOf returns the set of the SyncFile of some clusters.
func (r *Repository) SyncFilesOf(clusters []*Cluster) map[string]bool {
	files := map[string]bool{}
	for _, c := range clusters {
		files[r.SyncFile(c)] = true
	}
	return files
}

// SyncName names the GitRepository from which Flux v2 syncs a cluster, whether or not this run writes it. The name
// is the same in every cluster, so that a shared file can refer to it. It is not flux-system, which `flux bootstrap`
// would overwrite. A fluxd that runs beside others gets a name of its own.
func (r *Repository) SyncName(c *Cluster) string { return "flux-sync" + r.SyncSuffix(c) }

// SyncSuffix tells a fluxd's objects from those of the others in its cluster. It is "" for the main one: the first that
// is not confined to a team's namespaces, with those in a namespace of Flux's ahead.
func (r *Repository) SyncSuffix(c *Cluster) string {
	others, confined := r.Neighbours(c), c.Fluxd.AllowedNamespaces()
	rank := func(c *Cluster) string {
		if o := c.Fluxd.Object; strings.HasPrefix(o.Namespace(), "flux") {
			return "0" + o.Namespace() + " " + o.ID.Name
		}
		return "1" + c.Fluxd.Object.Key()
	}
	isAhead := func(other *Cluster) bool { return len(other.Fluxd.AllowedNamespaces()) == 0 && rank(other) < rank(c) }
	if len(confined) == 0 && !slices.ContainsFunc(others, isAhead) {
		return ""
	}
	o := c.Fluxd.Object
	suffix := cmp.Or(o.ID.Namespace, append(confined, o.Namespace())[0])
	if slices.ContainsFunc(others, func(other *Cluster) bool { return other.Fluxd.Object.Namespace() == o.Namespace() }) {
		suffix += "-" + o.ID.Name
	}
	return "-" + strings.ToLower(suffix)
}

// Neighbours returns the clusters whose fluxds may run beside this one's. Two of one name cannot.
func (r *Repository) Neighbours(c *Cluster) []*Cluster {
	holds := func(c, other *Cluster) bool {
		file := other.Fluxd.Object.File()
		return file != "" && tree.WithinAny(file, c.Paths)
	}
	return slices.DeleteFunc(slices.Clone(r.Clusters), func(other *Cluster) bool {
		if !c.Fluxd.HasManifest() || !other.Fluxd.HasManifest() {
			return true
		}
		if own, theirs := c.Fluxd.Object, other.Fluxd.Object; own.ID.Name == theirs.ID.Name && own.Namespace() == theirs.Namespace() {
			return true
		}
		together := r.Live.Is(c) && r.Live.Is(other)
		return !together && !c.Fluxd.Object.SharesCluster(other.Fluxd.Object) && !holds(c, other) && !holds(other, c)
	})
}
