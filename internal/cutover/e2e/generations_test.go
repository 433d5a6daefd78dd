//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"
)

// autoscaler changes its API version with the move from Tiller, as many objects do once Helm sees the cluster's APIs.
const autoscaler = `apiVersion: autoscaling/{{ if eq .Release.Service "Tiller" }}v1{{ else }}%s{{ end }}
kind: HorizontalPodAutoscaler
metadata:
  name: {{ .Release.Name }}
spec:
  maxReplicas: 3
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ .Release.Name }} }
`

var scaled = legacy{name: "scaled", helm2: true, git: true}

func addAutoscaler(w *world) {
	version := "v2"
	if w.Minor < 23 {
		version = "v2beta2"
	}
	w.write(filepath.Join(w.checkout, "charts", "app", "templates", "autoscaler.yaml"), fmt.Sprintf(autoscaler, version))
}

func (w *world) autoscalerUID() string {
	return at(w.get("autoscaling/v1", "HorizontalPodAutoscaler", "shop", scaled.helmName()), "metadata", "uid")
}

// Before Flux 2.4, helm-controller does not take over an object without Helm's marks.
func TestAnUnmarkedObject(t *testing.T) {
	w := layout{arrange: addAutoscaler}.start(t, scaled)
	was := w.autoscalerUID()
	w.convert("migration")
	// The documented roles have no rights to the objects of a release.
	w.cutover(0, "run --yes --timeout 1m --kubeconfig "+w.Kubeconfig, "awaiting-merge")
	w.equal("the history", "1 superseded, 2 deployed", w.history(scaled))
	w.equal("the autoscaler", was, w.autoscalerUID())
}

// Before Flux 2.2, remediation is refused, and costs an upgrade when the merge brings it back.
func TestAConvertedRollbackSetting(t *testing.T) {
	w := layout{arrange: func(w *world) {
		addAutoscaler(w)
		w.edit(scaled.file(), "  values:\n", "  rollback:\n    enable: true\n  values:\n")
	}}.start(t, scaled)
	was := w.autoscalerUID()
	w.convert("migration")

	undo, history := func() {}, "1 superseded, 2 deployed"
	if w.flux.isV2beta1() {
		w.cutover(2, "run --yes --kubeconfig "+w.Kubeconfig, "remediation-during-adoption", "Nothing was changed")
		undo = w.edit(scaled.file(), "remediateLastFailure: true", "remediateLastFailure: false")
	}
	w.cutover(0, "run --yes --timeout 1m --kubeconfig "+w.Kubeconfig, "awaiting-merge")
	w.equal("the history", history, w.history(scaled))
	undo()
	w.merge("migration")
	w.cutover(0, "run --yes --timeout 1m --merged master", "complete")
	w.requireHandedOver(scaled)
	w.equal("the remediation", "true", at(w.helmRelease(scaled), "spec", "upgrade", "remediation", "remediateLastFailure"))
	if w.flux.isV2beta1() {
		history = "1 superseded, 2 superseded, 3 deployed"
	}
	w.equal("the history after the merge", history, w.history(scaled))
	w.equal("the autoscaler", was, w.autoscalerUID())
}
