package cutover

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"helm.sh/helm/v3/pkg/release"
	corev1 "k8s.io/api/core/v1"
	hapi "k8s.io/helm/pkg/proto/hapi/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tiller/tillertest"
)

func TestStorageIsNotConvertedWithoutTheLease(t *testing.T) {
	s := newShop(t)
	for version, status := range []hapi.Status_Code{hapi.Status_SUPERSEDED, hapi.Status_DEPLOYED} {
		s.Create(t, tillertest.ConfigMap("shop", tillertest.Revision("shop", "shop-web", int32(version+1), status)))
	}
	session, e := s.open(s.Config), entry("web", journal.Pending)
	e.Tiller = &cluster.Store{Namespace: "shop", Driver: cluster.ConfigMaps}
	var writes atomic.Int64
	session.client.BeforeWrite = func(context.Context) error {
		if writes.Add(1) > 1 {
			return errors.New("another run has taken over the Lease")
		}
		return nil
	}
	r := &run{session, &plan{command: session.command, releases: []*plannedRelease{{Entry: e}}}}
	fails(t, "taken over the Lease", r.convertRest(t.Context()))
	written, err := session.historyOf(t.Context(), e, nil)
	must(t, err)
	equal(t, 1, len(written.Entries))
}

// Each write reaches the server, and loses its first answer.
func TestLostAnswers(t *testing.T) {
	s := newShop(t)
	s.opts.Namespace = s.Namespace(t, "journal")
	s.create(doc("legacy", "web"))
	for range 2 { // The first creates the Lease, and the second updates it.
		_, err := locked(t.Context(), s.live(s.LoseFirstAnswers(t)), "test", s.opts, func(ctx context.Context, session *session) error {
			web := entry("web", journal.Adopted)
			return errors.Join(session.enter(ctx, journal.HandingOver), session.removeLegacy(ctx, []*journal.Entry{web}),
				(&rollback{session: session}).restoreLegacy(ctx, web.Legacy[0]))
		})
		must(t, err)
	}
	equal(t, "web", s.at("legacy", "web", "metadata", "name"))
}

func TestACommandOutlastsARestartOfTheControlPlane(t *testing.T) {
	s := newShop(t)
	var downUntil atomic.Int64
	restarting := s.Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if time.Now().UnixMilli() < downUntil.Load() {
			http.Error(w, "etcd is away", http.StatusInternalServerError)
			return
		}
		forward.ServeHTTP(w, r)
	})
	_, err := locked(t.Context(), s.live(restarting), "test", s.opts, func(ctx context.Context, session *session) error {
		must(t, session.confirm())
		downUntil.Store(time.Now().Add(6 * time.Second).UnixMilli())
		return session.enter(ctx, journal.HandingOver)
	})
	must(t, err)
}

func TestTheOperatorStopsAfterItsWork(t *testing.T) {
	for _, ends := range []bool{true, false} {
		t.Run(fmt.Sprint("the upgrade ends: ", ends), func(t *testing.T) {
			s := newShop(t)
			operator := deployment("operator", "fluxcd/helm-operator")
			s.create(operator, doc("legacy", "web"), record(1, deployed, ""), record(2, release.StatusPendingUpgrade, ""))
			s.opts.Timeout = 2 * time.Second
			waited := false
			s.opts.Waiting = func(what string) {
				if strings.Contains(what, "revision 2 of shop-web") {
					waited = s.at("Deployment", "operator", "spec", "replicas") == "1"
					if ends {
						must(t, s.client.Put(t.Context(), parse(record(2, deployed, "")), true))
					}
				}
			}
			session := s.open(s.settled())
			session.journal.AddController(parse(operator), journal.Operator, "")
			must(t, session.stop(t.Context(), journal.Operator))
			equal(t, "true 0", fmt.Sprint(waited, " ", s.at("Deployment", "operator", "spec", "replicas")))
			want := rulestest.Want{}
			if !ends {
				want = rulestest.Raises("release-left-pending").Saying("revision 2 of shop-web in shop/secrets is pending-upgrade")
			}
			want.Check(t, session.result.Findings)
		})
	}
}

func TestAKustomizationStopsAfterItsReconcile(t *testing.T) {
	const applying, checksHealth = "{type: Reconciling, reason: Progressing}", "{type: Healthy, reason: Progressing}"
	for name, c := range map[string]struct {
		conditions               string
		isDown, neverEnds, waits bool
	}{
		"applying":             {conditions: applying, waits: true},
		"hanging":              {conditions: applying, neverEnds: true, waits: true},
		"with no controller":   {conditions: applying, isDown: true},
		"checking health":      {conditions: applying + ", " + checksHealth},
		"between two attempts": {conditions: "{type: Reconciling, reason: ProgressingWithRetry}"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			s.create(doc("Kustomization", "apps", "spec: {prune: true}"), deployment("controller", "fluxcd/kustomize-controller"))
			s.setStatus("Kustomization", "apps", "{conditions: ["+c.conditions+"]}")
			if !c.isDown {
				s.setStatus("Deployment", "controller", "{replicas: 1, readyReplicas: 1, availableReplicas: 1}")
			}
			waited := false
			s.opts.Timeout = time.Second
			s.opts.Waiting = func(what string) {
				waited = strings.Contains(what, "to end its reconcile") && s.at("Kustomization", "apps", "spec", "suspend") == "true"
				if !c.neverEnds {
					s.setStatus("Kustomization", "apps", "{conditions: []}")
				}
			}
			session := s.open(s.Config)
			session.journal.AddController(obj("Kustomization", "apps"), journal.Kustomization, "")
			must(t, session.stop(t.Context(), journal.Kustomization))
			equal(t, c.waits, waited)
		})
	}
}

