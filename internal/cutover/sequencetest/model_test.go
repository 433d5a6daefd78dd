package sequencetest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-git/go-git/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
)

// model is a cluster in memory. Its controllers take turns at random, and do the harm that the real ones would. It has no
// socket and no process, so under testing/synctest its waits take no time.
type model struct {
	mutex   sync.Mutex
	random  *rand.Rand
	objects map[ref]*object
	version int
	flux    fluxapi.Target
	// installed is false while the server lacks Flux v2's kinds.
	installed bool
	gitIsDown bool
	// commits has the manifests of each, and master is the newest.
	commits map[string][]*object
	master  string

	fluxd    fluxdModel
	operator map[string]*operation
	helm     map[string]*helmReleaseModel
}

func parse(documents ...string) (all []*object) {
	for document := range strings.SplitSeq(strings.Join(documents, "---\n"), "---\n") {
		if o := new(object); document != "" {
			if err := yaml.Unmarshal([]byte(document), o); err != nil {
				panic(err)
			}
			all = append(all, o)
		}
	}
	return all
}

func set(o *object, value any, path ...string) {
	if err := unstructured.SetNestedField(o.Object, value, path...); err != nil {
		panic(err)
	}
}

func deployment(namespace, name, image string, args ...string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: %s}, spec: {replicas: 1, "+
		"selector: {matchLabels: {name: %[2]s}}, template: {spec: {containers: [{name: a, image: '%s', args: [%s]}]}}}}\n",
		namespace, name, image, strings.Join(args, ", "))
}

func namespace(name string) string {
	return "{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}\n"
}

func (m *model) create(documents ...string) {
	for _, o := range parse(documents...) {
		m.store(m.applied(o))
	}
}

const (
	gitURL   = "https://git.example.com/fleet.git"
	chartURL = "https://charts.example.com"
)

// newModel returns a cluster whose releases are deployed. The seed chooses its Flux, its sync and its rounds.
func newModel(t *testing.T, seed int) Cluster {
	t.Helper()
	m := &model{
		random: rand.New(rand.NewPCG(uint64(seed), 1)), objects: map[ref]*object{}, commits: map[string][]*object{},
		flux:     []fluxapi.Target{fluxapi.Newest(), fluxapi.Oldest()}[seed%2],
		operator: map[string]*operation{}, helm: map[string]*helmReleaseModel{},
	}
	c := Cluster{
		Config: &rest.Config{Host: "http://model.invalid", Transport: m}, Flux: m.flux,
		Checkout: t.TempDir(), GitURL: gitURL, ChartURL: chartURL, Rounds: [][]string{{"web", "cart"}},
		Push: m.push, Settle: m.settle, SetInstalled: m.setInstalled, SetGitDown: m.setGitDown, OperatorMayRestart: true,
	}
	switch m.random.IntN(3) {
	case 0:
		c.Rounds = [][]string{{"blog"}, {"web", "cart"}}
	case 1:
		c.Staying = []string{"blog"}
	}
	m.create(namespace("kube-system"), namespace("flux"), namespace("shop"), deployment("kube-system", "tiller", "helm/tiller:v2.17.0"))
	m.setInstalled(true)
	all := files{"cluster/flux-v1.yaml": deployment("flux", "helm-operator", "fluxcd/helm-operator:1.4.4") + m.createSync()}
	for _, name := range append(slices.Concat(c.Rounds...), c.Staying...) {
		helm := "v3"
		if name == "cart" || (name == "blog" && m.random.IntN(2) == 0) {
			helm = "v2"
		}
		all["cluster/"+name+".yaml"] = fmt.Sprintf("{apiVersion: helm.fluxcd.io/v1, kind: HelmRelease, "+
			"metadata: {namespace: shop, name: %s}, spec: {helmVersion: %s, values: {greeting: hi}, "+
			"chart: {repository: '%s', name: app, version: 1.0.0}}}\n", name, helm, chartURL)
	}
	m.push(commitFirst(t, c.Checkout, all), slices.Sorted(maps.Values(all)))
	m.create(all["cluster/flux-v1.yaml"])
	for range 60 {
		m.turn()
	}
	go m.takeTurns(t)
	return c
}

