package sequencetest

import (
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/release"

	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
)

// This file models the two controllers of releases, after the sources of the Helm Operator 1.4 and helm-controller 0.31 and 1.6.

func (m *model) releaseOf(o *object) helmRelease {
	return helmRelease{m, "shop-" + o.GetName(), kube.Text(o, "spec", "helmVersion") == "v2"}
}

func isUnseen(o *object) bool {
	return kube.Int(o, "status", "observedGeneration") != o.GetGeneration()
}

func (m *model) operatorSeesDeletion(o *object) {
	if kube.RefOf(o).GroupKind() == legacyKind && m.hasPod("helm-operator") {
		m.releaseOf(o).uninstall()
	}
}

func (m *model) operatorIsBusy() bool {
	return isOn(m.objects[operator]) && slices.ContainsFunc(m.all(legacyKind), isUnseen)
}

// runOperator upgrades a release once for each new legacy object. Where an install meets existing objects, it replaces them.
func (m *model) runOperator() {
	for _, o := range m.all(legacyKind) {
		h, op := m.releaseOf(o), m.operator[o.GetName()]
		if op == nil && (!isUnseen(o) || !isOn(m.objects[operator])) {
			continue
		}
		switch latest := h.latest(); {
		case op != nil:
			h.end(op)
			delete(m.operator, o.GetName())
		case latest.version == 0:
			m.remove(h.configMap())
			fallthrough
		case latest.status == release.StatusDeployed:
			m.operator[o.GetName()] = h.begin(kube.Field(o, "spec", "values"))
			continue
		}
		m.update(kube.RefOf(o), func(o *object) { set(o, o.GetGeneration(), "status", "observedGeneration") })
	}
}

// helmReleaseModel is what helm-controller keeps of one HelmRelease.
type helmReleaseModel struct {
	running *operation
	// attempted is what the last attempt was for, and outcome its reason.
	attempted, outcome string
	// generation is the one that the running operation is for.
	generation int64
}

func (m *model) isV2beta1() bool { return m.flux == fluxapi.Oldest() }

func (m *model) runHelmController() {
	for _, hr := range m.all(kube.HelmRelease) {
		uid := string(hr.GetUID())
		if m.helm[uid] == nil {
			m.helm[uid] = &helmReleaseModel{}
		}
		switch state := m.helm[uid]; {
		case state.running != nil:
			m.endUpgrade(hr, state)
		case hr.GetDeletionTimestamp() != nil && !kube.Suspended(hr):
			m.releaseOf(hr).uninstall()
			fallthrough
		case hr.GetDeletionTimestamp() != nil:
			m.keepFinalizer(hr)
		case !m.keepFinalizer(hr) && !kube.Suspended(hr) && m.hasChart(hr):
			m.reconcileRelease(hr, state)
		}
	}
}

// hasChart makes the HelmChart of an inline template, which outlives a suspended HelmRelease.
func (m *model) hasChart(hr *object) bool {
	chart := kube.SourceOf(hr, "spec", "chartRef")
	if chart.Name == "" {
		chart = ref{Group: fluxapi.SourceGroup, Kind: fluxapi.HelmChart, Namespace: fluxNamespace, Name: "shop-" + hr.GetName()}
		if m.objects[chart] == nil {
			m.create(fmt.Sprintf("{apiVersion: %s, kind: HelmChart, metadata: {namespace: flux-system, name: %s}}",
				m.flux.APIVersion(fluxapi.HelmChart), chart.Name))
		}
	}
	return m.objects[chart] != nil && !isUnseen(m.objects[chart])
}

func (m *model) reconcileRelease(hr *object, state *helmReleaseModel) {
	h, values := m.releaseOf(hr), kube.Field(hr, "spec", "values")
	wanted := fmt.Sprint(values)
	if m.isV2beta1() {
		wanted += fmt.Sprint(hr.GetGeneration()) // It upgrades after any change.
	} else if records := h.records(); h.latest().status.IsPending() {
		h.setStatus(records[len(records)-1], release.StatusFailed)
	}
	if state.attempted == wanted {
		if isUnseen(hr) {
			m.report(hr, hr.GetGeneration(), state.outcome)
			m.remediate(hr, state)
		}
		return
	}
	state.generation, state.running = hr.GetGeneration(), h.begin(values)
	if state.running == nil {
		state.attempted, state.outcome = wanted, "UpgradeFailed"
		if h.latest().version == 0 {
			state.outcome = "InstallFailed"
		}
		m.report(hr, state.generation, state.outcome)
		return
	}
	state.running.attempt = wanted
}

// endUpgrade takes no notice of a suspension that has come meanwhile.
func (m *model) endUpgrade(hr *object, state *helmReleaseModel) {
	op := state.running
	m.releaseOf(hr).end(op)
	state.running, state.attempted, state.outcome = nil, op.attempt, "UpgradeSucceeded"
	if op.fails {
		state.outcome = "UpgradeFailed"
	} else if op.isInstall {
		state.outcome = "InstallSucceeded"
	}
	m.report(hr, state.generation, state.outcome)
	m.remediate(hr, state)
}

// remediate answers a failed first upgrade. Only the first helm-controller has a revision to roll back to.
func (m *model) remediate(hr *object, state *helmReleaseModel) {
	remediation, _ := kube.Field(hr, "spec", "upgrade", "remediation").(map[string]any)
	switch {
	case state.outcome != "UpgradeFailed" || (remediation["retries"] == nil && remediation["remediateLastFailure"] == nil):
	case remediation["strategy"] == "uninstall":
		m.releaseOf(hr).uninstall()
	case m.isV2beta1():
		m.releaseOf(hr).rollBack()
	}
}

// report writes the status. The first helm-controller's conditions name no generation, and it has one reason for each success.
func (m *model) report(hr *object, generation int64, outcome string) {
	failed, ready := outcome == "UpgradeFailed" || outcome == "InstallFailed", outcome
	if m.isV2beta1() && !failed {
		ready = "ReconciliationSucceeded"
	}
	conditions := []any{condition("Ready", !failed, ready), condition("Released", !failed, outcome)}
	for _, c := range conditions {
		if !m.isV2beta1() {
			c.(map[string]any)["observedGeneration"] = generation
		}
	}
	m.update(kube.RefOf(hr), func(o *object) {
		set(o, map[string]any{"observedGeneration": generation, "conditions": conditions}, "status")
	})
}

func condition(kind string, holds bool, reason string) map[string]any {
	status := "False"
	if holds {
		status = "True"
	}
	return map[string]any{"type": kind, "status": status, "reason": reason}
}

// keepFinalizer adds Flux's finalizer to a new object, and takes it off a deleted one. It reports whether it did either.
func (m *model) keepFinalizer(o *object) bool {
	var wanted []string
	if o.GetDeletionTimestamp() == nil {
		wanted = []string{"finalizers.fluxcd.io"}
	}
	if slices.Equal(o.GetFinalizers(), wanted) {
		return false
	}
	m.update(kube.RefOf(o), func(o *object) { o.SetFinalizers(wanted) })
	return true
}
