package charts

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxIndex is source-controller's default for --helm-index-max-size.
const maxIndex = 50 << 20

// helmRepository is one that is served over HTTP, with its index.
type helmRepository struct {
	*server
	index
	withLogin bool
}

// index holds a repository's archives by chart and version.
type index struct {
	Entries map[string][]indexEntry
	ETag    string `yaml:"-"`
}

type indexEntry struct {
	Version, Digest string
	URLs            []string
}

func (d *downloads) fromRepository(base *url.URL, wanted download) (given served, err error) {
	repository, err := d.indexes.get(base.String(), func() (*helmRepository, error) { return d.openRepository(base) })
	given.withLogin = repository.withLogin
	if err != nil {
		return given, err
	}
	entry, err := repository.pick(wanted)
	if err != nil {
		return given, err
	}
	address, err := repository.origin.Parse(entry.URLs[0])
	if err != nil {
		return given, errors.New("the index gives no valid URL for it")
	}
	given.version = entry.Version
	switch {
	case address.Scheme == "oci":
		registry := "oci://" + address.Host + strings.TrimSuffix(path.Dir(address.Path), "/")
		const detail = "the index puts it in an OCI registry, to which source-controller does not follow an index"
		return given, refusal{Reply{State: Moved, Detail: detail, MovedTo: registry}}
	case repository.isOwn(address):
		address.RawQuery = cmp.Or(address.RawQuery, base.RawQuery)
	default:
		given.archiveHost = address.Host
	}
	digest := strings.ToLower(strings.TrimPrefix(entry.Digest, "sha256:"))
	given.archive, err = d.archive(repository.server, address, digest)
	return given, err
}

// openRepository returns a repository even with an error.
func (d *downloads) openRepository(base *url.URL) (*helmRepository, error) {
	entry := d.credentials.repositories.At(base.String())
	r := &helmRepository{withLogin: entry.IsPrivate()}
	settings, err := tlsSettings(entry)
	if err != nil {
		return r, err
	}
	origin, login := *base, base.User
	origin.User = nil
	if login == nil && entry.HasLogin() {
		login = url.UserPassword(entry.Username, entry.Password)
	}
	r.server, r.index = d.newServer(&origin, login, settings), d.cache.index(base.String())
	header := http.Header{}
	if r.ETag != "" {
		header.Set("If-None-Match", r.ETag)
	}
	return r, d.get(r.server, origin.JoinPath("index.yaml"), header, func(response *http.Response) error {
		if response.StatusCode == http.StatusNotModified && r.ETag != "" {
			return nil
		}
		if response.StatusCode != http.StatusOK {
			return refusalOf(response.StatusCode, "the index")
		}
		raw, err := readAtMost(response.Body, maxIndex, "the index, to source-controller too,")
		if err != nil {
			return err
		}
		d.parsing.Lock()
		defer d.parsing.Unlock()
		r.index = index{ETag: response.Header.Get("ETag")}
		if yaml.Unmarshal(raw, &r.index) != nil || r.Entries == nil { // It may be a page that asks for a login.
			return errors.New("its index.yaml is no index of charts")
		}
		d.cache.keepIndex(base.String(), r.index)
		return nil
	})
}

func (x index) pick(wanted download) (indexEntry, error) {
	var versions []string
	for _, e := range x.Entries[wanted.name] {
		versions = append(versions, e.Version)
	}
	best, ok := wanted.ranges.Pick(versions, wanted.version)
	if !ok {
		return indexEntry{}, refuse(Gone, "the index does not list it")
	}
	entry := x.Entries[wanted.name][slices.Index(versions, best)]
	if len(entry.URLs) == 0 {
		return entry, refuse(Gone, "the index gives no URL for it")
	}
	return entry, nil
}

// archive asks for one byte only if the cache has the archive, or if there is no digest to check it by. An index may
// list what its server has lost, and not every server takes a HEAD request.
func (d *downloads) archive(s *server, address *url.URL, digest string) (raw []byte, err error) {
	header, kept := http.Header{}, d.cache.archive(digest)
	isProbe := kept != nil || !sha256Hex.MatchString(digest)
	if isProbe {
		header.Set("Range", "bytes=0-0")
	}
	err = d.get(s, address, header, func(response *http.Response) error {
		if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusPartialContent {
			return refusalOf(response.StatusCode, "the archive")
		}
		if isProbe {
			return nil
		}
		body, err := readAtMost(response.Body, maxArchive, "the archive")
		if err == nil && digestOf(body) != digest {
			return errors.New("the archive does not have the digest that the index gives")
		}
		kept = body
		return err
	})
	if err != nil {
		return nil, err
	}
	return kept, nil
}

func (d *downloads) get(s *server, address *url.URL, header http.Header, read func(*http.Response) error) error {
	return d.request(func(ctx context.Context) error {
		request := &http.Request{Method: http.MethodGet, URL: address, Header: header}
		response, err := (&http.Client{Transport: s}).Do(request.WithContext(ctx))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		return read(response)
	})
}
