package releases

import (
	"slices"
	"strings"
	"testing"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/inventory/inventorytest"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/render"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/verify"
)

// files is a repository in memory.
type files map[string]string

func (f files) tree() *tree.Tree { return inventorytest.Tree(f) }

func open(t *testing.T, snapshot *tree.Tree, c config.Config) *inventory.Repository {
	t.Helper()
	repo, err := inventory.New(snapshot, c, []string{"."})
	if err != nil {
		t.Fatal(err)
	}
	return repo
}

// planOf runs the stage for the newest Flux, with no charts at hand.
func planOf(t *testing.T, repo *inventory.Repository) Result {
	t.Helper()
	library, err := render.FetchCharts(repo, nil)
	if err != nil {
		t.Fatal(err)
	}
	return Plan(repo, fluxapi.Newest(), render.NewRenderer(repo, library))
}

func parseNode(t *testing.T, text string) *manifest.Node {
	t.Helper()
	f := manifest.Parse("", []byte(text))
	if f.Err != nil {
		t.Fatal(f.Err)
	}
	return manifest.Expand(f.Docs[0])
}

// legacyRelease returns the document of a release in the namespace shop.
func legacyRelease(name, spec string) string {
	return "apiVersion: helm.fluxcd.io/v1\nkind: HelmRelease\nmetadata: {name: " + name + ", namespace: shop}\nspec: {" + spec + "}\n"
}

// releaseWith returns a release that has been read and not checked, with the options for the newest Flux.
func releaseWith(t *testing.T, spec string) (*options, *release) {
	t.Helper()
	repo := open(t, files{"r.yaml": legacyRelease("cart", spec)}.tree(), config.Config{HelmVersion: "v3"})
	r := findReleases(repo).all[0]
	r.read(repo)
	return &options{repo: repo, target: fluxapi.Newest(), preserve: true, sourceNamespace: "flux-system"}, r
}

// Charts are downloaded for what Selected returns, so it must agree with Plan on which releases form a group.
func TestSelectedAgreesWithPlan(t *testing.T) {
	overlays := func(prod string) files {
		return files{
			"base/kustomization.yaml": "resources: [r.yaml]\n",
			"base/r.yaml":             legacyRelease("cart", packaged) + "---\n" + legacyRelease("till", packaged),
			"dev/kustomization.yaml":  "resources: [../base]\nnamespace: dev\n",
			"prod/kustomization.yaml": "resources: [../base]\n" + prod,
		}
	}
	for name, tc := range map[string]struct {
		files files
		want  []string
	}{
		"a shared definition": {overlays(""), []string{"dev/cart", "shop/cart"}},
		"a patch with a selector": {
			overlays("patches:\n- target: {kind: HelmRelease}\n  patch: '[{op: add, path: /spec/timeout, value: 60}]'\n"),
			[]string{"dev/cart", "shop/cart"},
		},
		"one replacement that reads two definitions": {
			files{
				"tag/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nreplacements:\n" +
					"- source: {kind: HelmRelease, fieldPath: spec.chart.version}\n" +
					"  targets: [{select: {kind: HelmRelease}, fieldPaths: [spec.values.tag], options: {create: true}}]\n",
				"dev/kustomization.yaml":  "resources: [r.yaml]\ncomponents: [../tag]\nnamespace: dev\n",
				"dev/r.yaml":              legacyRelease("cart", packaged),
				"prod/kustomization.yaml": "resources: [r.yaml]\ncomponents: [../tag]\n",
				"prod/r.yaml":             legacyRelease("till", packaged),
			},
			[]string{"dev/cart", "shop/till"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			repo := open(t, tc.files.tree(), config.Config{Select: []string{"dev/cart"}})
			planned := planOf(t, repo).Selected
			var got []string
			for _, o := range Selected(repo) {
				got = append(got, o.Key())
				if !planned[o] {
					t.Errorf("Plan does not select %s", o.Key())
				}
			}
			if !slices.Equal(got, tc.want) || len(planned) != len(got) {
				t.Errorf("got %v, and Plan selects %d; want %v", got, len(planned), tc.want)
			}
		})
	}
}

func TestBlameTakesTheFewestReleases(t *testing.T) {
	repo := open(t, files{
		"a/kustomization.yaml": "resources: [one.yaml, two.yaml]\n",
		"a/one.yaml":           legacyRelease("one", packaged),
		"a/two.yaml":           legacyRelease("two", packaged),
		"plain.yaml":           legacyRelease("plain", packaged),
	}.tree(), config.Config{})
	x := findReleases(repo)
	c := &conversion{index: x, releases: x.all, editor: edit.New(repo.Tree)}
	for _, r := range x.all {
		r.group = &releaseGroup{selected: true}
		c.editor.Draft(r.Origin.File, r.Object)
	}
	for name, tc := range map[string]struct {
		suspects   func(verify.Difference) []*release
		difference verify.Difference
		want       []string
	}{
		"its release":           {c.sameRelease, verify.Difference{Release: x.all[0].Object}, []string{"plain"}},
		"no release":            {c.sameRelease, verify.Difference{File: "a/one.yaml"}, nil},
		"its file":              {c.sameFile, verify.Difference{File: "a/one.yaml"}, []string{"one"}},
		"a file with no edit":   {c.sameFile, verify.Difference{File: "a/kustomization.yaml"}, nil},
		"its overlay":           {c.sameOverlay, verify.Difference{Overlay: repo.Overlays[0]}, []string{"one", "two"}},
		"outside every overlay": {c.sameOverlay, verify.Difference{File: "plain.yaml"}, nil},
	} {
		var got []string
		for _, r := range tc.suspects(tc.difference) {
			got = append(got, r.ID.Name)
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func TestAMigratedReleaseHasTheHelmNameThatFluxGivesIt(t *testing.T) {
	name := strings.Repeat("a", 55)
	text := "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: " + name + ", namespace: shop}\nspec: {}\n"
	rows := planOf(t, open(t, files{"r.yaml": text}.tree(), config.Config{})).Releases
	// Flux keeps 40 characters of a name past Helm's limit, and adds a hash.
	if len(rows) != 1 || len(rows[0].HelmName) != maxHelmName || !strings.HasPrefix(rows[0].HelmName, name[:40]+"-") {
		t.Errorf("got %+v", rows)
	}
}
