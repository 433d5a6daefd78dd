//go:build peers

package oracle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/repo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/peertest"
)

// The folders of a fleet's repository: the manifests that the cluster applies, and a folder for each case.
const (
	clusterDir = "cluster"
	appsDir    = "apps"
)

func (f *fleet) chartsURL(c *testCase) string { return f.url + "/charts/" + c.name }

func (f *fleet) gitURL(repository string) string { return f.url + "/git/" + repository + ".git" }

func (f *fleet) fillIn(c *testCase, text []byte) []byte {
	return []byte(strings.NewReplacer("@NAME@", c.name, "@CHARTS@", f.chartsURL(c)).Replace(string(text)))
}

// push commits all of a checkout to a repository of the web server.
func (f *fleet) push(checkout, repository string) {
	peertest.Git(f.t, f.dir, "init", "--bare", "-b", "master", repository+".git")
	peertest.Git(f.t, checkout, "init", "-b", "master")
	peertest.Git(f.t, checkout, "add", "--all", "--force")
	peertest.Git(f.t, checkout, "commit", "-m", "Change the releases")
	peertest.Git(f.t, checkout, "push", filepath.Join(f.dir, repository+".git"), "master")
}

// addCase writes a case into the checkout, and publishes its charts.
func (f *fleet) addCase(c *testCase) {
	var files []txtar.File
	for _, file := range c.archive.Files {
		files = append(files, txtar.File{Name: file.Name, Data: f.fillIn(c, file.Data)})
	}
	objects := []*unstructured.Unstructured{f.legacyRelease(c)}
	index, submodules := repo.NewIndexFile(), map[string]string{}
	for _, file := range f.packArchives(files) {
		name, target, isLink := strings.Cut(file.Name, " -> ")
		name = filepath.Join(f.before, appsDir, c.name, name)
		submodule, below, inSubmodule := strings.Cut(file.Name, ".git/")
		switch {
		case file.Name == "objects.yaml":
			objects = append(objects, f.parse(file.Data)...)
		case path.Dir(file.Name) == "published":
			f.publish(c, file, index)
		case inSubmodule:
			if submodules[submodule] == "" {
				submodules[submodule] = f.t.TempDir()
			}
			write(f.t, filepath.Join(submodules[submodule], below), file.Data)
		case isLink:
			must(f.t, os.MkdirAll(filepath.Dir(name), 0o700))
			must(f.t, os.Symlink(target, name))
		default:
			write(f.t, name, file.Data)
		}
	}
	for dir, checkout := range submodules {
		repository := c.name + "-" + path.Base(dir)
		f.push(checkout, repository)
		peertest.Git(f.t, f.before, "submodule", "add", f.gitURL(repository), path.Join(appsDir, c.name, dir))
	}
	if len(index.Entries) > 0 {
		index.SortEntries()
		must(f.t, index.WriteFile(filepath.Join(f.dir, "charts", c.name, "index.yaml"), 0o600))
		f.repositories.Add(&repo.Entry{Name: c.name, URL: f.chartsURL(c)})
	}
	for _, o := range objects {
		o.SetNamespace(f.namespace)
	}
	f.save(filepath.Join(f.before, clusterDir, c.name+".yaml"), objects)
}

func (f *fleet) legacyRelease(c *testCase) *unstructured.Unstructured {
	chart := map[string]any{"git": f.gitURL(f.namespace), "ref": "master", "path": path.Join(appsDir, c.name, "chart")}
	if name, _, _ := unstructured.NestedString(c.Spec, "chart", "name"); name != "" {
		chart = map[string]any{"repository": f.chartsURL(c)}
	}
	// Validation would have Helm read the server's whole OpenAPI document for each release.
	spec := map[string]any{"releaseName": c.name, "helmVersion": c.helm, "chart": chart, "disableOpenAPIValidation": true}
	f.merge(c, spec, c.Spec)
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": legacyKind.GroupVersion().String(), "kind": legacyKind.Kind,
		"metadata": map[string]any{"name": c.name}, "spec": spec,
	}}
}

// merge lays fields of a case's header over a spec.
func (f *fleet) merge(c *testCase, spec, fields map[string]any) {
	raw, err := yaml.Marshal(fields)
	must(f.t, err)
	var filled map[string]any
	must(f.t, yaml.Unmarshal(f.fillIn(c, raw), &filled))
	mergeInto(spec, filled)
}

func mergeInto(into, fields map[string]any) {
	for key, value := range fields {
		oldMap, wasMap := into[key].(map[string]any)
		newMap, isMap := value.(map[string]any)
		oldList, wasList := into[key].([]any)
		newList, isList := value.([]any)
		switch {
		case wasMap && isMap:
			mergeInto(oldMap, newMap)
		case wasList && isList:
			into[key] = append(oldList, newList...)
		default:
			into[key] = value
		}
	}
}

func (f *fleet) publish(c *testCase, archive txtar.File, index *repo.IndexFile) {
	chart, err := loader.LoadArchive(bytes.NewReader(archive.Data))
	must(f.t, err)
	name := path.Base(archive.Name)
	write(f.t, filepath.Join(f.dir, "charts", c.name, name), archive.Data)
	must(f.t, index.MustAdd(chart.Metadata, name, f.chartsURL(c), fmt.Sprintf("%x", sha256.Sum256(archive.Data))))
}

// packArchives replaces each folder NAME.tgz by an archive of its files as they are. No Helm has a say in it.
func (f *fleet) packArchives(files []txtar.File) (packed []txtar.File) {
	var names []string
	members := map[string][]txtar.File{}
	for _, file := range files {
		name, below, inArchive := strings.Cut(file.Name, ".tgz/")
		if !inArchive {
			packed = append(packed, file)
			continue
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
		members[name] = append(members[name], txtar.File{Name: below, Data: file.Data})
	}
	for _, name := range names {
		var raw bytes.Buffer
		zipped := gzip.NewWriter(&raw)
		archive := tar.NewWriter(zipped)
		for _, file := range f.packArchives(members[name]) {
			must(f.t, archive.WriteHeader(&tar.Header{Name: "chart/" + file.Name, Mode: 0o644, Size: int64(len(file.Data))}))
			_, err := archive.Write(file.Data)
			must(f.t, err)
		}
		must(f.t, archive.Close())
		must(f.t, zipped.Close())
		packed = append(packed, txtar.File{Name: name + ".tgz", Data: raw.Bytes()})
	}
	return packed
}

func (f *fleet) parse(documents []byte) (objects []*unstructured.Unstructured) {
	for document := range strings.SplitSeq("\n"+string(documents), "\n---\n") {
		o := &unstructured.Unstructured{}
		must(f.t, yaml.Unmarshal([]byte(document+"\n"), &o.Object))
		if o.Object != nil {
			objects = append(objects, o)
		}
	}
	return objects
}

// load returns the objects of the files that match a pattern.
func (f *fleet) load(pattern ...string) (objects []*unstructured.Unstructured) {
	files, err := filepath.Glob(filepath.Join(pattern...))
	must(f.t, err)
	for _, file := range files {
		raw, err := os.ReadFile(file)
		must(f.t, err)
		objects = append(objects, f.parse(raw)...)
	}
	return objects
}

func (f *fleet) save(file string, objects []*unstructured.Unstructured) {
	var text []byte
	for _, o := range objects {
		document, err := yaml.Marshal(o.Object)
		must(f.t, err)
		text = slices.Concat(text, []byte("---\n"), document)
	}
	write(f.t, file, text)
}
