package cutover

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/fluxapi"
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

// open reports whether the old controllers may be down.
func (p Phase) open() bool {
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
	journalName    = "migrate-cutover"
	journalKey     = "journal.json"
	journalVersion = 1
)

// journal is stored in the cluster. A later release must read what any earlier one wrote. It holds no values.
type journal struct {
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
	Controllers []controller `json:"controllers"`
	Releases    []*entry     `json:"releases"`
	// Created are the objects, other than HelmReleases, that did not exist before this round.
	Created []Ref `json:"created,omitempty"`
	// Merged is the commit given to --merged, and Branch the one of --sync-branch.
	Merged string `json:"merged,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Followers are the sources that were there before, and that --sync-branch has pointed at Branch.
	Followers []follower `json:"followers,omitempty"`
	// Earlier are the releases of completed rounds.
	Earlier []*entry `json:"earlier,omitempty"`
}

// entry is one release.
type entry struct {
	// Namespace and Name are the HelmRelease's.
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Helm is the name of the Helm release, and Storage the namespace of its records and objects.
	Helm    string `json:"helm"`
	Storage string `json:"storage"`
	// Tiller is set for a release that came from Helm v2.
	Tiller *cluster.Store `json:"tiller,omitempty"`
	// Continued is true if Helm v3 had gone on from an earlier conversion. Its records are then not the hand-over's.
	Continued bool  `json:"continued,omitempty"`
	Legacy    []Ref `json:"legacy"`
	// Synced is true if fluxd applied a legacy object.
	Synced bool `json:"synced,omitempty"`
	// Before is the newest revision that the operator made, and After the one that adopted the release.
	Before int   `json:"before"`
	After  int   `json:"after,omitempty"`
	State  State `json:"state"`
	// Chart is the name or path that was adopted. Flux v2 uninstalls a release whose chart's name changes.
	Chart string `json:"chart,omitempty"`
	// Digest is that of the HelmRelease and chart that were applied.
	Digest string `json:"digest,omitempty"`
}

func (e *entry) ref() Ref    { return Ref{fluxapi.HelmGroup, fluxapi.HelmRelease, e.Namespace, e.Name} }
func (e *entry) key() string { return e.ref().key() }

func (e *entry) identity() identity { return identity{e.Storage, e.Helm} }

// convertedFrom is the store whose history the hand-over itself converts, or nil.
func (e *entry) convertedFrom() *cluster.Store {
	if e.Continued {
		return nil
	}
	return e.Tiller
}

func (j *journal) entry(key string) *entry {
	if i := slices.IndexFunc(j.Releases, func(e *entry) bool { return e.key() == key }); i >= 0 {
		return j.Releases[i]
	}
	return nil
}

func (j *journal) create(r Ref) {
	if !slices.Contains(j.Created, r) {
		j.Created = append(j.Created, r)
	}
}

// next returns the journal of the round that a run works on.
func (j *journal) next() *journal {
	if j.Phase.open() {
		return j
	}
	next := &journal{Version: journalVersion, Phase: j.Phase, Round: j.Round + 1, Branch: j.Branch, Followers: j.Followers, Earlier: j.Earlier}
	if j.Phase != RolledBack {
		next.Earlier = slices.Concat(j.Earlier, j.Releases)
	}
	if len(next.Earlier) > 0 {
		next.Paths, next.DefaultNamespace = j.Paths, j.DefaultNamespace
	}
	return next
}

func parseJournal(raw []byte) (*journal, error) {
	var head struct{ Version int }
	if err := json.Unmarshal(raw, &head); err == nil && head.Version > journalVersion {
		return nil, fmt.Errorf("its format is version %d, and this migrate reads up to %d; use a newer migrate", head.Version, journalVersion)
	}
	j := &journal{}
	if err := json.Unmarshal(raw, j); err != nil || j.Version < 1 || j.Phase == "" || slices.Contains(slices.Concat(j.Releases, j.Earlier), nil) {
		return nil, fmt.Errorf("its key %s is damaged; restore the ConfigMap, or go back by hand with the backup file", journalKey)
	}
	return j, nil
}

func (s *session) journalRef() Ref {
	return Ref{Kind: "ConfigMap", Namespace: s.Namespace, Name: journalName}
}

func (s *session) load(ctx context.Context) error {
	o, err := s.get(ctx, s.journalRef())
	if err != nil {
		return err
	}
	s.stored, s.journal = o != nil, &journal{Version: journalVersion, Phase: NotStarted}
	if o != nil {
		if s.journal, err = parseJournal([]byte(text(o, "data", journalKey))); err != nil {
			return fmt.Errorf("cannot read the journal, %s: %w", s.journalRef(), err)
		}
	}
	return nil
}

// save also works after Ctrl-C. The Lease keeps other writers out.
func (s *session) save(ctx context.Context) error {
	s.journal.Updated, s.journal.By = time.Now().UTC().Truncate(time.Second), s.Holder
	raw, err := json.Marshal(s.journal)
	if err != nil {
		return err
	}
	o := own("v1", s.journalRef())
	o.Object["data"] = map[string]any{journalKey: string(raw)}
	if err := s.put(context.WithoutCancel(ctx), o, s.stored); err != nil {
		return err
	}
	s.stored = true
	return nil
}

func (s *session) enter(ctx context.Context, p Phase) error {
	s.journal.Phase = p
	return s.save(ctx)
}

// own returns an empty object of the hand-over's own.
func own(apiVersion string, r Ref) *object {
	o := &object{}
	o.SetAPIVersion(apiVersion)
	o.SetKind(r.Kind)
	o.SetNamespace(r.Namespace)
	o.SetName(r.Name)
	o.SetLabels(map[string]string{"app.kubernetes.io/managed-by": journalName})
	return o
}
