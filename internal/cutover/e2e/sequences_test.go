//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fluxmigrate/internal/cutover/sequencetest"
	"fluxmigrate/internal/kubetest"
)

// Each sequence ends as it began, so all share one cluster. fluxd syncs it up to the tenth, and a Kustomization after that.
func TestSequences(t *testing.T) {
	if os.Getenv("SEQUENCES") == "" {
		t.Skip("make e2e-sequences runs this test")
	}
	all := []legacy{{name: "web"}, {name: "cart", helm2: true}, {name: "blog"}}
	w := newWorld(t, all...)
	for _, seed := range sequencetest.Seeds(t, 0) {
		if seed > 10 && w.replicas("flux") != "absent" {
			replaceFluxd(w)
		} else if seed > 10 {
			w.eventually("the Kustomization", "True ReconciliationSucceeded", func() string { return ready(w.kustomization("own")) })
		}
		passed := t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := w.in(t)
			sequencetest.Play(t, sequencetest.Cluster{
				Config: w.Config, Flux: w.flux.Target, Checkout: w.checkout, GitURL: w.gitURL(), ChartURL: w.url + "/charts/",
				Rounds: [][]string{{"web", "cart"}}, Staying: []string{"blog"},
				Push:   func(string, []string) { w.git("push", "origin", "master") },
				Settle: w.operatorSettler(all),
			}, seed)
		})
		if !passed {
			return
		}
	}
}

// operatorSettler returns a function that waits until an operator that has just started has been through its releases.
func (w *world) operatorSettler(releases []legacy) func() {
	const started = "starting workers"
	pod := func() string {
		w.awaitPods("helm-operator", 1)
		pods, err := w.Clientset.CoreV1().Pods("flux").List(w.t.Context(), metav1.ListOptions{LabelSelector: "name=helm-operator"})
		w.must(err)
		return pods.Items[0].Name
	}
	logs := func() [][]byte { return bytes.Split(w.programs.Log("helm-operator"), []byte(started)) }
	lastPod, starts := pod(), len(logs())
	return func() {
		if w.replicas("helm-operator") == "0" || pod() == lastPod {
			return
		}
		kubetest.Eventually(w.t, func() error {
			all := logs()
			for _, r := range releases {
				if w.legacyObject(r) != nil && (len(all) == starts || !hasSynced(all[len(all)-1], r)) {
					return fmt.Errorf("the operator has not synced %s", r.name)
				}
			}
			return nil
		})
		lastPod, starts = pod(), len(logs())
	}
}

func hasSynced(log []byte, r legacy) bool {
	for line := range bytes.Lines(log) {
		isDone := bytes.Contains(line, []byte("no changes")) || bytes.Contains(line, []byte("upgrade succeeded"))
		if isDone && bytes.Contains(line, []byte("release="+r.helmName()+" ")) {
			return true
		}
	}
	return false
}
