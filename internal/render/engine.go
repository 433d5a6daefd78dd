package render

import (
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/verify"
)

// job is everything that one rendering depends on.
type job struct {
	chart           *source
	name, namespace string
	// defaults is nil unless it replaces the chart's own values.yaml.
	defaults, values map[string]any
	helm2            bool
	// revision is that of the upgrade, where it is known.
	revision int
	// buildMetadata follows a + in the chart's version.
	buildMetadata string
	postRenderers []*manifest.Node
	// missing names the values and subcharts that were not to be had.
	missing []string
}

func (j job) sameInputs(other job) bool {
	return j.chart.equal(other.chart) && j.name == other.name && j.namespace == other.namespace && len(other.postRenderers) == 0 &&
		reflect.DeepEqual(j.defaults, other.defaults) && reflect.DeepEqual(j.values, other.values)
}

// commit stands for the start of the hash that source-controller adds to a version.
const commit = "0123456789ab"

// buildMetadata is what source-controller adds: the commit for Revision, and the HelmChart's generation for valuesFiles.
func buildMetadata(c verify.Chart) string {
	var parts []string
	if c.FollowsCommits {
		parts = append(parts, commit)
	}
	if c.ReplacesDefaults {
		parts = append(parts, "1")
	}
	return strings.Join(parts, ".")
}

// timeLimit ends the wait for a template that loops. Helm's engine cannot be cancelled.
const timeLimit = time.Minute

func (r *Renderer) render(j job) (*rendering, error) {
	type result struct {
		files map[string]string
		err   error
	}
	done := make(chan result, 1)
	go func() {
		defer func() {
			if recover() != nil {
				done <- result{err: errors.New("the chart is malformed")}
			}
		}()
		files, err := r.runTemplates(j)
		done <- result{files, err}
	}()
	select {
	case result := <-done:
		if result.err != nil {
			return nil, result.err
		}
		return parse(result.files).postRender(j.postRenderers)
	case <-time.After(timeLimit):
		return nil, fmt.Errorf("its templates did not finish within %s", timeLimit)
	}
}

func (r *Renderer) runTemplates(j job) (map[string]string, error) {
	c := clone(j.chart.chart)
	if j.defaults != nil {
		c.Values = j.defaults
	}
	if j.buildMetadata != "" {
		version, _, _ := strings.Cut(c.Metadata.Version, "+")
		c.Metadata.Version = version + "+" + j.buildMetadata
	}
	values := copied(j.values)
	if err := chartutil.ProcessDependenciesWithMerge(c, values); err != nil {
		return nil, errors.New("its values do not fit its subcharts")
	}
	// The schema is not checked, as Helm would download what it refers to.
	options := chartutil.ReleaseOptions{Name: j.name, Namespace: j.namespace, Revision: max(j.revision, 2), IsUpgrade: true}
	top, err := chartutil.ToRenderValuesWithSchemaValidation(c, values, options, r.capabilities(), true)
	if err != nil {
		return nil, errors.New("its values do not fit its subcharts")
	}
	if key := selfExpanding(top["Values"]); key != "" {
		return nil, fmt.Errorf("the value %s expands itself with tpl", key)
	}
	if j.helm2 {
		asTiller(top, r.capabilities())
	}
	files, err := engine.Render(c, top)
	if err != nil {
		return nil, templateError(err)
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	return files, nil
}

// asTiller gives templates what Helm 2 did.
func asTiller(top chartutil.Values, c *chartutil.Capabilities) {
	type version struct{ SemVer, GitCommit, GitTreeState string }
	type timestamp struct {
		Seconds int64
		Nanos   int32
	}
	release, _ := top["Release"].(map[string]any)
	release["Service"], release["Time"] = tiller, timestamp{Seconds: 1}
	top["Capabilities"] = &struct {
		*chartutil.Capabilities
		TillerVersion version
	}{c, version{SemVer: "v2.17.0"}}
}

// clone copies what Helm changes in a chart while it renders it.
func clone(c *chart.Chart) *chart.Chart {
	metadata := *c.Metadata
	metadata.Dependencies = slices.Clone(metadata.Dependencies)
	for i, d := range metadata.Dependencies {
		own := *d
		metadata.Dependencies[i] = &own
	}
	own := &chart.Chart{Raw: c.Raw, Metadata: &metadata, Lock: c.Lock, Templates: c.Templates, Files: c.Files, Values: copied(c.Values)}
	for _, d := range c.Dependencies() {
		own.AddDependency(clone(d))
	}
	return own
}

var (
	templatePlace = regexp.MustCompile(`[\w./-]*templates/[\w./-]+:\d+`)
	templateField = regexp.MustCompile(`at <(\$?(?:\.\w+)+)>`)
)

// templateError keeps the place and leaves out Helm's words, in which a chart may have put a secret value.
func templateError(err error) error {
	text := "a template fails"
	if place := templatePlace.FindString(err.Error()); place != "" {
		text = "the template " + place + " fails"
	}
	if m := templateField.FindStringSubmatch(err.Error()); m != nil {
		text += " at " + m[1]
	}
	return errors.New(text)
}

var tplCall = regexp.MustCompile(`\{\{[^}]*\btpl\b[^}]*`)

// selfExpanding returns a key whose text passes itself to tpl, directly or through others, or "". Helm does not limit
// that recursion, and Go cannot recover from the end of the stack.
func selfExpanding(values any) string {
	calls := map[string][]string{}
	if v, ok := values.(chartutil.Values); ok {
		values = v.AsMap()
	}
	walk(values, nil, func(path []string, text string) {
		for _, call := range tplCall.FindAllString(text, -1) {
			for _, m := range valuesPath.FindAllStringSubmatch(call, -1) {
				calls["."+strings.Join(path, ".")] = append(calls["."+strings.Join(path, ".")], m[1])
			}
		}
	})
	// Keys that lead to no other are taken out until only cycles remain. A subchart sees its values without their prefix.
	for size := -1; size != len(calls); {
		size = len(calls)
		keys := slices.Collect(maps.Keys(calls))
		maps.DeleteFunc(calls, func(_ string, named []string) bool {
			return !slices.ContainsFunc(keys, func(key string) bool {
				return slices.ContainsFunc(named, func(name string) bool { return strings.HasSuffix(key, name) || strings.HasPrefix(key, name+".") })
			})
		})
	}
	if len(calls) == 0 {
		return ""
	}
	return slices.Min(slices.Collect(maps.Keys(calls)))[1:]
}

var valuesPath = regexp.MustCompile(`\.Values((?:\.\w+)+)`)

var muted struct {
	sync.Mutex
	users  int
	output io.Writer
}

// muteHelm silences the standard logger until the result is called. Helm's warnings there quote values.
func muteHelm() (restore func()) {
	muted.Lock()
	defer muted.Unlock()
	if muted.users++; muted.users == 1 {
		muted.output = log.Writer()
		log.SetOutput(io.Discard)
	}
	return func() {
		muted.Lock()
		defer muted.Unlock()
		if muted.users--; muted.users == 0 {
			log.SetOutput(muted.output)
		}
	}
}
