package cutover

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/render"
	"fluxmigrate/internal/tree"
)

// chartPlan checks the chart of shop/web, for which every consent is given. The checkout has these files.
func (s *shop) chartPlan(source *object, chart string, files map[string]string) (*plan, *plannedRelease) {
	s.t.Helper()
	p, rel := newPlan(s.t)
	p.Allow, p.AllowUnpreviewed, p.facts = []string{"shop/web"}, true, &cluster.Facts{}
	p.facts.Server.APIs = []string{"v1", source.GetAPIVersion()}
	contents := map[string][]byte{"cluster/all.yaml": nil}
	for name, text := range files {
		contents[name] = []byte(text)
	}
	var err error
	p.checkout, err = p.view(tree.InMemory(contents, nil))
	must(s.t, err)
	if source.GetName() == "served" {
		p.checkout.repo.Config.ChartCache = s.t.TempDir()
	}
	rel.source, rel.chart = source, obj("HelmChart", "web", chart)
	renderer, err := render.NewPreviewer(p.checkout.repo)
	must(s.t, err)
	planner := &planner{session: s.open(s.Config), plan: p, reader: kube.NewReader(s.client), accepted: map[ref]bool{}}
	must(s.t, planner.checkChart(s.t.Context(), rel, renderer.Check(p.chartOf(rel))))
	return p, rel
}

func rulesOf(p *plan) (ids []string) {
	for _, f := range p.result.Findings {
		ids = append(ids, f.Rule)
	}
	return ids
}

func TestAChartThatIsGoneBlocksThePlan(t *testing.T) {
	s := newShop(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "entries: {web: [{version: 2.0.0, urls: [web.tgz]}]}")
	}))
	t.Cleanup(server.Close)
	for source, want := range map[*object]string{ // Only the one called served is asked.
		obj("HelmRepository", "served", "spec: {url: '"+server.URL+"'}"):                          "[chart-gone] true",
		obj("HelmRepository", "closed", "spec: {url: 'https://shop.azurecr.io/helm/v1/repo'}"):    "[chart-gone] true",
		obj("HelmRepository", "moved", "spec: {url: 'https://weaveworks.github.io/kured'}"):       "[chart-gone] true",
		obj("HelmRepository", "pruned", "spec: {url: 'https://charts.bitnami.com/bitnami'}"):      "[retired-repository] false",
		obj("HelmRepository", "unknown", "spec: {url: 'https://charts.example.org/not-checked'}"): "[] false",
	} {
		p, rel := s.chartPlan(source, "spec: {chart: web, version: 1.0.0}", nil)
		equal(t, want, fmt.Sprint(rulesOf(p), " ", rel.blocked))
	}
}

func TestThePlanCoversADependencysSource(t *testing.T) {
	s := newShop(t)
	s.InstallCRD(t, fluxapi.SourceGroup, "v1", fluxapi.HelmRepository)
	git := obj("GitRepository", "config", "spec: {url: 'https://git.example.org/config', ref: {branch: main}}")
	files := func(repository string) map[string]string {
		return map[string]string{
			"web/Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0, " +
				"dependencies: [{name: a, version: 1.0.0, repository: '" + repository + "'}]}",
			"cluster/all.yaml": doc("HelmRepository", "parts", "spec: {url: 'https://parts.example.org', secretRef: {name: login}}"),
		}
	}
	p, _ := s.chartPlan(git, "spec: {chart: web}", files("https://parts.example.org/"))
	equal(t, "[reference-missing]", rulesOf(p))

	s.create(doc("Secret", "login"))
	p, rel := s.chartPlan(git, "spec: {chart: web}", files("https://parts.example.org/"))
	equal(t, "[] [HelmRepository shop/parts]", fmt.Sprint(rulesOf(p), kube.RefsOf(rel.needs)))

	p, rel = s.chartPlan(git, "spec: {chart: web}", files("@parts"))
	equal(t, "[chart-not-built] true", fmt.Sprint(rulesOf(p), " ", rel.blocked))
}
