package render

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

	"fluxmigrate/internal/rules"
)

// maxIndex is above the limit of source-controller, which is 50 MiB.
const maxIndex = 64 << 20

// fetcher downloads charts from Helm repositories over HTTP, and keeps them in a folder.
type fetcher struct {
	cache   string
	client  *http.Client
	indexes once[string, index]
	charts  once[[3]string, *chart.Chart]
}

// newFetcher returns a fetcher with its cache in a folder, which it creates.
func newFetcher(cache string) (*fetcher, error) {
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return nil, fmt.Errorf("cannot create the cache for charts: %w", err)
	}
	return &fetcher{cache: cache, client: &http.Client{Timeout: 2 * time.Minute}}, nil
}

// index holds a repository's archives by chart and version.
type index map[string][]indexEntry

type indexEntry struct {
	Version, Digest string
	URLs            []string
}

var sha256Hex = regexp.MustCompile(`^[0-9a-f]{64}$`)

func digestOf(raw []byte) string { return fmt.Sprintf("%x", sha256.Sum256(raw)) }

func (f *fetcher) fetch(repository, name, version string) (*chart.Chart, error) {
	// A query often holds a token, so Helm sends it with every request.
	repository, query, _ := strings.Cut(repository, "?")
	repository = strings.TrimSuffix(strings.TrimRight(repository, "/")+"/?"+query, "?")
	return f.charts.get([3]string{repository, name, version}, func() (*chart.Chart, error) {
		raw, err := f.archive(repository, name, version)
		if err != nil {
			return nil, fmt.Errorf("%s %s was not fetched from %s: %w", name, version, rules.RedactURL(repository), err)
		}
		return loadArchive(name+" "+version, raw)
	})
}

func (f *fetcher) archive(repository, name, version string) ([]byte, error) {
	base, err := url.Parse(repository)
	if err != nil || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, errors.New("only HTTP and HTTPS are read; pass the chart in --charts")
	}
	// An exact version is remembered by its digest, so that it needs no index the next time. A range always does.
	memo := func(version string) string { return digestOf([]byte(repository+"\n"+name+"\n"+version)) + ".digest" }
	if digest, err := os.ReadFile(filepath.Join(f.cache, memo(version))); err == nil {
		if raw := f.cached(string(digest)); raw != nil {
			return raw, nil
		}
	}
	e, err := f.entry(base, name, version)
	if err != nil {
		return nil, err
	}
	raw := f.cached(e.Digest)
	if raw == nil {
		address, err := base.Parse(e.URLs[0])
		if err != nil {
			return nil, errors.New("the index gives no valid URL for it")
		}
		if address.Scheme == base.Scheme && address.Host == base.Host {
			address.User, address.RawQuery = cmp.Or(address.User, base.User), cmp.Or(address.RawQuery, base.RawQuery)
		}
		if raw, err = f.get(address, maxArchive); err != nil {
			return nil, err
		}
		if digestOf(raw) != e.Digest {
			return nil, errors.New("the archive does not have the digest that the index gives")
		}
		f.store(e.Digest+".tgz", raw)
	}
	f.store(memo(e.Version), []byte(e.Digest))
	return raw, nil
}

func (f *fetcher) entry(base *url.URL, name, version string) (indexEntry, error) {
	all, err := f.indexes.get(base.String(), func() (index, error) {
		raw, err := f.get(base.JoinPath("index.yaml"), maxIndex)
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
	for _, e := range all[name] {
		versions = append(versions, e.Version)
	}
	best, ok := pick(versions, version)
	if !ok {
		return indexEntry{}, errors.New("the index does not list it")
	}
	e := all[name][slices.Index(versions, best)]
	if e.Digest = strings.ToLower(strings.TrimPrefix(e.Digest, "sha256:")); !sha256Hex.MatchString(e.Digest) || len(e.URLs) == 0 {
		return e, errors.New("the index gives no URL or no digest to check it by; pass the chart in --charts")
	}
	return e, nil
}

func (f *fetcher) get(address *url.URL, limit int64) ([]byte, error) {
	response, err := f.client.Get(address.String())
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
func (f *fetcher) cached(digest string) []byte {
	if !sha256Hex.MatchString(digest) {
		return nil
	}
	if raw, err := os.ReadFile(filepath.Join(f.cache, digest+".tgz")); err == nil && digestOf(raw) == digest { //nolint:gosec // It is 64 hex digits.
		return raw
	}
	return nil
}

// store may fail or be cut short. What is read back is checked, so that costs one more download and nothing else.
func (f *fetcher) store(name string, raw []byte) {
	_ = os.WriteFile(filepath.Join(f.cache, name), raw, 0o600)
}
