// Package journal keeps the account of a hand-over in the cluster, and the Lease that lets one command write at a time.
// The journal holds only what cannot be observed later, and is written before the change that it describes.
package journal

import (
	"slices"
	"time"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/kube"
)

// Phase is where a hand-over stands.
type Phase string

// The phases.
const (
	NotStarted    Phase = "not-started"
	HandingOver   Phase = "handing-over"
	AwaitingMerge Phase = "awaiting-merge"
	// Syncing is from the check of the merged revision until everything that should run does.
	Syncing Phase = "syncing"
	// FollowingBranch is Complete, but for a cluster that syncs the migration branch.
	FollowingBranch Phase = "following-branch"
	Complete        Phase = "complete"
	RollingBack     Phase = "rolling-back"
	// AwaitingRevert is a rollback after the merge. A revert that was synced any earlier could prune active HelmReleases.
	AwaitingRevert Phase = "awaiting-revert"
	RolledBack     Phase = "rolled-back"
	Finalized      Phase = "finalized"
)

// Open reports whether the old controllers may be down.
func (p Phase) Open() bool {
	return slices.Contains([]Phase{HandingOver, AwaitingMerge, Syncing, RollingBack, AwaitingRevert}, p)
}

// State is where one release stands.
type State string

// The states.
const (
	// Pending is still the operator's.
	Pending State = "pending"
	// Adopting has a HelmRelease, or is about to get one.
	Adopting State = "adopting"
	// Failed has a suspended HelmRelease whose first upgrade did not succeed.
	Failed State = "failed"
	// Adopted was upgraded by Flux v2, and still has its legacy objects.
	Adopted    State = "adopted"
	HandedOver State = "handed-over"
	Returned   State = "returned"
	// Legacy is not part of the hand-over.
	Legacy  State = "legacy"
	Blocked State = "blocked"
)

const (
	// Name is that of the ConfigMap and the Lease, and begins the names of the hand-over's other objects.
	Name    = "migrate-cutover"
	dataKey = "journal.json"
	version = 1
	// packedKey holds a journal of more than maxSize bytes. A ConfigMap takes 1 MiB.
	packedKey = dataKey + ".gz"
	maxSize   = 1_000_000
)

// Journal is one round of the hand-over. A later release must read what any earlier one wrote. It holds no values.
type Journal struct {
	Version int       `json:"version"`
	Phase   Phase     `json:"phase"`
	Round   int       `json:"round"`
	Updated time.Time `json:"updated"`
	By      string    `json:"by"`
	// Paths are what the cluster syncs, and DefaultNamespace where it puts objects that name none.
	Paths            []string `json:"paths"`
	DefaultNamespace string   `json:"defaultNamespace,omitempty"`
	// Backups are files on the machines that ran the command.
	Backups     []string     `json:"backups"`
	Controllers []Controller `json:"controllers"`
	Releases    []*Entry     `json:"releases"`
	// NotOperators are the Deployments that look like an operator, and of which `--operator none` has said otherwise.
	NotOperators []kube.Ref `json:"notOperators,omitempty"`
	// Created are the objects, other than HelmReleases, that did not exist before this round.
	Created []kube.Ref `json:"created,omitempty"`
	// Merged is the commit given to --merged, and Branch the one of --sync-branch.
	Merged string `json:"merged,omitempty"`
	Branch string `json:"branch,omitempty"`
	// BranchSources are the sources that were there before, and that --sync-branch has pointed at Branch.
	BranchSources []BranchSource `json:"followers,omitempty"`
	// SyncStopped is true after a rollback whose sync gave no proof of what Git defines, and so was left stopped.
	SyncStopped bool `json:"syncStopped,omitempty"`
	// Converted has the keys of the releases whose Helm v3 records such a rollback has left to this round.
	Converted []string `json:"converted,omitempty"`
	// Earlier are the releases of completed rounds.
	Earlier []*Entry `json:"earlier,omitempty"`
}

// Entry is one release.
type Entry struct {
	// Namespace and Name are the HelmRelease's.
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Helm is the name of the Helm release, and Storage the namespace of its records and objects.
	Helm    string `json:"helm"`
	Storage string `json:"storage"`
	// Tiller is set for a release that came from Helm v2.
	Tiller *cluster.Store `json:"tiller,omitempty"`
	// Continued is true if Helm v3 had gone on from an earlier conversion. Its records are then not the hand-over's.
	Continued bool       `json:"continued,omitempty"`
	Legacy    []kube.Ref `json:"legacy"`
	// Synced is true if fluxd applied a legacy object.
	Synced bool `json:"synced,omitempty"`
	// Before is the newest revision that the operator made, and After the one that adopted the release.
	Before int   `json:"before"`
	After  int   `json:"after,omitempty"`
	State  State `json:"state"`
	// Chart is the name or path that was adopted. Flux v2 uninstalls a release whose chart's name changes.
	Chart string `json:"chart,omitempty"`
	// MappedRecord is the Helm v3 record in whose manifest the hand-over replaces removed APIs, or "".
	MappedRecord string `json:"mappedRecord,omitempty"`
	// Digest is that of the HelmRelease and chart that were applied.
	Digest string `json:"digest,omitempty"`
}

// Ref names the HelmRelease.
func (e *Entry) Ref() kube.Ref { return kube.NewRef(kube.HelmRelease, e.Namespace, e.Name) }

