package releases

import (
	"strings"
	"testing"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules/rulestest"
)

func chartAt(address string) string {
	return "chart: {repository: '" + address + "', name: cart, version: 1.0.0}"
}

// Each kind must find again the source that it writes, or a second run would write another.
func TestEachKindOfSource(t *testing.T) {
	tested := map[sourceKind]bool{}
	for _, tc := range []struct {
		chart      string
		kind       sourceKind
		name, spec string
	}{
		{chartAt("https://acme.io/stable/"), helmRepository{}, "acme-stable", "{interval: 3m, url: 'https://acme.io/stable'}"},
		{chartAt("http://10.0.0.10/charts"), helmRepository{}, "10-0-0-10", "{interval: 3m, url: 'http://10.0.0.10/charts'}"},
		{
			chartAt("https://kubernetes-charts-incubator.storage.googleapis.com"), helmRepository{}, "helm-incubator",
			"{interval: 3m, url: 'https://charts.helm.sh/incubator'}",
		},
		{chartAt("oci://r.acme.io/shop"), ociRegistry{}, "r-acme-shop", "{interval: 3m, type: oci, url: 'oci://r.acme.io/shop'}"},
		{
			"chart: {git: 'git@git.acme.io:shop/charts.git', ref: v1.2.3, path: cart}", gitRepository{}, "shop-charts-v1-2-3",
			"{interval: 5m, url: 'ssh://git@git.acme.io/shop/charts.git', ref: {tag: v1.2.3}, secretRef: {name: flux-git-deploy}}",
		},
		{
			"chart: {git: 'https://git.acme.io/cart', path: chart, repository: 'https://charts.acme.io'}", gitRepository{}, "cart-master",
			"{interval: 5m, url: 'https://git.acme.io/cart', ref: {branch: master}}",
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			opt, r := releaseWith(t, tc.chart)
			checkChart(opt, r)
			if r.source.kind != tc.kind || r.blocked() {
				t.Fatalf("its kind is %T, want %T; findings: %v", r.source.kind, tc.kind, r.findings)
			}
			tested[tc.kind] = true
			s := nameSources(opt, []*release{r}).wanted[r.source]
			spec := tc.kind.spec(s)
			if s.name != tc.name || !manifest.Equal(spec, parseNode(t, tc.spec)) {
				t.Errorf("got %s with\n%s", s.name, manifest.Encode(spec))
			}
			written := edit.Object(opt.target, tc.kind.objectKind(), "flux-system", s.name, spec)
			key := existingKey(&inventory.Object{ID: manifest.IDOf(written), Origin: manifest.Object{Node: written}})
			if key != s.location() {
				t.Errorf("it is read back as %#v", key)
			}
		})
	}
	if len(tested) != len(sourceKinds) {
		t.Errorf("%d of %d kinds have a case", len(tested), len(sourceKinds))
	}
}

func TestAnUnknownKindOfSourceBlocks(t *testing.T) {
	for chart, want := range map[string]rulestest.Want{
		chartAt("s3://bucket/charts"):               rulestest.Raises("unsupported-url"),
		chartAt("@stable"):                          rulestest.Raises("unsupported-url"),
		chartAt("https://${HOST}/charts"):           rulestest.Raises("unresolved-variable"),
		"chart: {name: cart, version: 1.0.0}":       rulestest.Raises("missing-chart").Saying("neither"),
		"chart: {repository: 'gs://a', name: cart}": rulestest.Raises("missing-chart").Saying("both"),
	} {
		t.Run(chart, func(t *testing.T) {
			opt, r := releaseWith(t, chart)
			checkChart(opt, r)
			want.Check(t, r.findings)
			if r.source.kind != nil {
				t.Errorf("it has a source of kind %T", r.source.kind)
			}
		})
	}
}

func TestSourcesThatCouldShareANameBothAvoidIt(t *testing.T) {
	opt, first := releaseWith(t, chartAt("https://charts.acme.io"))
	_, second := releaseWith(t, chartAt("https://helm.acme.com"))
	checkChart(opt, first)
	checkChart(opt, second)
	for _, order := range [][]*release{{first, second}, {second, first}} {
		wanted := nameSources(opt, order).wanted
		if a, b := wanted[first.source].name, wanted[second.source].name; a != "charts-acme-io" || b != "helm-acme-com" {
			t.Errorf("they are called %s and %s", a, b)
		}
	}
}

func TestGitURL(t *testing.T) {
	for address, want := range map[string]string{
		"git@git.acme.io:shop/cart.git":       "ssh://git@git.acme.io/shop/cart.git",
		"git.acme.io:/srv/cart":               "ssh://git.acme.io/srv/cart",
		"git+ssh://git@git.acme.io:2222/cart": "ssh://git@git.acme.io:2222/cart",
		"https://git.acme.io/cart/":           "https://git.acme.io/cart",
		"git@git.acme.io:2222/cart":           "",
		"git://git.acme.io/cart":              "",
		"/srv/cart":                           "",
	} {
		if got, problem := GitURL(address); got != want || (problem == "") != (want != "") {
			t.Errorf("GitURL(%q) = %q, %q; want %q", address, got, problem, want)
		}
	}
}

func TestGitRef(t *testing.T) {
	for _, tc := range []struct{ ref, kind, value string }{
		{"main", "branch", "main"},
		{"1.2", "branch", "1.2"},
		{"release/1.2.3", "branch", "release/1.2.3"},
		{"refs/heads/v1.2.3", "branch", "v1.2.3"},
		{"cart-1.2.3-rc.1", "tag", "cart-1.2.3-rc.1"},
		{"tags/stable", "tag", "stable"},
		{"refs/pull/7/head", "name", "refs/pull/7/head"},
		{strings.Repeat("AB", 20), "commit", strings.Repeat("ab", 20)},
		{"abc1234", "", ""},
		{"HEAD", "", ""},
		{"main~1", "", ""},
	} {
		if kind, value := gitRef(tc.ref); kind != tc.kind || value != tc.value {
			t.Errorf("gitRef(%q) = %q, %q; want %q, %q", tc.ref, kind, value, tc.kind, tc.value)
		}
	}
}
