// Package sequencetest plays random sequences of `run`, `run --merged` and `rollback` on a cluster, with faults in and
// between them, and checks after each step that the hand-over is safe:
//
//  1. No release is uninstalled or rolled back.
//  2. No legacy object is deleted while the operator has a pod.
//  3. No write happens without the Lease, and a lost answer changes no outcome.
//  4. A rollback with the backup works, whatever has become of Flux v2.
//  5. The controllers run unless the journal says otherwise, and a release that is lost or half upgraded is named or mended.
//
// Each sequence ends with a rollback from wherever it has got to, after which the old controllers must run.
//
// The package knows a cluster only through its API. Its own tests play on a model, and package e2e on the real controllers.
package sequencetest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
)

// Cluster is what a sequence is played on.
//
// The operator is flux/helm-operator. The sync is the fluxd flux/flux, or a Kustomization, and applies the folder cluster.
// Flux v2 is in flux-system. A release NAME is in the namespace shop and in cluster/NAME.yaml. It is deployed, with the
// greeting "hi" in its ConfigMap shop-NAME. An upgrade with the port 99999 changes that ConfigMap, and then fails.
type Cluster struct {
	Config *rest.Config
	Flux   fluxapi.Target
	// Checkout is a clean clone of GitURL, on master. ChartURL is a Helm repository with the chart app 1.0.0.
	Checkout, GitURL, ChartURL string
	// Rounds has the names of the releases to hand over. Staying are those that the operator keeps.
	Rounds  [][]string
	Staying []string
	// Push makes the checkout's master the server's. It is given that commit, and its files in the folder cluster.
	Push func(commit string, files []string)
	// Settle gives the controllers time to act, after each step.
	Settle func()
	// SetInstalled removes Flux v2's CRDs, Deployments and namespace, or brings them back. With nil they always stay.
	SetInstalled func(bool)
	// SetGitDown keeps the syncs from reaching Git, or lets them again. With nil they always do.
	SetGitDown func(bool)
	// OperatorMayRestart lets someone start the operator in the middle of a run.
	OperatorMayRestart bool
}

// Seeds reads the variable SEQUENCES, which is a count or a range such as 17-17.
func Seeds(t *testing.T, count int) (seeds []int) {
	t.Helper()
	first, last := 1, count
	if given := os.Getenv("SEQUENCES"); given != "" {
		from, to, isRange := strings.Cut(given, "-")
		if !isRange {
			from, to = "1", given
		}
		first, _ = strconv.Atoi(from) // What is no number counts as 0.
		last, _ = strconv.Atoi(to)
		if first < 1 || last < first {
			t.Fatalf("SEQUENCES is %q; give a count such as 1000, or a range such as 17-17", given)
		}
	}
	for seed := first; seed <= last; seed++ {
		seeds = append(seeds, seed)
	}
	return seeds
}

// sequence is one play. It knows what the user knows, and reads the rest from the cluster.
type sequence struct {
	Cluster
	t      *testing.T
	random *rand.Rand
	// calm makes the step that is due more likely, and a fault less, so that some sequences get far. It is 1 or more.
	calm   int
	client *kube.Client
	git    *repository
	dir    string
	// now is the cluster after the last step.
	now observation
	// uids has that of each release's ConfigMap, by which an uninstall shows. It is "" while the user's own uninstall stands.
	uids map[string]string
	// round is the index of the round that a rollback would undo, and merged is true while master has its conversion.
	round  int
	merged bool
	// backup is the newest one of a run that has begun.
	backup   string
	commands int
	// syncIsGone is true if a Kustomization that no fluxd stands behind went with Flux v2.
	syncIsGone bool
	// firstSync has the Kustomizations and sources that were there at the start.
	firstSync []*kube.Object
	// uninstalled is true while Flux v2 is, and operatorRestarted from someone's start of the operator until the rollback.
	uninstalled, operatorRestarted bool
	gitIsDown                      bool
	// restoredStorage is true once the user has brought records back, and so knows of a loss.
	restoredStorage bool
	tally           Tally
}

// Tally counts what has happened, which shows how often the sequences reach each kind of state.
type Tally map[string]int

// Play plays the sequence of a seed. If the cluster has one round, it ends as it began.
func Play(t *testing.T, c Cluster, seed int) Tally {
	t.Helper()
	s := &sequence{Cluster: c, t: t, dir: t.TempDir(), uids: map[string]string{}, tally: Tally{}}
	s.random = rand.New(rand.NewPCG(uint64(seed), 0)) //nolint:gosec // The seed must give the same sequence again.
	s.calm, s.client = 1+s.random.IntN(3), s.connect()
	s.check()
	s.git = s.openRepository()
	s.firstSync = s.list(kube.Kind{Group: fluxapi.SourceGroup, Kind: fluxapi.GitRepository}, kube.Kustomization)
	for range 3 + s.random.IntN(12) {
		s.nextStep()()
		s.Settle()
		s.check()
		if s.syncIsGone {
			break
		}
	}
	s.goBack()
	return s.tally
}

func (s *sequence) live(wrap func(http.RoundTripper) http.RoundTripper) *cluster.Live {
	config := rest.CopyConfig(s.Config)
	config.QPS = -1
	config.Wrap(wrap)
	live, err := cluster.NewLive(config)
	s.must(err)
	return live
}

func (s *sequence) connect() *kube.Client {
	client, err := kube.NewClient(s.live(nil))
	s.must(err)
	client.BeforeWrite = func(context.Context) error { return nil }
	client.Timeout, client.Waiting = 2*time.Minute, func(string) {}
	return client
}

func (s *sequence) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// note logs and counts an event. The details are only logged.
func (s *sequence) note(event string, details ...string) {
	s.tally[event]++
	fmt.Fprintln(s.t.Output(), event, strings.Join(details, " "))
}

// chance is true once in so many times.
func (s *sequence) chance(times int) bool { return s.random.IntN(times) == 0 }

func pick[T any](s *sequence, all []T) T { return all[s.random.IntN(len(all))] }
