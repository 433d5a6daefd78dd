package sequencetest

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
)

// This file models what applies Git and prunes, after the sources of fluxd 1.25 and of Flux v2's controllers.

// intervalEnds is true now and then, where a real controller would look again unasked.
func (m *model) intervalEnds() bool { return m.random.IntN(40) == 0 }

// applyAll gives each manifest of a commit these labels and annotations, and returns what they define.
func (m *model) applyAll(commit string, skips func(live *object) bool, marks, annotations labels.Set) (defined []ref) {
	for _, manifest := range m.commits[commit] {
		r := kube.RefOf(manifest)
		defined = append(defined, r)
		if live := m.objects[r]; (live != nil && skips(live)) || (fluxapi.IsFluxV2Group(r.Group) && !m.installed) {
			continue
		}
		o := m.applied(manifest)
		o.SetLabels(labels.Merge(o.GetLabels(), marks))
		o.SetAnnotations(labels.Merge(o.GetAnnotations(), annotations))
		m.store(o)
	}
	return defined
}

type fluxdModel struct {
	collectsGarbage bool
	// synced is the commit that this pod has applied.
	synced string
}

// runFluxd prunes whatever has its label.
func (m *model) runFluxd() {
	const mark = "fluxcd.io/sync-gc-mark"
	if m.gitIsDown || (m.fluxd.synced == m.master && !m.intervalEnds()) {
		return
	}
	m.fluxd.synced = m.master
	defined := m.applyAll(m.master, kube.IgnoredByFluxd, labels.Set{mark: "fleet"}, labels.Set{kube.SyncChecksums[0]: "sum"})
	for _, kind := range m.served() {
		for _, o := range m.all(kind.GroupKind()) {
			isGarbage := kube.Text(o, "metadata", "labels", mark) != "" && !slices.Contains(defined, kube.RefOf(o))
			if m.fluxd.collectsGarbage && isGarbage && !kube.IgnoredByFluxd(o) {
				m.remove(kube.RefOf(o))
			}
		}
	}
}

func isRequested(o *object) bool {
	return kube.Text(o, "metadata", "annotations", kube.RequestedAt) != kube.Text(o, "status", "lastHandledReconcileAt")
}

func statusFor(o *object, conditions ...any) map[string]any {
	return map[string]any{
		"observedGeneration": o.GetGeneration(), "lastHandledReconcileAt": o.GetAnnotations()[kube.RequestedAt], "conditions": conditions,
	}
}

// runSourceController leaves an artifact stale, unless it is asked.
func (m *model) runSourceController() {
	for _, kind := range sourceKinds {
		revision := "1.0.0"
		if kind == fluxapi.GitRepository {
			revision = "master@sha1:" + m.master
		}
		for _, o := range m.all(kube.Kind{Group: fluxapi.SourceGroup, Kind: kind}) {
			isCutOff := m.gitIsDown && kind == fluxapi.GitRepository
			if !m.keepFinalizer(o) && !isCutOff && (isUnseen(o) || isRequested(o) || m.intervalEnds()) {
				m.update(kube.RefOf(o), func(o *object) {
					set(o, statusFor(o, condition("Ready", true, "Succeeded")), "status")
					set(o, revision, "status", "artifact", "revision")
				})
			}
		}
	}
}

func (m *model) runKustomizeController() {
	for _, k := range m.all(kube.Kustomization) {
		if k.GetDeletionTimestamp() != nil && !kube.Suspended(k) {
			m.prune(k, nil)
		}
		source := m.objects[kube.SourceOf(k, "spec", "sourceRef")]
		if m.keepFinalizer(k) || kube.Suspended(k) || source == nil {
			continue
		}
		revision := kube.Text(source, "status", "artifact", "revision")
		isDue := isUnseen(k) || isRequested(k) || revision != kube.Text(k, "status", "lastAttemptedRevision") || m.intervalEnds()
		if revision != "" && isDue {
			m.reconcileKustomization(k, revision)
		}
	}
}

func isSkippedByFlux(o *object) bool { return o.GetAnnotations()[kube.SkipByFlux] == "disabled" }

// reconcileKustomization never finds the objects healthy, if it is told to wait for them.
func (m *model) reconcileKustomization(k *object, revision string) {
	marks := labels.Set{fluxapi.KustomizeGroup + "/namespace": k.GetNamespace(), fluxapi.KustomizeGroup + "/name": k.GetName()}
	defined := m.applyAll(kube.CommitOf(revision), isSkippedByFlux, marks, nil)
	m.prune(k, defined)
	var entries []any
	for _, r := range defined {
		entries = append(entries, map[string]any{"id": strings.Join([]string{r.Namespace, r.Name, r.Group, r.Kind}, "_")})
	}
	m.update(kube.RefOf(k), func(k *object) {
		if kube.IsTrue(k, "spec", "wait") {
			set(k, statusFor(k, condition("Ready", false, "HealthCheckFailed")), "status")
		} else {
			set(k, statusFor(k, condition("Ready", true, "ReconciliationSucceeded")), "status")
			set(k, revision, "status", "lastAppliedRevision")
		}
		set(k, revision, "status", "lastAttemptedRevision")
		set(k, entries, "status", "inventory", "entries")
	})
}

// prune deletes what a Kustomization has applied before, and no longer defines.
func (m *model) prune(k *object, defined []ref) {
	for _, r := range kube.StatusOf(k).Inventory {
		o := m.objects[r]
		if !kube.IsTrue(k, "spec", "prune") || o == nil || slices.Contains(defined, r) || isSkippedByFlux(o) {
			continue
		}
		if owner, _ := kube.AppliedBy(kube.Kustomization, o); owner == kube.RefOf(k) {
			m.remove(r)
		}
	}
}
