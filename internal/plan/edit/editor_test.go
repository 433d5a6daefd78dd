package edit

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/inventory/inventorytest"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/tree"
)

// files is a tree in memory. In a result, a deleted file has the text "deleted".
type files map[string]string

func (f files) open(t *testing.T) (*inventory.Repository, *Editor) {
	t.Helper()
	repo := inventorytest.Read(t, config.Config{}, f)
	return repo, New(repo.Tree)
}

func checkPrinted(t *testing.T, e *Editor, want files) {
	t.Helper()
	changes, problems := e.Print()
	got := files{}
	for _, c := range changes {
		got[c.Path] = "deleted"
		if c.After != nil {
			got[c.Path] = c.After.Text()
		}
	}
	if !maps.Equal(got, want) || problems != nil {
		t.Errorf("got %q with problems %v\nwant %q", got, problems, want)
	}
	if !slices.IsSortedFunc(changes, func(a, b tree.Change) int { return strings.Compare(a.Path, b.Path) }) {
		t.Error("the changes are not in the order of their paths")
	}
}

func TestList(t *testing.T) {
	for before, after := range (files{
		"resources:\n- a.yaml # kept\n":       "resources:\n- a.yaml # kept\n- new.yaml\n",
		"resources: [a.yaml]\n":               "resources: [a.yaml, new.yaml]\n",
		"bases:\n- a.yaml\nnamespace: shop\n": "bases:\n- a.yaml\nresources:\n- new.yaml\nnamespace: shop\n",
	}) {
		repo, e := files{"kustomization.yaml": before, "a.yaml": ""}.open(t)
		e.List(repo.Graph.At("."), "resources", manifest.String("new.yaml"))
		checkPrinted(t, e, files{"kustomization.yaml": after})
	}
}

func TestPrintJoinsEveryKindOfChange(t *testing.T) {
	repo, e := files{"edited.yaml": "a: 1\r\n", "unchanged.yaml": "a: 1\n", "deleted.yaml": "a: 1\n"}.open(t)
	set := func(f *manifest.File) { manifest.Set(e.Draft(f).Node(f.Docs[0]), "a", manifest.Int(2)) }
	edited := repo.Tree.Parse("edited.yaml")
	set(edited)
	e.Draft(repo.Tree.Parse("unchanged.yaml"))
	e.Delete("deleted.yaml")
	set(repo.Tree.Parse("deleted.yaml"))
	e.Add(manifest.Parse("added.yaml", []byte("a: 1\n")))
	copied := manifest.Parse("copied.yaml", []byte("a: 1\n"))
	e.Add(copied)
	set(copied)
	checkPrinted(t, e, files{"edited.yaml": "a: 2\r\n", "deleted.yaml": "deleted", "added.yaml": "a: 1\n", "copied.yaml": "a: 2\n"})
}

func TestCreateTakesAFreeName(t *testing.T) {
	repo, e := files{"new.yaml": "a: 1\n"}.open(t)
	for _, want := range []string{"new-2.yaml", "new-3.yaml"} {
		if got := e.Create("new.yaml", repo.Tree.Parse("new.yaml")).Path; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAnInlinePatchChangesItsKustomization(t *testing.T) {
	const before = "patches:\n- target: {kind: Service}\n  patch: |\n    - op: remove\n      path: /old\n"
	repo, e := files{"kustomization.yaml": before}.open(t)
	body := repo.Graph.At(".").Patches[0].Body
	manifest.Set(e.PatchDraft(body).Node(body.Node).Content[0], "path", manifest.String("/new"))
	checkPrinted(t, e, files{"kustomization.yaml": strings.Replace(before, "/old", "/new", 1)})
}

func TestAProblemLeavesItsFileOut(t *testing.T) {
	repo, e := files{"a.yaml": "apiVersion: v1\nkind: Service\nfirst: &shared 1\n---\nsecond: *shared\n"}.open(t)
	f := repo.Tree.Parse("a.yaml")
	manifest.Take(e.Draft(f, repo.Objects...).Node(f.Docs[0]), "first")
	manifest.Set(e.Draft(f).Node(f.Docs[1]), "third", manifest.Int(3))
	changes, problems := e.Print()
	if len(changes) > 0 || len(problems) != 1 || problems[0].File != f || problems[0].Anchor != "shared" {
		t.Errorf("got changes %v and problems %v", changes, problems)
	}
	if len(repo.Objects) != 1 || !slices.Equal(e.Owners["a.yaml"], repo.Objects) {
		t.Errorf("its owners are %v", e.Owners)
	}
}

func TestListFluxPatchAppliesItLast(t *testing.T) {
	for _, tc := range []struct{ kustomization, generator, key string }{
		{"resources: []\n", "kustomize build .", "transformers"},
		{"resources: []\n", "kubectl kustomize .", "patchesStrategicMerge"},
		{"namePrefix: dev-\n", "kubectl kustomize .", "transformers"},
	} {
		config := "patchUpdated: {generators: [command: " + tc.generator + "]}"
		repo, e := files{"kustomization.yaml": tc.kustomization, "flux-patch.yaml": "", ".flux.yaml": config}.open(t)
		e.ListFluxPatch(repo, repo.Graph.At("."), repo.Tree.Parse("flux-patch.yaml"))
		changes, _ := e.Print()
		after := repo.Later(repo.Tree.With(changes))
		if len(after.Graph.At(".").List(tc.key)) != 1 || !after.Graph.Lists("flux-patch.yaml") {
			t.Errorf("for %s, %q does not list the file under %s", tc.generator, tc.kustomization, tc.key)
		}
	}
}