// Key is the release as findings and flags name it.
func (e *Entry) Key() string { return e.Ref().Key() }

// IsAdopted is true once the release must no longer be touched.
func (e *Entry) IsAdopted() bool { return e.State == Adopted || e.State == HandedOver }

// ConvertedFrom is the store whose history the hand-over itself converts, or nil.
func (e *Entry) ConvertedFrom() *cluster.Store {
	if e.Continued {
		return nil
	}
	return e.Tiller
}

// Entry returns a release of this round, or nil.
func (j *Journal) Entry(key string) *Entry {
	if i := slices.IndexFunc(j.Releases, func(e *Entry) bool { return e.Key() == key }); i >= 0 {
		return j.Releases[i]
	}
	return nil
}

// HasConverted reports whether all of a release's Helm v3 records come from a hand-over, so that a rollback deletes them.
func (j *Journal) HasConverted(e *Entry) bool {
	return e.Tiller != nil && (!e.Continued || slices.Contains(j.Converted, e.Key()))
}

// AllRounds returns the releases of the earlier rounds, and then those of this one.
func (j *Journal) AllRounds() []*Entry { return slices.Concat(j.Earlier, j.Releases) }

// Next returns the journal of the round that a run works on.
func (j *Journal) Next() *Journal {
	if j.Phase.Open() {
		return j
	}
	next := &Journal{Version: version, Phase: j.Phase, Round: j.Round + 1, Branch: j.Branch, BranchSources: j.BranchSources}
	next.Earlier = j.AllRounds()
	if j.Phase == RolledBack {
		next.Earlier = j.Earlier
	}
	// Only the journal knows that they ran before, and whose the records are.
	if j.SyncStopped {
		next.Controllers = j.With(Kustomization, Fluxd)
		for _, e := range j.Releases {
			if j.HasConverted(e) {
				next.Converted = append(next.Converted, e.Key())
			}
		}
	}
	if len(next.Earlier) > 0 {
		next.Paths, next.DefaultNamespace = j.Paths, j.DefaultNamespace
	}
	return next
}

// BranchSource is a GitRepository as it was before --sync-branch.
type BranchSource struct {
	kube.Ref
	Branch string `json:"branch"`
	// Skip is its own value of the annotation that keeps a Kustomization from pointing it back.
	Skip  *string `json:"skip,omitempty"`
	Round int     `json:"round"`
}

// BranchSource returns nil for a source that --sync-branch has not changed.
func (j *Journal) BranchSource(r kube.Ref) *BranchSource {
	if i := slices.IndexFunc(j.BranchSources, func(s BranchSource) bool { return s.Ref == r }); i >= 0 {
		return &j.BranchSources[i]
	}
	return nil
}

// FollowsSinceThisRound reports whether a rollback takes the cluster off the migration branch.
func (j *Journal) FollowsSinceThisRound() bool {
	firstRound := j.Branch != "" && len(j.Earlier) == 0
	return firstRound || slices.ContainsFunc(j.BranchSources, func(s BranchSource) bool { return s.Round == j.Round })
}

// Role is what a controller does.
type Role string

// The roles.
const (
	Kustomization Role = "kustomization"
	Fluxd         Role = "fluxd"
	Operator      Role = "operator"
)

// AllRoles is in the order in which the controllers are stopped.
var AllRoles = []Role{Kustomization, Fluxd, Operator}

// Controller is something that is stopped for the hand-over, as it was before.
type Controller struct {
	kube.Ref
	Role Role `json:"role"`
	// Replicas is 0 for one that was not running, and 1 for a Kustomization that was not suspended.
	Replicas int64 `json:"replicas"`
	// Annotations are its own values of the two that keep it stopped.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Branch is the one that a fluxd syncs.
	Branch string `json:"branch,omitempty"`
}

func (c Controller) String() string {
	switch c.Role {
	case Fluxd:
		return "fluxd " + c.Key()
	case Operator:
		return "the Helm Operator " + c.Key()
	}
	return c.Ref.String()
}

// AddController notes how a controller is, unless the journal knows how it was, or it is nil.
func (j *Journal) AddController(o *kube.Object, role Role, branch string) {
	if o == nil || slices.Contains(j.Refs(role), kube.RefOf(o)) {
		return
	}
	c := Controller{Ref: kube.RefOf(o), Role: role, Replicas: kube.Replicas(o), Branch: branch, Annotations: map[string]string{}}
	for _, key := range []string{kube.SkipByFlux, kube.SkipByFluxd} {
		if value, ok := o.GetAnnotations()[key]; ok {
			c.Annotations[key] = value
		}
	}
	j.Controllers = append(j.Controllers, c)
}

// With returns the controllers that have these roles, in the order of the roles.
func (j *Journal) With(roles ...Role) (all []Controller) {
	for _, role := range roles {
		for _, c := range j.Controllers {
			if c.Role == role {
				all = append(all, c)
			}
		}
	}
	return all
}

// Refs names the controllers that With returns.
func (j *Journal) Refs(roles ...Role) (refs []kube.Ref) {
	for _, c := range j.With(roles...) {
		refs = append(refs, c.Ref)
	}
	return refs
}

// WasRunning reports whether a controller with this role ran before the hand-over.
func (j *Journal) WasRunning(role Role) bool {
	return slices.ContainsFunc(j.With(role), func(c Controller) bool { return c.Replicas > 0 })
}