// createSync sets up a Kustomization that prunes, and may never be Ready. Or it returns a fluxd for the repository.
func (m *model) createSync() string {
	if m.random.IntN(3) > 0 {
		m.fluxd.collectsGarbage = m.random.IntN(4) > 0
		return "---\n" + deployment("flux", "flux", "fluxcd/flux:1.25.4", "'--git-url="+gitURL+"'", "--git-path=cluster")
	}
	const template = "{apiVersion: %s, kind: %s, metadata: {namespace: flux-system, name: own}, spec: %s}\n"
	m.create(
		fmt.Sprintf(template, m.flux.APIVersion(fluxapi.GitRepository), fluxapi.GitRepository, "{url: '"+gitURL+"', ref: {branch: master}}"),
		fmt.Sprintf(template, m.flux.APIVersion(fluxapi.Kustomization), fluxapi.Kustomization,
			fmt.Sprintf("{path: cluster, prune: true, wait: %t, sourceRef: {kind: GitRepository, name: own}}", m.random.IntN(2) == 0)))
	return ""
}

func commitFirst(t *testing.T, dir string, all files) string {
	t.Helper()
	s := &sequence{t: t}
	clone, err := git.PlainInit(dir, false)
	s.must(err)
	s.must(os.Mkdir(filepath.Join(dir, "cluster"), 0o700))
	for name, content := range all {
		s.must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	commit, err := Commit(clone)
	s.must(err)
	return commit
}

func (m *model) push(commit string, files []string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.master, m.commits[commit] = commit, parse(files...)
}

func (m *model) setGitDown(down bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.gitIsDown = down
}

func (m *model) setInstalled(installed bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.installed = installed
	if !installed {
		maps.DeleteFunc(m.objects, func(r ref, _ *object) bool {
			return r.Namespace == fluxNamespace || r.Name == fluxNamespace || fluxapi.IsFluxV2Group(r.Group)
		})
		return
	}
	m.create(namespace(fluxNamespace))
	for _, name := range fluxControllers {
		d := parse(deployment(fluxNamespace, name, "ghcr.io/fluxcd/"+name))[0]
		d.SetLabels(map[string]string{"app.kubernetes.io/version": "v" + m.flux.Name + ".0"})
		m.store(d)
	}
}

// turnEvery is odd, so that no turn falls on the same instant as a look of the hand-over, which would make their order a race.
const turnEvery = 701*time.Millisecond + time.Microsecond

func (m *model) takeTurns(t *testing.T) {
	t.Helper()
	for ticks := time.Tick(turnEvery); ; {
		select {
		case <-t.Context().Done():
			return
		case <-ticks:
			m.mutex.Lock()
			m.turn()
			m.mutex.Unlock()
		}
	}
}

// settle returns when the operator has nothing left to do. The other controllers may.
func (m *model) settle() {
	for busy := true; busy; {
		time.Sleep(time.Second)
		m.mutex.Lock()
		busy = m.operatorIsBusy()
		m.mutex.Unlock()
	}
}

// turn lets about half of the controllers that have a pod take one step.
func (m *model) turn() {
	m.runKubelet()
	for _, controller := range []struct {
		name string
		step func()
	}{
		{"flux", m.runFluxd}, {"helm-operator", m.runOperator}, {"source-controller", m.runSourceController},
		{"kustomize-controller", m.runKustomizeController}, {"helm-controller", m.runHelmController},
	} {
		if m.hasPod(controller.name) && m.random.IntN(2) == 0 {
			controller.step()
		}
	}
}

func (m *model) hasPod(name string) bool {
	return m.objects[ref{Kind: "Pod", Namespace: "flux", Name: name}] != nil ||
		m.objects[ref{Kind: "Pod", Namespace: fluxNamespace, Name: name}] != nil
}

// runKubelet lets a pod go on working for some turns after its Deployment shows none.
func (m *model) runKubelet() {
	for _, d := range m.all(kube.Deployment) {
		replicas, pod := kube.Replicas(d), ref{Kind: "Pod", Namespace: d.GetNamespace(), Name: d.GetName()}
		switch {
		case kube.Int(d, "status", "observedGeneration") != d.GetGeneration():
			m.update(kube.RefOf(d), func(d *object) {
				set(d, map[string]any{"replicas": replicas, "availableReplicas": replicas}, "status")
				set(d, d.GetGeneration(), "status", "observedGeneration")
			})
		case replicas > 0 && m.objects[pod] == nil:
			m.create(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: %s, labels: {name: %[2]s}}}",
				pod.Namespace, pod.Name))
		case replicas == 0 && m.objects[pod] != nil && m.random.IntN(3) == 0:
			m.remove(pod)
			m.forgetWorkInFlight(pod.Name)
		}
	}
}

// forgetWorkInFlight leaves its revisions pending.
func (m *model) forgetWorkInFlight(controller string) {
	switch controller {
	case "flux":
		m.fluxd.synced = ""
	case "helm-operator":
		clear(m.operator)
	case "helm-controller":
		for _, state := range m.helm {
			state.running = nil
		}
	}
}
