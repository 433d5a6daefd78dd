package storage

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/util/validation"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tiller"
	"fluxmigrate/report"
)

var (
	ruleCorrupt = rules.Declare(rules.Rule{
		ID: "tiller-record-corrupt", Severity: report.Blocker,
		Title: "A record of Tiller's cannot be decoded",
		Why:   "The release would reach Helm v3 with a hole in its history, so none of it is converted.",
		Remedy: "Restore the record from a backup. If it is neither the deployed nor the newest revision, " +
			"delete it, or let `migrate storage convert --skip-unreadable` leave it out. A hand-over needs it deleted.",
	})
	ruleLeftOut = rules.Declare(rules.Rule{
		ID: "revision-left-out", Severity: report.Warning,
		Title:  "An old revision is not converted",
		Why:    "Helm v3 cannot show it, or roll back to it.",
		Remedy: "Nothing, unless you need that revision. Its record stays with Tiller.",
	})
	ruleLimited = rules.Declare(rules.Rule{
		ID: "history-limited", Severity: report.Note,
		Title:  "--release-versions-max leaves out old revisions",
		Why:    "Helm v3 cannot show them, or roll back to them. The deployed and the newest revision are always kept.",
		Remedy: "Run again without the limit to add them.",
	})
	ruleIdentity = rules.Declare(rules.Rule{
		ID: "helm3-identity-invalid", Severity: report.Blocker,
		Title:  "Helm v3 cannot hold the release under its name and namespace",
		Why:    "Helm v3 needs a lower-case DNS name of at most 53 characters, and one namespace for the whole history.",
		Remedy: "Install the chart with Helm v3 under a valid name, with --take-ownership if the objects keep theirs.",
	})
	ruleSeveralDeployed = rules.Declare(rules.Rule{
		ID: "several-deployed", Severity: report.Note,
		Title:  "Tiller has more than one deployed revision",
		Why:    "Both Helms use the newest. The others are stored as superseded, as they should have been.",
		Remedy: "Nothing.",
	})
	rulePending = rules.Declare(rules.Rule{
		ID: "release-pending", Severity: report.Warning,
		Title: "Tiller never finished the last operation",
		Why: "Helm v3 refuses to upgrade a release whose newest revision is pending, so that revision is stored as " +
			"failed. Some of its objects may be live all the same.",
		Remedy: "Compare the live objects with the deployed revision before the first upgrade.",
	})
	ruleBusy = rules.Declare(rules.Rule{
		ID: "tiller-busy", Severity: report.Blocker,
		Title:  "Tiller may still be working on the release",
		Why:    "The newest revision has been pending for less than half an hour, and Tiller may be running.",
		Remedy: "Wait until the operation ends, or scale Tiller to zero, and run the command again.",
	})
	ruleNotDeployed = rules.Declare(rules.Rule{
		ID: "release-not-deployed", Severity: report.Warning,
		Title: "The release has no deployed revision",
		Why: "Helm v3 has nothing to roll back to. It upgrades the release only if the newest revision is failed or " +
			"superseded.",
		Remedy: "Check what is live. If the release is not wanted, purge it with Helm v2 and do not convert it.",
	})
)

// pendingLimit is how long a pending operation may be a running one. Tiller's default timeout is five minutes a step.
const pendingLimit = 30 * time.Minute

// revision is one record, with the release in it.
type revision struct {
	version int
	record  cluster.Record
	// release is nil if err says why the record is corrupt.
	release *release.Release
	err     error
}

// history is one release's decoded records, oldest first.
type history struct {
	revisions []*revision
	// deployed is nil if no revision is.
	latest, deployed *revision
}

func decodeHistory(j *job, records []cluster.Record) *history {
	h := &history{}
	var decoder tiller.Decoder
	for i, record := range records {
		entry := j.index.Entries[i]
		r := &revision{version: entry.Version, record: record}
		r.release, r.err = decoder.Decode(record.Payload)
		if r.err == nil && record.Name != fmt.Sprintf("%s.v%d", r.release.Name, r.release.Version) {
			r.release, r.err = nil, fmt.Errorf("it holds revision %d of %q, which its name does not say", r.release.Version, r.release.Name)
		}
		j.Status = entry.Status
		if r.release != nil {
			j.Namespace, j.Status = r.release.Namespace, r.release.Info.Status
		}
		if j.Status == release.StatusDeployed {
			h.deployed, j.Deployed = r, r.version
		}
		h.revisions, h.latest = append(h.revisions, r), r
	}
	j.file, j.line = h.latest.record.File, h.latest.record.Line
	return h
}

