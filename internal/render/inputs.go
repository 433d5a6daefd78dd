package render

import (
	"cmp"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"

	"fluxmigrate/internal/charts"
	"fluxmigrate/internal/charts/repourl"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/render/engine"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/verify"
)

// side is one state of the repository, as a source of charts and values.
type side struct {
	repo     *inventory.Repository
	checkout *charts.Checkout
	objects  func() fluxmodel.ValueObjects
}

// newSide takes the repository's own URLs from its earlier state, as the later one may have no fluxd.
func newSide(r, before *inventory.Repository) side {
	prefix := before.Tree.GitPrefix()
	if r.Tree.Dir() != "" {
		prefix = r.Tree.GitPrefix()
	}
	var own []string
	for _, c := range before.Clusters {
		if url := c.Fluxd.Flag("git-url"); url != "" && !strings.ContainsAny(url, "$<{") {
			own = append(own, repositoryName(url))
		}
	}
	// Only fluxd's settings can show that a URL is another repository's.
	isOwn := func(url string) bool {
		name := repositoryName(url)
		return url == "" || len(own) == 0 || slices.Contains(own, name) || name == repositoryName(r.Config.GitURL)
	}
	objects := sync.OnceValue(func() fluxmodel.ValueObjects { return fluxmodel.NewValueObjects(r) })
	checkout := charts.NewCheckout(r.Tree, prefix, isOwn)
	checkout.IsSynced = func(ref charts.Ref) bool { return isSynced(before, ref) }
	return side{r, checkout, objects}
}

// isSynced reports whether some cluster's fluxd syncs the repository and the branch of a chart.
func isSynced(repo *inventory.Repository, ref charts.Ref) bool {
	return slices.ContainsFunc(repo.Clusters, func(c *inventory.Cluster) bool {
		url := cmp.Or(c.Fluxd.Flag("git-url"), repo.Config.GitURL)
		branch := cmp.Or(c.Fluxd.Flag("git-branch"), repo.Config.GitBranch, "master")
		return url != "" && repositoryName(url) == repositoryName(ref.URL) && branch == strings.TrimPrefix(ref.Revision, "refs/heads/")
	})
}

// repositoryName is the owner and the name, because one server often has several hosts and ports.
func repositoryName(url string) string {
	parts := strings.Split(inventory.RepositoryKey(url), "/")
	return path.Join(parts[max(len(parts)-2, 0):]...)
}

func refOf(c fluxmodel.Chart) charts.Ref {
	return charts.Ref{Kind: c.Kind, URL: c.URL, Name: c.Name, Version: c.Version, Revision: c.Ref, Insecure: c.Insecure, Packer: c.Packer}
}

// laterChart returns the chart of a pair's Flux v2 release. Within one Helm repository it keeps the earlier URL, under
// which the chart was downloaded, and whose credentials may have moved to a Secret.
func laterChart(p verify.Pair) fluxmodel.Chart {
	c := p.After.Chart
	was := p.Before.Chart
	if c.URL != was.URL && c.Kind == was.Kind && repourl.Helm(c.URL) == repourl.Helm(was.URL) && repourl.Current(c.URL) == c.URL {
		c.URL = repourl.Current(was.URL)
	}
	return c
}

// job is one side of a release, ready to be rendered.
type job struct {
	engine.Job
	runner *engine.Runner
	source *charts.Chart
	// post is nil for the operator's side.
	post *fluxmodel.PostRendering
	// asWritten applies only the release's own post-renderers, and leaves out what Kustomize does unasked.
	asWritten bool
	// missing names the values and subcharts that were not to be had.
	missing []string
}

// badTargetPath is a layer that helm-controller cannot set, which fails the release.
type badTargetPath struct {
	fluxmodel.Layer
	// certain is false if an earlier input is missing, which may make room for the value.
	certain bool
}

func (b badTargetPath) Error() string {
	return fmt.Sprintf("the value in %s %s does not fit its targetPath", b.Kind, b.Name)
}

// prepare finds a release's chart and composes its values.
func (r *Renderer) prepare(s side, release fluxmodel.Release) (job, error) {
	source, err := r.library.Find(s.checkout, refOf(release.Chart))
	if err != nil {
		return job{}, err
	}
	if err := checkValuesFiles(source, release.Layers, release.Chart.ReplacesDefaults); err != nil {
		return job{}, err
	}
	j := job{runner: r.runner, source: source, missing: slices.Clone(source.Missing)}
	j.Job = engine.Job{Chart: source.Chart, Name: release.Name, Namespace: release.Namespace, Capabilities: r.capabilities()}
	var skipped []fluxmodel.Skipped
	j.Defaults, j.Values, skipped = release.Compose(func(l fluxmodel.Layer) (string, bool) {
		if l.Kind == fluxmodel.ChartFile {
			return source.File(l.Name)
		}
		return s.objects().Read(release.Object, l)
	})
	for _, l := range skipped {
		if l.Why == fluxmodel.BadTargetPath {
			return j, badTargetPath{l.Layer, len(j.missing) == 0}
		}
		j.missing = append(j.missing, l.Kind+" "+rules.RedactURL(l.Name))
	}
	return j, nil
}

func (j job) sameInputs(other job) bool {
	return j.source.Equal(other.source) && j.Name == other.Name && j.Namespace == other.Namespace && !other.post.Changes() &&
		reflect.DeepEqual(j.Defaults, other.Defaults) && reflect.DeepEqual(j.Values, other.Values)
}

// lacking names the inputs that a job goes without, as the end of a sentence.
func (j job) lacking() string {
	if len(j.missing) == 0 {
		return ""
	}
	return ", without " + strings.Join(j.missing, ", ")
}