func TestTheFinalizerOfAnAdoptionOutlastsTheNextSync(t *testing.T) {
	for _, remediation := range []string{"{retries: 3}", "{ignoreTestFailures: true}"} {
		t.Run(remediation, func(t *testing.T) {
			s := newShop(t)
			s.create(record(1, superseded, ""), record(2, deployed, ""))
			p, rel := planOn(t, "2.9.0", "spec: {releaseName: shop-web, upgrade: {remediation: "+remediation+"}}")
			r := &run{s.open(s.Config), p}
			rel.Before = 1
			must(t, r.createHelmRelease(t.Context(), rel))
			equal(t, "[finalizers.fluxcd.io]", s.at("HelmRelease", "web", "metadata", "finalizers"))
			for range 2 {
				generation := s.at("HelmRelease", "web", "metadata", "generation")
				s.setStatus("HelmRelease", "web", "{observedGeneration: "+generation+", conditions: [{type: Ready, status: 'True'}]}")
				_, _, err := r.advance(t.Context(), rel)
				must(t, err)
			}
			equal(t, journal.Adopted, rel.State)
			equal(t, rel.want.Object["spec"], s.at("HelmRelease", "web", "spec"))

			must(t, s.client.Apply(t.Context(), rel.want))
			equal(t, "[finalizers.fluxcd.io]", s.at("HelmRelease", "web", "metadata", "finalizers"))
		})
	}
}

func TestKeepingAFinalizerCreatesNoHelmRelease(t *testing.T) {
	s := newShop(t)
	seen := s.CreateYAML(t, "shop", doc("HelmRelease", "web", namesWeb))[0]
	s.remove(kube.RefOf(seen))
	fails(t, "uid", s.client.KeepFluxFinalizer(t.Context(), seen))
	equal(t, "absent", s.at("HelmRelease", "web"))
}

func TestObjectsGetHelmsMarksBeforeTheHelmRelease(t *testing.T) {
	s := newShop(t)
	s.create(settings("hello"), record(1, deployed, ""))
	p, rel := planOn(t, "0.41.2", namesWeb)
	rel.unmarked = []ref{refTo("ConfigMap", "settings")}
	must(t, (&run{s.open(s.Config), p}).createHelmRelease(t.Context(), rel))
	equal(t, "map[meta.helm.sh/release-name:shop-web meta.helm.sh/release-namespace:shop]", s.at("ConfigMap", "settings", "metadata", "annotations"))
	equal(t, "Helm", s.at("ConfigMap", "settings", "metadata", "labels", managedByLabel))
}

func TestTheLastAppliedCopyHasTheSpecButNoSuspension(t *testing.T) {
	s := newShop(t)
	live := s.CreateYAML(t, "shop", doc("HelmRelease", "web", "spec: {suspend: true, timeout: 1m, values: {probe: {httpGet: null}}}"))
	session := s.open(s.Config)
	session.journal.Releases = []*journal.Entry{entry("web", journal.HandedOver)}
	must(t, session.noteLastApplied(t.Context(), live))
	applied := parse(s.at("HelmRelease", "web", "metadata", "annotations", corev1.LastAppliedConfigAnnotation))
	equal(t, "map[timeout:1m values:map[probe:map[httpGet:<nil>]]]", kube.Field(applied, "spec"))
}

func TestAPlanReadsEachObjectOnce(t *testing.T) {
	s := newShop(t)
	var refs []ref
	for i := range 60 {
		refs = append(refs, refTo("HelmChart", fmt.Sprint("chart-", i)), refTo("GitRepository", "shared"))
	}
	s.create(doc("GitRepository", "shared"), doc("HelmChart", "chart-0"), doc("HelmChart", "chart-59"))
	var requests atomic.Int64
	counted := s.Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/shared") || strings.Contains(r.URL.Path, "/helmcharts") {
			requests.Add(1)
		}
		forward.ServeHTTP(w, r)
	})
	all, err := kube.NewReader(s.open(counted).client).GetAll(t.Context(), refs...)
	must(t, err)
	equal(t, "[HelmChart shop/chart-0 HelmChart shop/chart-59]", subset.Where(refs, func(r ref) bool { return r.Kind == "HelmChart" && all[r] != nil }))
	equal(t, 1+20+1, requests.Load())
}

// Up to Kubernetes 1.21, a webhook need not declare its side effects.
func TestAWebhookThatTakesNoDryRunBlocksNoPlan(t *testing.T) {
	s := newShop(t)
	old := s.refusing("/helmreleases/", http.StatusBadRequest, `admission webhook "policy.example" does not support dry run`)
	p, rel := newPlan(t)
	p.facts.Server.APIs = []string{rel.want.GetAPIVersion()}
	_, err := newPlanner(s.open(old.Config()), p).dryRun(t.Context(), rel, rel.want)
	must(t, err)
	rulestest.Raises("dry-run-not-possible").Saying("HelmRelease shop/web").Check(t, p.result.Findings)
	must(t, p.blocked())
}

// Whatever applies the merge with kubectl may start before `run --merged`, or without it.
func TestARunEndsWithItsNullsProtected(t *testing.T) {
	s := newShop(t)
	p, rel := newPlan(t, "spec: {values: {probe: {httpGet: null}}}")
	must(t, s.client.Apply(t.Context(), rel.want))
	session := s.open(s.Config)
	session.journal.Releases = []*journal.Entry{rel.Entry}
	must(t, (&run{session, p}).finish(t.Context()))
	equal(t, true, strings.Contains(s.at("HelmRelease", "web", "metadata", "annotations", corev1.LastAppliedConfigAnnotation), "null"))
}
