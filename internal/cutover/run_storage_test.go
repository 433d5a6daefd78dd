package cutover

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	hapi "k8s.io/helm/pkg/proto/hapi/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/tiller/tillertest"
)

var shopTiller = cluster.Store{Namespace: "shop", Driver: cluster.ConfigMaps}

// withTiller stores a deployed revision for each name, and returns a run that has planned their conversion.
func (s *shop) withTiller(names ...string) *run {
	session := s.open(s.Config)
	r := &run{session, &plan{command: session.command, facts: &cluster.Facts{}}}
	for _, name := range names {
		s.Create(s.t, tillertest.ConfigMap("shop", tillertest.Revision("shop", "shop-"+name, 1, hapi.Status_DEPLOYED)))
		rel := &plannedRelease{Entry: entry(name, journal.Pending), legacy: objects(obj("legacy", name, "spec: {helmVersion: v2}"))}
		rel.Tiller = &shopTiller
		r.plan.releases = append(r.plan.releases, rel)
	}
	return r
}

func (s *shop) copies(r *run) (names []string) {
	_, helm3, err := r.allHistories(s.t.Context())
	must(s.t, err)
	for _, rel := range r.plan.releases {
		if h := historyIn(helm3, rel.Helm, helm3Store(rel.Entry)); h != nil {
			names = append(names, rel.Name)
		}
	}
	return names
}

func TestWhatIsConvertedBeforeTheStop(t *testing.T) {
	s := newShop(t)
	r := s.withTiller("idle", "busy", "moving")
	r.plan.releases[2].legacy = objects(obj("legacy", "moving", "spec: {helmVersion: v3}"))
	s.create(strings.Replace(deployment("tiller", "ghcr.io/helm/tiller:v2.17.0"), "args: ['']", "env: [{name: TILLER_NAMESPACE, value: shop}]", 1))
	_, err := s.Clientset.AppsV1().Deployments("shop").Patch(t.Context(), "tiller", types.MergePatchType,
		[]byte(`{"status": {"replicas": 1}}`), metav1.PatchOptions{}, "status")
	must(t, err)
	upgrade := tillertest.Revision("shop", "shop-busy", 2, hapi.Status_PENDING_UPGRADE)
	upgrade.Info.LastDeployed = timestamppb.New(time.Now())
	s.Create(t, tillertest.ConfigMap("shop", upgrade))

	must(t, r.convertEarly(t.Context()))
	equal(t, "[idle]", s.copies(r))
	fails(t, errBlocked.Error(), r.convertRest(t.Context()))
	s.remove(refTo("ConfigMap", "shop-busy.v2"))
	must(t, r.convertRest(t.Context()))
	equal(t, "[idle busy moving]", s.copies(r))
}

func TestACopyDoesNotKeepAnUninstalledReleaseInTheJournal(t *testing.T) {
	s := newShop(t)
	r := s.withTiller("web", "cart")
	r.plan.addTo(r.journal)
	must(t, r.convertEarly(t.Context()))
	s.remove(refTo("ConfigMap", "shop-cart.v1"))
	must(t, r.forgetUninstalled(t.Context()))
	equal(t, "1 web", fmt.Sprint(len(r.journal.Releases), " ", r.journal.Releases[0].Name))
}

func TestRollbackKeepsACopyThatTheOperatorWentOnFrom(t *testing.T) {
	for helmVersion, kept := range map[string]bool{"v2": false, "v3": true} {
		e := entry("web", journal.Pending)
		e.Tiller = &tillerStore
		p := &rollbackPlan{command: newCommand(e)}
		p.seen.live = snapshot(obj("legacy", "web", "spec: {helmVersion: "+helmVersion+"}"))
		p.seen.records = map[string]releaseRecords{e.Key(): {helm2: history(deployed), helm3: history(superseded, deployed)}}
		p.decideReleases()
		equal(t, kept, !p.releases[0].deleteHelm3Records)
	}
}

func TestManyRecordsAreListedAndNotReadAgain(t *testing.T) {
	s := newShop(t)
	var names []string
	for i := range 30 {
		names = append(names, fmt.Sprint("app-", i))
	}
	s.withTiller(names...)
	s.Create(t, tillertest.ConfigMap("shop", tillertest.Revision("shop", "never-deployed", 1, hapi.Status_FAILED)))
	var singly atomic.Int64
	session := s.open(s.Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if strings.HasSuffix(r.URL.Path, ".v1") {
			singly.Add(1)
		}
		forward.ServeHTTP(w, r)
	}))
	p := newPlanner(session, &plan{command: session.command, checkout: viewOf(t, newCommand())})
	must(t, p.readCluster(t.Context()))
	previewer, err := newPreviewer(p)
	must(t, err)
	helm2, _, err := session.allHistories(t.Context())
	must(t, err)
	for _, name := range names {
		stored, err := previewer.deployed(t.Context(), &plannedRelease{history: historyIn(helm2, "shop-"+name, shopTiller)})
		must(t, err)
		equal(t, "shop-"+name, stored.Name)
	}
	equal(t, "31 1", fmt.Sprint(len(p.plan.facts.V2), singly.Load()))
}
