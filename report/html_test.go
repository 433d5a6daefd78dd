package report

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestEachReleaseGetsItsOwnChanges(t *testing.T) {
	r := &Report{
		Changes: []Change{
			{File: "f", Diff: "@@ -2,2 +2,2 @@\n a\n-b\n+c\n@@ -20,1 +20,1 @@\n-d\n+e\n@@ -40,1 +40,2 @@\n f\n+g\n"},
			{File: "sources", Diff: "@@ -0,0 +1 @@\n+h\n"},
		},
		Releases: []Release{
			{Documents: []Span{{"f", 1, 9}}},
			{Documents: []Span{{"f", 10, 30}, {"f", 20, 20}}, ChangedFiles: []string{"f", "left out", "sources"}},
			{Documents: []Span{{"g", 1, 30}}},
		},
	}
	got := each(r.pageData(r.agenda()).Releases, func(p pageRelease) string { return fmt.Sprint(p.Changes) })
	if diff := cmp.Diff([]string{"[{0 [0]}]", "[{0 [1 2]} {1 []}]", "[]"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAddedDocumentHidesNoChangeOfItsNeighbours(t *testing.T) {
	r := &Report{
		Changes:  []Change{{File: "f", Diff: "@@ -1 +1 @@\n-a\n+A\n@@ -2,0 +3 @@\n+new\n@@ -3 +4 @@\n-b\n+B\n"}},
		Releases: []Release{{Documents: []Span{{"f", 1, 1}}}, {Documents: []Span{{"f", 2, 3}}}},
	}
	_, got := r.pageChanges()
	if diff := cmp.Diff([][]pageChange{{{Hunks: []int{0}}}, {{Hunks: []int{2}}}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestReleasesOfOneNameGetTheirOwnAddresses(t *testing.T) {
	r := &Report{}
	for _, overlay := range []string{"prod", "test", "", ""} {
		r.Releases = append(r.Releases, Release{Namespace: "shop", Name: "web", File: "web.yaml", Overlay: overlay})
	}
	got := each(r.pageReleases(), func(p pageRelease) string { return p.ID })
	if diff := cmp.Diff([]string{"shop/web@prod", "shop/web@test", "shop/web@web.yaml", "shop/web@web.yaml~2"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestFindingOfNoReleaseGetsTheClustersOfItsFile(t *testing.T) {
	r := &Report{
		Clusters: []Cluster{{Name: "prod", Paths: []string{"prod", "common"}}, {Name: "prod-eu", Paths: []string{"prod-eu", "common"}}},
		Changes:  []Change{{File: "base/a.yaml", Clusters: []string{"prod"}}},
	}
	got := each([]string{"prod-eu/a.yaml", "common/a.yaml", "base/a.yaml", "base/b.yaml", ""}, r.appliers())
	if diff := cmp.Diff([][]string{{"prod-eu"}, {"prod", "prod-eu"}, {"prod"}, nil, nil}, got); diff != "" {
		t.Error(diff)
	}
}

func TestHunksAreCutBetweenDocuments(t *testing.T) {
	for name, c := range map[string]struct {
		diff  string
		hunks []string
		lines [][2]int
	}{
		"the separator is replaced": {
			"@@ -1,5 +1,7 @@\n a\n-b\n----\n-c\n+B\n+---\n+chart\n+---\n+C\n d\n",
			[]string{"@@ line 1\n a\n-b\n+B\n+---\n+chart", "@@ line 3\n----\n-c\n+---\n+C\n d"}, [][2]int{{1, 2}, {4, 5}},
		},
		"the separator is kept for a new document": {
			"@@ -7,3 +7,5 @@\n a\n ---\n-c\n+chart\n+---\n+C\n",
			[]string{"@@ line 7\n a\n ---\n+chart", "@@ line 9\n+---\n-c\n+C"}, [][2]int{{7, 7}, {9, 9}},
		},
		"the neighbours are only context": {
			"@@ -1,5 +1,5 @@\n a\n ---\n-b\n+B\n ---\n c\n", []string{"@@ line 2\n ---\n-b\n+B"}, [][2]int{{3, 3}},
		},
		"the file is new": {"@@ -0,0 +1,3 @@\n+a\n+---\n+b\n", []string{"+a\n+---\n+b"}, [][2]int{{0, 0}}},
	} {
		got := splitHunks(Change{Diff: c.diff})
		if diff := cmp.Diff(c.hunks, got.Hunks) + cmp.Diff(c.lines, got.lines); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
