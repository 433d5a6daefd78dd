package place

import (
	"slices"
	"strings"
	"testing"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/inventory/inventorytest"
	"fluxmigrate/internal/manifest"
)

type files map[string]string

func user(name string) string {
	return "apiVersion: v1\nkind: Service\nmetadata: {name: " + name + ", namespace: shop}\n"
}

// overlays has a base with one user, which two clusters build with some more text in their kustomizations.
func overlays(dev, prod string) files {
	return files{
		".flux.yaml":              "version: 1\npatchUpdated: {generators: [{command: kustomize build .}], patchFile: p.yaml}\n",
		"base/kustomization.yaml": "resources: [user.yaml]\n",
		"base/user.yaml":          user("user"),
		"dev/kustomization.yaml":  "resources: [../base]\n" + dev,
		"prod/kustomization.yaml": "resources: [../base]\n" + prod,
	}
}

func TestChoose(t *testing.T) {
	cluster := func(paths ...string) config.Cluster {
		return config.Cluster{Name: strings.Join(paths, "+"), Paths: paths}
	}
	devAndProd := []config.Cluster{cluster("dev"), cluster("prod")}
	for name, tc := range map[string]struct {
		files    files
		clusters []config.Cluster
		want     []string
	}{
		"with no known paths, the deepest common folder": {
			files{"apps/a/user.yaml": user("user"), "apps/b/user.yaml": user("user"), "other/x.yaml": user("x")}, nil, []string{"apps"},
		},
		"one folder for each cluster": {
			files{"dev/user.yaml": user("user"), "prod/user.yaml": user("user")}, devAndProd, []string{"dev", "prod"},
		},
		"a shared folder that serves both": {
			files{"dev/user.yaml": user("user"), "prod/user.yaml": user("user"), "all/x.yaml": user("x")},
			[]config.Cluster{cluster("dev", "all"), cluster("prod", "all")}, []string{"all"},
		},
		"no shared folder for a cluster with no user": {
			files{"dev/user.yaml": user("user"), "prod/y.yaml": user("y"), "all/x.yaml": user("x")},
			[]config.Cluster{cluster("dev", "all"), cluster("prod", "all")}, []string{"dev"},
		},
		"the base of both overlays":               {overlays("", ""), devAndProd, []string{"base"}},
		"each overlay, where one of them renames": {overlays("", "namePrefix: prod-\n"), devAndProd, []string{"dev", "prod"}},
	} {
		t.Run(name, func(t *testing.T) {
			folders, demands := demandsIn(t, tc.files, tc.clusters)
			chosen, ok := Choose(folders.Candidates(source, demands), demands, map[Slot]bool{})
			var got []string
			for _, c := range chosen {
				got = append(got, c.Dir)
			}
			if !ok || !slices.Equal(got, tc.want) {
				t.Errorf("got %v, %t; want %v", got, ok, tc.want)
			}
		})
	}
}

var source = manifest.ID{Kind: "HelmRepository", Namespace: "flux-system", Name: "charts"}

// demandsIn takes each object that is written with the name "user" for a user.
func demandsIn(t *testing.T, f files, clusters []config.Cluster) (*Folders, []*Demand) {
	t.Helper()
	repo := inventorytest.Read(t, config.Config{Clusters: clusters}, f)
	isUser := func(o *inventory.Object) bool { return manifest.IDOf(o.Origin.Node).Name == "user" }
	users := slices.DeleteFunc(slices.Clone(repo.Objects), func(o *inventory.Object) bool { return !isUser(o) })
	return Find(repo, isUser), Demands(users, func(o *inventory.Object) (*inventory.Object, []*inventory.Cluster) { return o, o.Clusters })
}

func TestChooseFailsWhereTheNameIsTaken(t *testing.T) {
	folders, demands := demandsIn(t, files{"dev/user.yaml": user("user")}, []config.Cluster{{Name: "dev", Paths: []string{"dev"}}})
	taken := map[Slot]bool{{Cluster: demands[0].Cluster, ID: source}: true}
	if chosen, ok := Choose(folders.Candidates(source, demands), demands, taken); ok {
		t.Errorf("it chose %s", chosen[0].Dir)
	}
}

// The best folder for the first demand shares a cluster with the only one for the second.
func TestChooseTurnsBack(t *testing.T) {
	first, second, shared := &Demand{}, &Demand{}, []Route{{Cluster: &inventory.Cluster{}}}
	serving := func(d *Demand, routes []Route) *Candidate {
		return &Candidate{Folder: &Folder{Routes: routes}, Serves: map[*Demand]manifest.ID{d: source}}
	}
	candidates := []*Candidate{serving(first, shared), serving(first, nil), serving(second, shared)}
	if chosen, ok := Choose(candidates, []*Demand{first, second}, map[Slot]bool{}); !ok || !slices.Equal(chosen, candidates[1:]) {
		t.Errorf("got %v, %t", chosen, ok)
	}
}

func TestEachPartOfTheScoreOutweighsAllLaterOnes(t *testing.T) {
	bestFirst := []score{
		{demands: 2, usersWithin: 1, depth: 2},
		{demands: 2, usersWithin: 1, depth: 1},
		{demands: 2, depth: 9},
		{demands: 1, usersWithin: 9, depth: 9},
		{unneeded: true, demands: 9},
		{otherOverlay: true, demands: 10},
		{renamed: true, demands: 11},
		{ignored: true, renamed: true, demands: 12},
	}
	for i, worse := range bestFirst {
		for _, better := range bestFirst[:i] {
			if better.compare(worse) >= 0 || worse.compare(better) <= 0 {
				t.Errorf("%+v is not better than %+v", better, worse)
			}
		}
	}
}
