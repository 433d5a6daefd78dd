package charts

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"fluxmigrate/internal/fluxmodel/packing"
)

// chartLayers are the media types of a chart's archive. Helm used the second before 3.7.
var chartLayers = []string{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}

// fromRegistry asks without a login first. People are logged in to registries whose charts need none, and Flux v2 is not.
func (d *downloads) fromRegistry(base *url.URL, wanted download) (served, error) {
	var options []name.Option
	if wanted.insecure {
		options = append(options, name.Insecure)
	}
	registry, err := name.NewRegistry(base.Host, options...)
	if err != nil {
		return served{}, errors.New("its URL names no registry")
	}
	repository := registry.Repo(strings.Trim(base.Path, "/"), wanted.name)
	given, err := d.pull(repository, wanted, authn.Anonymous)
	if reply := replyTo(err); reply.State != NeedsAccess && !reply.MayBeHidden {
		return given, err
	}
	login, loginErr := Keychain().Resolve(repository)
	if loginErr != nil {
		return given, errors.New("your login for the registry cannot be read: " + loginErr.Error())
	}
	if login == authn.Anonymous {
		return given, err
	}
	given, err = d.pull(repository, wanted, login)
	given.withLogin = true
	return given, err
}

// SchemeWatcher notes whether a registry answers over plain HTTP, which Flux v2 must be told. The library falls back on
// that by itself for loopback and private addresses.
type SchemeWatcher struct {
	Transport http.RoundTripper
	usedHTTP  atomic.Bool
}

// RoundTrip implements http.RoundTripper.
func (w *SchemeWatcher) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme == "http" && strings.Contains(request.URL.Path, "/manifests/") {
		w.usedHTTP.Store(true)
	}
	return w.Transport.RoundTrip(request)
}

// UsedHTTP reports whether a manifest was asked for without TLS.
func (w *SchemeWatcher) UsedHTTP() bool { return w.usedHTTP.Load() }

func (d *downloads) pull(repository name.Repository, wanted download, login authn.Authenticator) (given served, err error) {
	watcher := &SchemeWatcher{Transport: d.newTransport(nil)}
	err = d.request(func(ctx context.Context) error {
		puller, err := remote.NewPuller(remote.WithAuth(login), remote.WithTransport(watcher),
			// The transport has tried again where that helps.
			remote.WithRetryStatusCodes(), remote.WithRetryPredicate(func(error) bool { return false }))
		if err != nil {
			return err
		}
		given.version, err = pickTag(ctx, puller, repository, wanted)
		if err != nil {
			return err
		}
		given.archive, err = d.pullArchive(ctx, puller, repository.Tag(strings.ReplaceAll(given.version, "+", "_")))
		return err
	})
	if failure, ok := errors.AsType[*transport.Error](err); ok {
		err = refusalOf(failure.StatusCode, "it")
	}
	given.withoutTLS = watcher.UsedHTTP()
	return given, err
}

// pickTag returns a version. A tag has _ where that has +.
func pickTag(ctx context.Context, puller *remote.Puller, repository name.Repository, wanted download) (string, error) {
	if !packing.IsRange(wanted.version) {
		return wanted.version, nil
	}
	versions, err := puller.List(ctx, repository)
	if err != nil {
		return "", err
	}
	for i, tag := range versions {
		versions[i] = strings.ReplaceAll(tag, "_", "+")
	}
	best, ok := wanted.ranges.Pick(versions, wanted.version)
	if !ok {
		return "", refuse(Gone, "the registry has no tag in that range")
	}
	return best, nil
}

func (d *downloads) pullArchive(ctx context.Context, puller *remote.Puller, tag name.Tag) ([]byte, error) {
	described, err := puller.Get(ctx, tag)
	if err != nil {
		return nil, err
	}
	manifest, err := v1.ParseManifest(strings.NewReader(string(described.Manifest)))
	if err != nil {
		return nil, errors.New("the registry's manifest cannot be read")
	}
	i := slices.IndexFunc(manifest.Layers, func(l v1.Descriptor) bool { return slices.Contains(chartLayers, string(l.MediaType)) })
	if i < 0 {
		return nil, refuse(Gone, "what the registry has under that tag is no chart")
	}
	digest := manifest.Layers[i].Digest
	if kept := d.cache.archive(digest.Hex); kept != nil {
		return kept, nil
	}
	layer, err := puller.Layer(ctx, tag.Digest(digest.String()))
	if err != nil {
		return nil, err
	}
	body, err := layer.Compressed() // It checks the digest.
	if err != nil {
		return nil, err
	}
	defer body.Close()
	raw, err := readAtMost(body, maxArchive, "the archive")
	if err != nil {
		return nil, err
	}
	return raw, nil
}
