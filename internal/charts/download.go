package charts

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v3/pkg/chart"

	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/rules"
)

// maxIndex is above the limit of source-controller, which is 50 MiB.
const maxIndex = 64 << 20

// downloads fetches charts from Helm repositories over HTTP, and keeps them in a folder.
type downloads struct {
	cache   string
	client  *http.Client
	indexes once[string, index]
	charts  once[download, *chart.Chart]
}

// newDownloads keeps the archives in a folder, which it creates.
func newDownloads(cache string) (*downloads, error) {
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return nil, fmt.Errorf("cannot create the cache for charts: %w", err)
	}
	return &downloads{cache: cache, client: &http.Client{Timeout: 2 * time.Minute}}, nil
}

// index holds a repository's archives by chart and version.
type index map[string][]indexEntry

type indexEntry struct {
	Version, Digest string
	URLs            []string
}

var sha256Hex = regexp.MustCompile(`^[0-9a-f]{64}$`)

func digestOf(raw []byte) string { return fmt.Sprintf("%x", sha256.Sum256(raw)) }

// download names a chart of a Helm repository.
type download struct {
	repository, name, version string
	ranges                    packing.Ranges
}

// baseURL ends in a slash. It keeps the query, which often holds a token, as Helm sends that with every request.
func baseURL(repository string) string {
	repository, query, _ := strings.Cut(repository, "?")
	return strings.TrimSuffix(strings.TrimRight(repository, "/")+"/?"+query, "?")
}

// fetched returns what fetch returned, and never uses the network.
func (d *downloads) fetched(wanted download) (*chart.Chart, error) {
	wanted.repository = baseURL(wanted.repository)
	if !d.charts.has(wanted) {
		return nil, fmt.Errorf("%s %s was not fetched from %s", wanted.name, wanted.version, rules.RedactURL(wanted.repository))
	}
	return d.fetch(wanted)
}

func (d *downloads) fetch(wanted download) (*chart.Chart, error) {
	wanted.repository = baseURL(wanted.repository)
	return d.charts.get(wanted, func() (*chart.Chart, error) {
		name := wanted.name + " " + wanted.version
		raw, err := d.archive(wanted)
		if err != nil {
			return nil, fmt.Errorf("%s was not fetched from %s: %w", name, rules.RedactURL(wanted.repository), err)
		}
		return loadArchive(name, raw)
	})
}

func (d *downloads) archive(wanted download) ([]byte, error) {
	base, err := url.Parse(wanted.repository)
	if err != nil || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, errors.New("only HTTP and HTTPS are read; pass the chart in --charts")
	}
	// An exact version is remembered by its digest, so that it needs no index the next time. A range always does.
	memo := func(version string) string {
		return digestOf([]byte(wanted.repository+"\n"+wanted.name+"\n"+version)) + ".digest"
	}
	if digest, err := os.ReadFile(filepath.Join(d.cache, memo(wanted.version))); err == nil {
		if raw := d.cached(string(digest)); raw != nil {
			return raw, nil
		}
	}
	e, err := d.entry(base, wanted)
	if err != nil {
		return nil, err
	}
	raw := d.cached(e.Digest)
	if raw == nil {
		address, err := base.Parse(e.URLs[0])
		if err != nil {
			return nil, errors.New("the index gives no valid URL for it")
		}
		if address.Scheme == base.Scheme && address.Host == base.Host {
			address.User, address.RawQuery = cmp.Or(address.User, base.User), cmp.Or(address.RawQuery, base.RawQuery)
		}
		if raw, err = d.get(address, maxArchive); err != nil {
			return nil, err
		}
		if digestOf(raw) != e.Digest {
			return nil, errors.New("the archive does not have the digest that the index gives")
		}
		d.store(e.Digest+".tgz", raw)
	}
	d.store(memo(e.Version), []byte(e.Digest))
	return raw, nil
}

func (d *downloads) entry(base *url.URL, wanted download) (indexEntry, error) {
	all, err := d.indexes.get(base.String(), func() (index, error) {
		raw, err := d.get(base.JoinPath("index.yaml"), maxIndex)
		var file struct{ Entries index }
		if err == nil && (yaml.Unmarshal(raw, &file) != nil || file.Entries == nil) {
			err = errors.New("its index.yaml is no index of charts")
		}
		return file.Entries, err
	})
	if err != nil {
		return indexEntry{}, err
	}
	var versions []string
	for _, e := range all[wanted.name] {
		versions = append(versions, e.Version)
	}
	best, ok := wanted.ranges.Pick(versions, wanted.version)
	if !ok {
		return indexEntry{}, errors.New("the index does not list it")
	}
	e := all[wanted.name][slices.Index(versions, best)]
	e.Digest = strings.ToLower(strings.TrimPrefix(e.Digest, "sha256:"))
	if !sha256Hex.MatchString(e.Digest) || len(e.URLs) == 0 {
		return e, errors.New("the index gives no URL or no digest to check it by; pass the chart in --charts")
	}
	return e, nil
}

func (d *downloads) get(address *url.URL, limit int64) ([]byte, error) {
	response, err := d.client.Get(address.String())
	if failure := (*url.Error)(nil); errors.As(err, &failure) {
		return nil, failure.Err // The rest repeats the URL, with its user.
	}
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	raw, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if int64(len(raw)) > limit {
		return nil, fmt.Errorf("the download is larger than the limit of %d MiB", limit>>20)
	}
	return raw, err
}

// cached returns an archive that still has its digest, or nil.
func (d *downloads) cached(digest string) []byte {
	if !sha256Hex.MatchString(digest) {
		return nil
	}
	raw, err := os.ReadFile(filepath.Join(d.cache, digest+".tgz")) //nolint:gosec // It is 64 hex digits.
	if err == nil && digestOf(raw) == digest {
		return raw
	}
	return nil
}

// store may fail or be cut short. What is read back is checked, so that costs one more download and nothing else.
func (d *downloads) store(name string, raw []byte) {
	_ = os.WriteFile(filepath.Join(d.cache, name), raw, 0o600)
}
