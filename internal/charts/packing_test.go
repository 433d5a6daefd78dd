package charts

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/tree"
)

var (
	operator = packing.Packer{Refresh: packing.Update}
	flux     = packing.Packer{Target: fluxapi.Newest()}
)

func fluxWith(spec map[string]any) packing.Packer {
	return packing.SourceController(fluxapi.Newest(), spec)
}

// onDisk writes files to a new folder. A text that starts with "-> " makes a link.
func onDisk(t *testing.T, contents files) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range contents {
		name = filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(name), 0o700)
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			err = errors.Join(err, os.Symlink(target, name))
		} else {
			err = errors.Join(err, os.WriteFile(name, []byte(text), 0o600))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// pack returns the chart in the folder site, or else a description of the error.
func pack(t *testing.T, l *Library, contents files, packer packing.Packer) (*Chart, string) {
	t.Helper()
	all := files{"site/Chart.yaml": "{name: site, version: 1.0.0}"}
	maps.Copy(all, contents)
	snapshot, err := tree.Load(onDisk(t, all))
	if err != nil {
		t.Fatal(err)
	}
	in := NewCheckout(snapshot, ".", func(string) bool { return true })
	c, err := l.Find(in, Ref{Kind: fluxapi.GitRepository, Name: "site", Packer: packer})
	if _, ok := errors.AsType[*packing.Failure](err); ok {
		return nil, "not built: " + err.Error()
	}
	if err != nil {
		return nil, "error: " + err.Error()
	}
	return c, ""
}

func missing(c *Chart) (words []string) {
	for _, name := range c.Missing {
		words = append(words, "(lacks "+name+")")
	}
	return words
}

func TestFilesOfEachPacker(t *testing.T) {
	submodule := files{"site/sub/.git": "gitdir: x", "site/sub/a": "", ".gitmodules": "[submodule \"sub\"]\npath = site/sub\nurl = x\n"}
	for name, c := range map[string]struct {
		files
		spec map[string]any
		// was and is are the files beside Chart.yaml.
		was, is string
	}{
		"link to a file":         {files{"site/a": "-> ../b", "b": ""}, nil, "a", ""},
		"link within the chart":  {files{"site/a": "-> b", "site/b": ""}, nil, "a b", "b"},
		"link to a folder":       {files{"site/d": "-> ../e", "e/a": "", "e/f/b": ""}, nil, "d/a d/f/b", ""},
		"link out of the tree":   {files{"site/a": "-> ../../a"}, nil, "(lacks what the link site/a leads to)", ""},
		"link in a circle":       {files{"site/a": "-> ."}, nil, "(lacks what the link site/a leads to)", ""},
		"linked .helmignore":     {files{"site/.helmignore": "-> ../i", "i": "a\n.helmignore", "site/a": ""}, nil, "", "a"},
		".helmignore":            {files{"site/.helmignore": "d/\n.helmignore", "site/d/a": "", "site/b": ""}, nil, "b", "b"},
		"default patterns":       {files{"site/a.png": "", "site/.github/b": "", "site/c.tgz": ""}, nil, ".github/b a.png c.tgz", "c.tgz"},
		"a rule in any folder":   {files{"site/a.png": "", "other/.sourceignore": "x"}, nil, "a.png", "a.png"},
		"only a comment":         {files{"site/a.png": "", ".sourceignore": "# x"}, nil, "a.png", ""},
		"Git's own files":        {files{"site/.gitignore": "", ".sourceignore": "x"}, nil, ".gitignore", ""},
		"a rule of its folder":   {files{"site/d/.sourceignore": "/a\n.s*", "site/d/a": "", "site/a": ""}, nil, "a d/.sourceignore d/a", "a"},
		"the deeper rule wins":   {files{".sourceignore": "a", "site/.a/.sourceignore": "!a\n.s*", "site/.a/a": ""}, nil, ".a/.sourceignore .a/a", ".a/a"},
		"spec.ignore":            {files{"site/a": "", "site/b.zip": ""}, map[string]any{"ignore": "/site/a"}, "a b.zip", "b.zip"},
		"spec.ignore comes last": {files{"site/a": "", ".sourceignore": "/*"}, map[string]any{"ignore": "!/site"}, "a", "a"},
		"ignored chart": {
			files{".sourceignore": "site/"}, nil, "",
			"not built: it needs the chart site, and the artifact lacks site/Chart.yaml (ignored by .sourceignore or spec.ignore)",
		},
		"sparse checkout": {
			nil, map[string]any{"sparseCheckout": []any{"other"}}, "",
			"not built: it needs the chart site, and the artifact lacks site/Chart.yaml (not in sparseCheckout)",
		},
		"included repository": {
			nil, map[string]any{"include": []any{map[string]any{"toPath": "site/charts/db"}}}, "", "(lacks what spec.include puts in site/charts/db)",
		},
		"submodule":          {submodule, nil, "", ""},
		"recursed submodule": {submodule, map[string]any{"recurseSubmodules": true}, "", "sub/a"},
		"submodule that is not checked out": {
			files{".gitmodules": submodule[".gitmodules"]}, map[string]any{"recurseSubmodules": true}, "", "(lacks submodule site/sub)",
		},
		"large file": {
			files{"site/a": strings.Repeat("0", 5<<20+1)}, nil, "a", "not built: site/a is larger than source-controller's limit of 5 MiB",
		},
	} {
		for packer, want := range map[packing.Packer]string{operator: c.was, fluxWith(c.spec): c.is} {
			found, got := pack(t, &Library{}, c.files, packer)
			if found != nil {
				var names []string
				for _, f := range found.Files {
					names = append(names, f.Name)
				}
				got = strings.Join(append(names, missing(found)...), " ")
			}
			if got != want {
				t.Errorf("%s, Flux v2 %t: got %q, want %q", name, packer.IsFlux(), got, want)
			}
		}
	}
}

func archiveOf(t *testing.T, name, version string) string {
	t.Helper()
	file, err := chartutil.Save(&chart.Chart{Metadata: &chart.Metadata{APIVersion: "v2", Name: name, Version: version}}, t.TempDir())
	raw, readErr := os.ReadFile(file)
	if err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	return string(raw)
}

func subcharts(c *chart.Chart) (names []string) {
	for _, sub := range c.Dependencies() {
		names = append(names, sub.Name()+"-"+sub.Metadata.Version)
		for _, below := range subcharts(sub) {
			names = append(names, sub.Name()+"/"+below)
		}
	}
	return names
}

func TestSubchartsOfEachPacker(t *testing.T) {
	published := files{}
	for _, version := range []string{"1.0.0", "1.1.0", "2.0.0", "3.0.0", "3.01.0", "4.0.0", "4.1"} {
		published["db-"+version+".tgz"] = archiveOf(t, "db", version)
	}
	library := open(t, onDisk(t, published), "")
	const remote, local = "repository: 'https://charts.example.org'", "{name: lib, version: '*', repository: 'file://../lib'}"
	db := func(version string) string { return fmt.Sprintf("{name: db, version: %q, %s}", version, remote) }
	vendored := func(name, version string) files {
		return files{"site/charts/" + name + "-" + version + ".tgz": archiveOf(t, name, version)}
	}
	pruning := packing.Packer{Refresh: packing.Update, PrunesArchives: true}
	for name, c := range map[string]struct {
		dependencies, lock string
		files              files
		// want holds the subcharts that some packers give it.
		want map[packing.Packer]string
	}{
		"range": {db("^1"), "", nil, map[packing.Packer]string{operator: "db-1.1.0", flux: "db-1.1.0", {}: ""}},
		"locked": {
			db("^1"), db("1.0.0"), nil, map[packing.Packer]string{operator: "db-1.1.0", {Refresh: packing.Build}: "db-1.0.0", flux: "db-1.0.0"},
		},
		"committed": {
			db("2.0.0"), "", vendored("db", "1.0.0"), map[packing.Packer]string{operator: "db-2.0.0", {}: "db-1.0.0", flux: "db-1.0.0"},
		},
		"archive that nothing names": {
			db("1.0.0"), "", vendored("old", "1.0.0"),
			map[packing.Packer]string{operator: "db-1.0.0 old-1.0.0", pruning: "db-1.0.0", flux: "old-1.0.0"},
		},
		"folder that nothing names": {
			db("1.0.0"), "", files{"site/charts/own/Chart.yaml": "{name: own, version: 1.0.0}"},
			map[packing.Packer]string{pruning: "db-1.0.0 own-1.0.0", flux: "own-1.0.0"},
		},
		"folder beside the fetched copy": {
			db("1.0.0"), "", files{"site/charts/db/Chart.yaml": "{name: db, version: 1.0.0}", "site/charts/db/templates/a.yaml": ""},
			map[packing.Packer]string{operator: "db-1.0.0 (lacks knowing which of its two copies of db the operator took)", flux: "db-1.0.0"},
		},
		"not in the lock": {db("1.0.0") + ", " + local, db("1.0.0"), nil, map[packing.Packer]string{operator: "db-1.0.0 lib-1.2.0", flux: "db-1.0.0"}},
		"alias": {
			"{name: db, alias: store, version: 1.0.0, " + remote + "}", "", nil, map[packing.Packer]string{operator: "db-1.0.0", flux: "store-1.0.0"},
		},
		"two versions in a lock": {
			"{name: db, alias: a, version: 1.0.0, " + remote + "}, {name: db, alias: b, version: 2.0.0, " + remote + "}",
			db("1.0.0") + ", " + db("2.0.0"), nil, map[packing.Packer]string{operator: "db-1.0.0 db-2.0.0", flux: "db-2.0.0"},
		},
		"folder whose own dependency nobody fetches": {local, "", nil, map[packing.Packer]string{operator: "lib-1.2.0", flux: "lib-1.2.0"}},
		"folder that has left its locked version": {
			local, strings.Replace(local, "*", "1.0.0", 1), nil,
			map[packing.Packer]string{operator: "lib-1.2.0", flux: `not built: it asks for lib "1.0.0", and file://../lib holds 1.2.0`},
		},
		"folder that is a link": {
			strings.Replace(local, "../lib", "../link", 1), "", files{"link": "-> lib"},
			map[packing.Packer]string{operator: "lib-1.2.0", flux: "not built: it needs the chart link, and the artifact lacks link (a symbolic link)"},
		},
		"folder that is not there": {
			"{name: own, version: 1.0.0}", "", nil, map[packing.Packer]string{flux: "not built: its dependency own is not in site/charts/own"},
		},
		"repository by its alias": {
			"{name: db, version: 1.0.0, repository: '@stable'}", "", nil,
			map[packing.Packer]string{operator: "db-1.0.0", flux: "not built: its dependency db comes from @stable, which is no http, https or oci URL"},
		},
		"not at hand":                {db("9.0.0"), "", nil, map[packing.Packer]string{operator: "(lacks subchart db)", flux: "(lacks subchart db)"}},
		"not at hand, but committed": {db("9.0.0"), "", vendored("db", "9.0.0"), map[packing.Packer]string{operator: "db-9.0.0"}},
		"range that is not at hand, but committed": {
			db("^9"), "", vendored("db", "9.0.0"), map[packing.Packer]string{operator: "db-9.0.0 (lacks the newest subchart db)", flux: "db-9.0.0"},
		},
		"leading zero": {db("^3"), "", nil, map[packing.Packer]string{operator: "db-3.01.0", flux: "db-3.01.0", {Target: fluxapi.Oldest()}: "db-3.0.0"}},
		"two numbers":  {db("^4"), "", nil, map[packing.Packer]string{operator: "db-4.1", flux: "db-4.0.0"}},
	} {
		contents := files{
			"site/Chart.yaml": "{apiVersion: v2, name: site, version: 1.0.0, dependencies: [" + c.dependencies + "]}",
			"lib/Chart.yaml":  "{apiVersion: v2, name: lib, version: 1.2.0, dependencies: [" + db("1.0.0") + "]}",
		}
		if c.lock != "" {
			contents["site/Chart.lock"] = "dependencies: [" + c.lock + "]"
		}
		maps.Copy(contents, c.files)
		for packer, want := range c.want {
			found, got := pack(t, library, contents, packer)
			if found != nil {
				got = strings.Join(slices.Concat(subcharts(found.Chart), missing(found)), " ")
			}
			if got != want {
				t.Errorf("%s, %+v: got %q, want %q", name, packer, got, want)
			}
		}
	}
}

func TestCheckoutInChartsHasItsOwnIgnoreRules(t *testing.T) {
	l := open(t, onDisk(t, files{
		"one/.git": "", "one/.sourceignore": "/charts/site/a", "one/charts/site/Chart.yaml": "{name: site, version: 1.0.0}",
		"one/charts/site/a": "", "one/charts/site/b": "", "two/.sourceignore": "b",
	}), "")
	c, err := l.Find(checkout(nil), Ref{Kind: fluxapi.GitRepository, Name: "charts/site", Packer: flux})
	if err != nil {
		t.Fatal(err)
	}
	if omitted := c.Omitted(); len(omitted) != 1 || omitted[0].Path != "charts/site/a" {
		t.Errorf("it goes without %v", omitted)
	}
}
