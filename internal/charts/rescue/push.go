package rescue

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"fluxmigrate/internal/charts"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var pushFailed = rules.Declare(rules.Rule{
	ID: "rescue-not-pushed", Severity: report.Blocker,
	Title:  "A rescued chart cannot be pushed",
	Why:    "The registry refused it or did not answer, so no entry points a release there.",
	Remedy: "Log in with `helm registry login` or `docker login`, check that the repository exists, and run the command again.",
})

// The media types by which Helm and source-controller know a chart.
const (
	configType types.MediaType = "application/vnd.cncf.helm.config.v1+json"
	chartType  types.MediaType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

// pushTimeout is for all the requests about one chart.
const pushTimeout = 2 * time.Minute

// Registry is where the archives are pushed: a host, and a path below which each chart gets its name.
type Registry struct {
	base      string
	plainHTTP bool
}

// NewRegistry reads the URL of --push. Loopback and private addresses may answer over plain HTTP even without plainHTTP.
func NewRegistry(address string, plainHTTP bool) (*Registry, error) {
	base, isOCI := strings.CutPrefix(strings.TrimRight(address, "/"), "oci://")
	r := &Registry{base: base, plainHTTP: plainHTTP}
	if _, err := r.tag(base, "chart", "1.0.0"); err != nil || !isOCI {
		return nil, errors.New("--push takes a URL such as oci://registry.example.com/charts, in lower case and with no login or tag")
	}
	return r, nil
}

func (r *Registry) tag(base, chart, version string) (name.Tag, error) {
	host, below, _ := strings.Cut(base, "/")
	options := []name.Option{name.StrictValidation, name.WithDefaultRegistry(host)}
	if r.plainHTTP {
		options = append(options, name.Insecure)
	}
	// As in Helm, since a tag has no plus.
	return name.NewTag(host+"/"+path.Join(below, chart)+":"+strings.ReplaceAll(version, "+", "_"), options...)
}

// pushAll gives each archive a tag. It moves no tag, and with write unset it only reads.
func (r *Registry) pushAll(ctx context.Context, archives []*archive, write bool) {
	taken := map[string]bool{}
	var unreachable error
	for _, a := range archives {
		err := unreachable
		if err == nil {
			err = r.push(ctx, a, taken, write)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			unreachable = err // Each further chart would wait as long.
		}
		if err != nil {
			a.Pushed = nil
			for _, release := range a.releases {
				release.add(pushFailed, "%s to oci://%s: %s", a.plainName(), r.base, pushError(err))
			}
		}
	}
}

// pushError leaves out the URLs of the requests, which may be signed.
func pushError(err error) string {
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		return fmt.Sprintf("the registry answers %d %s", refusal.StatusCode, http.StatusText(refusal.StatusCode))
	}
	text, _, _ := strings.Cut(err.Error(), "?")
	return text
}

func (r *Registry) push(ctx context.Context, a *archive, taken map[string]bool, write bool) error {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	watcher := &charts.SchemeWatcher{Transport: remote.DefaultTransport}
	options := []remote.Option{remote.WithContext(ctx), remote.WithTransport(watcher), remote.WithAuthFromKeychain(charts.Keychain())}
	a.Pushed = &Pushed{Name: strings.ToLower(a.Name), Version: a.Version}
	if packing.IsRange(a.Version) { // source-controller would take 1.2 for a range, and find no tag in it.
		a.Pushed.Version = packing.WithMetadata(a.Version, "")
	}
	for _, base := range []string{r.base, r.base + "/" + a.shortDigest()} {
		tag, err := r.tag(base, a.Pushed.Name, a.Pushed.Version)
		if err != nil {
			return errors.New("a registry does not take its name or version")
		}
		if taken[tag.String()] {
			continue
		}
		a.Pushed.State, err = stateOf(tag, a, options)
		if err != nil {
			return err
		}
		if a.Pushed.State == "" {
			continue
		}
		taken[tag.String()], a.Pushed.Repository, a.insecure = true, "oci://"+base, watcher.UsedHTTP()
		if base != r.base {
			a.releases[0].add(nameShared, "%s in oci://%s is another chart, so its own is in oci://%s", a.plainName(), r.base, base)
		}
		if !write || a.Pushed.State == Unchanged {
			return nil
		}
		a.Pushed.State = Written
		return upload(tag, a, options)
	}
	return errors.New("its tag holds another chart")
}

// stateOf returns "" if the tag holds something else.
func stateOf(tag name.Tag, a *archive, options []remote.Option) (State, error) {
	present, err := remote.Get(tag, options...)
	if refusal, ok := errors.AsType[*transport.Error](err); ok && refusal.StatusCode == http.StatusNotFound {
		return ToWrite, nil
	}
	if err != nil {
		return "", err
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(present.Manifest))
	if err == nil && slices.ContainsFunc(manifest.Layers, func(l v1.Descriptor) bool { return l.Digest.String() == a.Digest }) {
		return Unchanged, nil
	}
	return "", nil
}

// upload writes what `helm push` does, but for the time.
func upload(tag name.Tag, a *archive, options []remote.Option) error {
	metadata, err := json.Marshal(a.loaded.Metadata)
	if err != nil {
		return err
	}
	var blobs []v1.Descriptor
	for _, blob := range []v1.Layer{static.NewLayer(metadata, configType), static.NewLayer(a.data, chartType)} {
		if err := remote.WriteLayer(tag.Repository, blob, options...); err != nil {
			return err
		}
		descriptor, err := partial.Descriptor(blob)
		if err != nil {
			return err
		}
		blobs = append(blobs, *descriptor)
	}
	return remote.Put(tag, chartManifest{2, types.OCIManifestSchema1, blobs[0], blobs[1:]}, options...)
}

// chartManifest is a manifest in the form that remote.Put takes.
type chartManifest struct {
	SchemaVersion int             `json:"schemaVersion"`
	Type          types.MediaType `json:"mediaType"`
	Config        v1.Descriptor   `json:"config"`
	Layers        []v1.Descriptor `json:"layers"`
}

func (m chartManifest) RawManifest() ([]byte, error)        { return json.Marshal(m) }
func (m chartManifest) MediaType() (types.MediaType, error) { return m.Type, nil }
