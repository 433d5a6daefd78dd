package charts

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/inventory/inventorytest"
)

type files = map[string]string

// packed returns a chart archive whose one template is named for its version.
func packed(t *testing.T, version string, more files) string {
	t.Helper()
	var out bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	archive := tar.NewWriter(zipped)
	for _, group := range []files{{"Chart.yaml": "name: app\nversion: " + version, "templates/v" + version + ".yaml": "{}"}, more} {
		for _, name := range slices.Sorted(maps.Keys(group)) { // Two archives of one chart must have one digest.
			text := group[name]
			err := archive.WriteHeader(&tar.Header{Name: "app/" + name, Mode: 0o644, Size: int64(len(text))})
			if _, writeErr := archive.Write([]byte(text)); errors.Join(err, writeErr) != nil {
				t.Fatal(err, writeErr)
			}
		}
	}
	if err := errors.Join(archive.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// serve runs a Helm repository on loopback that wants a login. digests overrides what its index says.
func serve(t *testing.T, archives, digests files) (url string, requests *atomic.Int64) {
	t.Helper()
	requests = &atomic.Int64{}
	listing := "entries:\n  app:\n"
	for version, raw := range archives {
		digest, ok := digests[version]
		if !ok {
			digest = digestOf([]byte(raw))
		}
		listing += fmt.Sprintf("  - {version: %s, digest: %q, urls: [files/%[1]s]}\n", version, digest)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		version, isArchive := strings.CutPrefix(r.URL.Path, "/charts/files/")
		switch user, _, _ := r.BasicAuth(); {
		case user != "hunter2" && r.URL.RawQuery != "sig=hunter2":
			w.WriteHeader(http.StatusUnauthorized)
		case isArchive:
			fmt.Fprint(w, archives[version])
		case r.URL.Path == "/charts/index.yaml":
			fmt.Fprint(w, listing)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "//", "//hunter2:x@", 1) + "/charts", requests
}

func open(t *testing.T, dir, cache string) *Library {
	t.Helper()
	l, err := Open(dir, cache)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func checkout(all files) *Checkout {
	return NewCheckout(inventorytest.Tree(all), ".", func(url string) bool { return url == "" })
}

func packaged(url, version string) Ref {
	return Ref{Kind: fluxapi.HelmRepository, URL: url, Name: "app", Version: version}
}

// found returns the name of the chart's template, or the error.
func found(l *Library, ref Ref) string {
	c, err := l.Find(checkout(nil), ref)
	if err != nil {
		return "error: " + err.Error()
	}
	return c.Templates[0].Name
}

func fetched(t *testing.T, cache, url, version string) string {
	t.Helper()
	l := open(t, "", cache)
	l.Download(checkout(nil), packaged(url, version))
	return found(l, packaged(url, version))
}

func TestOnlyDownloadUsesTheNetwork(t *testing.T) {
	url, requests := serve(t, files{"1.0.0": packed(t, "1.0.0", nil), "2.0.0": packed(t, "2.0.0", nil)}, nil)
	l := open(t, "", t.TempDir())
	if got := found(l, packaged(url, "1.0.0")); !strings.Contains(got, "was not fetched") || requests.Load() != 0 {
		t.Errorf("before the download: %s, after %d requests", got, requests.Load())
	}
	in := checkout(files{
		"site/Chart.yaml":        "{name: site, version: 1.0.0}",
		"site/requirements.yaml": fmt.Sprintf("dependencies: [{name: app, version: 2.0.0, repository: %q}]", url),
	})
	site := Ref{Kind: fluxapi.GitRepository, Name: "site", Packer: packing.Packer{Refresh: packing.Update}}
	l.Download(in, site, packaged(url, "1.0.0"), packaged(url+"/", "1.0.0"))
	if got := requests.Swap(0); got != 3 {
		t.Errorf("%d requests, want one for the index and one for each archive", got)
	}
	if c, err := l.Find(in, site); err != nil || len(c.Dependencies()) != 1 || len(c.Missing) > 0 {
		t.Errorf("the chart with a dependency is %+v, %v", c, err)
	}
	if got := found(l, packaged(url, "1.0.0")); got != "templates/v1.0.0.yaml" || requests.Load() != 0 {
		t.Errorf("after the download: %s, after %d requests", got, requests.Load())
	}
}

func TestDownloadCachesByDigest(t *testing.T) {
	archives := files{"1.0.0": packed(t, "1.0.0", nil), "1.2.0": packed(t, "1.2.0", nil), "2.0.0": packed(t, "2.0.0", nil)}
	url, requests := serve(t, archives, nil)
	cache := t.TempDir()
	step := func(version, want string, wantRequests int64) {
		t.Helper()
		if got := fetched(t, cache, url, version); !strings.Contains(got, "templates/v"+want) || requests.Swap(0) != wantRequests {
			t.Errorf("%s: want %s in %d requests, got %s", version, want, wantRequests, got)
		}
	}
	step("^1.0", "1.2.0", 2)
	step("1.2.0", "1.2.0", 2) // The server is asked again, for the index and for one byte.
	if err := os.WriteFile(filepath.Join(cache, digestOf([]byte(archives["1.2.0"]))+".tgz"), []byte(archives["2.0.0"]), 0o600); err != nil {
		t.Fatal(err)
	}
	step("1.2.0", "1.2.0", 2)

	url = strings.Replace(url, "hunter2:x@", "", 1) + "?sig=hunter2"
	step("1.0.0", "1.0.0", 2)
}

func TestDownloadRefuses(t *testing.T) {
	large, nested := files{}, files{}
	for i := range 8 {
		large[fmt.Sprint("file", i)] = strings.Repeat("0", 5<<20)
	}
	inner := packed(t, "1.0.0", large)
	for i := range 3 {
		nested[fmt.Sprintf("charts/%d.tgz", i)] = inner
	}
	url, _ := serve(t, files{
		"1.0.0": packed(t, "1.0.0", nil), "2.0.0": packed(t, "2.0.0", nil), "3.0.0": strings.Repeat("x", maxArchive+1),
		"4.0.0": packed(t, "4.0.0", nested), "5.0.0": "<html>", "6.0.0": packed(t, "6.0.0", files{"../../outside": ""}),
	}, files{"1.0.0": strings.Repeat("0", 64), "2.0.0": ""})
	for _, c := range [][3]string{
		{url, "1.0.0", "does not have the digest"}, {url, "2.0.0", "no digest"}, {url, "3.0.0", "limit of 20 MiB"},
		{url, "4.0.0", "limit of 100 MiB"}, {url, "5.0.0", "cannot be unpacked"}, {url, "6.0.0", "parent directory"},
		{url, "9.0.0", "does not list it"}, {url + "/other", "1.0.0", "404"}, {strings.Replace(url, "http", "s3", 1), "1.0.0", "only HTTP"},
	} {
		if got := fetched(t, t.TempDir(), c[0], c[1]); !strings.HasPrefix(got, "error: ") || !strings.Contains(got, c[2]) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: want %q, got %s", c[1], c[2], got)
		}
	}
}

func TestDirectory(t *testing.T) {
	dir := t.TempDir()
	for name, text := range (files{
		"app-1.0.0.tgz": packed(t, "1.0.0", nil), "app-1.1.0-rc.1.tgz": packed(t, "1.1.0-rc.1", nil),
		"checkout/charts/app/Chart.yaml": "{name: app, version: 2.0.0}", "checkout/charts/app/templates/v2.0.0.yaml": "{}",
	}) {
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	l := open(t, dir, "")
	for ref, want := range map[Ref]string{
		packaged("", "^1"):         "v1.0.0.yaml",
		packaged("", "1.1.0-rc.1"): "v1.1.0-rc.1.yaml",
		packaged("", "*"):          "v2.0.0.yaml",
		packaged("", "3.0.0"):      "--charts holds no app 3.0.0",

		{Kind: fluxapi.GitRepository, Name: "charts/app"}: "v2.0.0.yaml",
		{Kind: fluxapi.GitRepository, Name: "charts/db"}:  "in another Git repository",
		{Kind: "Bucket", Name: "app", Version: "1.0.0"}:   "in a Bucket, which is not read",
	} {
		if got := found(l, ref); !strings.Contains(got, want) {
			t.Errorf("%v: want %q, got %s", ref, want, got)
		}
	}
}
