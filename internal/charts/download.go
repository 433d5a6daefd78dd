package charts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"sync"
	"time"

	"helm.sh/helm/v3/pkg/chart"

	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/rules"
)

const (
	// requestsAtOnce counts over all servers.
	requestsAtOnce = 8
	// patience is how long a server may send nothing, and requestLimit how long it may take in all.
	patience     = 15 * time.Second
	requestLimit = 3 * time.Minute
)

// downloads asks Helm repositories, OCI registries and Git remotes, each question once. A method with the argument
// asks makes no request if that is false, and then knows only the earlier replies. A nil downloads knows none.
type downloads struct {
	cache       cache
	credentials credentials
	patience    time.Duration
	slots       chan struct{}
	// parsing keeps large indexes from filling the memory together.
	parsing sync.Mutex

	indexes  once[string, *helmRepository]
	charts   once[download, downloaded]
	listings once[string, *gitRemote]
	clones   once[string, *Checkout]
}

func newDownloads(dir string) (d *downloads, err error) {
	d = &downloads{patience: patience, slots: make(chan struct{}, requestsAtOnce)}
	d.cache, err = openCache(dir)
	if err == nil {
		d.credentials, err = readCredentials()
	}
	return d, err
}

// request runs one exchange with a server, when its turn has come.
func (d *downloads) request(exchange func(context.Context) error) error {
	d.slots <- struct{}{}
	defer func() { <-d.slots }()
	ctx, cancel := context.WithTimeout(context.Background(), requestLimit)
	defer cancel()
	return exchange(ctx)
}

// download names a chart of a Helm repository or an OCI registry.
type download struct {
	repository, name, version string
	ranges                    packing.Ranges
	// insecure is true for a registry that is reached over plain HTTP.
	insecure bool
}

func downloadOf(ref Ref) download {
	return download{ref.URL, ref.Name, ref.Version, ref.Packer.Ranges(ref.Version), ref.Insecure}
}

// downloaded has the server's reply apart from the chart, as the cache may hold one that the server no longer has.
type downloaded struct {
	Reply
	// Either chart or err is set.
	chart *chart.Chart
	err   error
}

// served is what a server has given for a download, as far as it got.
type served struct {
	// archive is nil if there is no digest to check it by.
	archive     []byte
	version     string
	withLogin   bool
	archiveHost string
	// withoutTLS is true if a registry answered over plain HTTP.
	withoutTLS bool
}

// baseURL ends in a slash. It keeps the query, which often holds a token, as Helm sends that with every request.
func baseURL(repository string) string {
	repository, query, _ := strings.Cut(strings.TrimSpace(repository), "?")
	return strings.TrimSuffix(strings.TrimRight(repository, "/")+"/?"+query, "?")
}

func (d *downloads) chart(wanted download, asks bool) downloaded {
	wanted.repository = baseURL(wanted.repository)
	if d == nil || (!asks && !d.charts.has(wanted)) {
		return downloaded{Reply: notAsked, err: wanted.notFetched(notAsked.Detail)}
	}
	got, _ := d.charts.get(wanted, func() (downloaded, error) { return d.fetch(wanted), nil })
	return got
}

func (wanted download) notFetched(reason string) error {
	return fmt.Errorf("%s %s was not fetched from %s: %s", wanted.name, wanted.version, rules.RedactURL(wanted.repository), reason)
}

func (d *downloads) fetch(wanted download) downloaded {
	var given served
	base, err := url.Parse(wanted.repository)
	switch {
	case err != nil || !packing.IsFetchable(wanted.repository):
		err = errors.New("only HTTP, HTTPS and OCI are read; pass the chart in --charts")
	case base.Scheme == "oci":
		given, err = d.fromRegistry(base, wanted)
	default:
		given, err = d.fromRepository(base, wanted)
	}
	got := downloaded{Reply: replyTo(err)}
	got.WithLogin, got.ArchiveHost = given.withLogin, given.archiveHost
	got.MayBeHidden = got.MayBeHidden && !given.withLogin
	if given.archive != nil {
		d.cache.keepArchive(wanted, given.version, given.archive)
	} else {
		given.archive = d.cache.archiveOf(wanted)
	}
	if given.archive == nil {
		got.err = wanted.notFetched(cmp.Or(got.Detail, "the index gives no digest to check it by; pass the chart in --charts"))
		return got
	}
	got.chart, got.err = loadArchive(wanted.name+" "+wanted.version, given.archive)
	switch {
	case got.State != Available:
	case got.err != nil:
		got.State, got.Detail = NotChecked, got.err.Error()
	case given.withoutTLS && !wanted.insecure:
		got.State, got.Detail = NeedsAccess, "the registry has it only over plain HTTP, which Flux v2 uses only with `insecure: true`"
	case given.version != wanted.version:
		got.Detail = "the range gives " + given.version
	}
	return got
}

// readAtMost names the content in its error.
func readAtMost(r io.Reader, limit int, content string) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(raw) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", content, limit>>20)
	}
	return raw, err
}