// current is the revision from which Helm v3 upgrades.
func (h *history) current() *revision {
	if h.deployed != nil {
		return h.deployed
	}
	return h.latest
}

func (h *history) essential(r *revision) bool { return r == h.latest || r == h.deployed }

// usable blocks the job unless the essential revisions decode, and Helm v3 can hold them.
func (h *history) usable(j *job) bool {
	if h.latest.err != nil || h.current().err != nil {
		for _, r := range h.revisions {
			if r.err != nil {
				h.unreadable(j, r, ruleCorrupt, "is corrupt: "+r.err.Error(), false)
			}
		}
		return false
	}
	switch {
	case chartutil.ValidateReleaseName(j.Name) != nil:
		j.raise(ruleIdentity, "%q is not a valid name for Helm v3", j.Name)
	case len(validation.IsDNS1123Label(j.Namespace)) > 0:
		j.raise(ruleIdentity, "its records give the namespace as %q", j.Namespace)
	case h.current().release.Namespace != j.Namespace:
		j.raise(ruleIdentity, "revision %d is deployed in %s, but the newest is in %s",
			j.Deployed, h.current().release.Namespace, j.Namespace)
	}
	return !j.blocked()
}

// unreadable blocks the job for a record that cannot be converted, or warns if it may be skipped.
func (h *history) unreadable(j *job, r *revision, rule *rules.Rule, problem string, skip bool) {
	if skip && !h.essential(r) {
		rule = ruleLeftOut
	}
	j.findings = append(j.findings, rule.At(r.record.File, r.record.Line, "%s/%s %s", j.Tiller, r.record.Name, problem))
}

// correctStatuses changes the statuses that would trip Helm v3.
func (h *history) correctStatuses(j *job, tillerRuns bool) {
	var superseded []int
	for _, r := range h.revisions {
		if r.err == nil && r != h.deployed && r.release.Info.Status == release.StatusDeployed {
			r.release.Info.Status = release.StatusSuperseded
			superseded = append(superseded, r.version)
		}
	}
	if len(superseded) > 0 {
		j.raise(ruleSeveralDeployed, "revision %d is the deployed one; stored as superseded: %s", h.deployed.version, spans(superseded))
	}
	info := h.latest.release.Info
	if info.Status.IsPending() {
		if tillerRuns && time.Since(info.LastDeployed.Time) < pendingLimit {
			j.raise(ruleBusy, "revision %d is %s", h.latest.version, info.Status)
			return
		}
		j.raise(rulePending, "revision %d is %s, and is stored as failed", h.latest.version, info.Status)
		info.Status, j.Status = release.StatusFailed, release.StatusFailed
	}
	if h.deployed == nil && info.Status != release.StatusUninstalled {
		j.raise(ruleNotDeployed, "its newest revision, %d, is %s", h.latest.version, info.Status)
	}
}

// keep returns the revisions to convert in the order of writing: the one that Helm upgrades from, then the others from
// newest to oldest. However few are written, Helm v3 never takes a stale revision for the live one.
func (h *history) keep(j *job, opts Options) []*revision {
	kept := slices.Compact([]*revision{h.current(), h.latest})
	var limited []int
	for _, r := range slices.Backward(h.revisions) {
		switch {
		case h.essential(r):
		case opts.MaxRevisions > 0 && len(kept) >= opts.MaxRevisions:
			limited = append(limited, r.version)
		case r.err != nil:
			h.unreadable(j, r, ruleCorrupt, "is corrupt: "+r.err.Error(), opts.SkipUnreadable)
		case r.release.Namespace != j.Namespace:
			h.unreadable(j, r, ruleLeftOut, "is from an earlier install in namespace "+r.release.Namespace, true)
		default:
			kept = append(kept, r)
		}
	}
	if len(limited) > 0 {
		j.raise(ruleLimited, "left out: %s", spans(limited))
	}
	return kept
}

// spans writes revisions as "1-3, 7".
func spans(versions []int) string {
	versions = slices.Sorted(slices.Values(versions))
	text := ""
	for i, v := range versions {
		switch {
		case i == 0:
			text = strconv.Itoa(v)
		case v != versions[i-1]+1:
			text += ", " + strconv.Itoa(v)
		case i == len(versions)-1 || versions[i+1] != v+1:
			text += "-" + strconv.Itoa(v)
		}
	}
	return text
}
