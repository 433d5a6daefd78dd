// Package engine runs the templates of one chart with Helm's library.
//
// A Job holds all that the result depends on, and nothing that refers to the repository. Templates get no cluster, no
// network and no environment. No error quotes a value.
//
// A template cannot be stopped, and can use up the memory or the stack. So a Runner sends each job to a worker: this
// same program, started again as a child process, which ends itself when a job passes a limit.
// runner.go, pool.go and worker.go are the parent's side, child.go and output.go the worker's, and wire.go joins them.
package engine

import (
	"errors"
	"maps"
	"regexp"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	helmengine "helm.sh/helm/v3/pkg/engine"

	"fluxmigrate/internal/fluxmodel/helmvalues"
	"fluxmigrate/internal/fluxmodel/packing"
)

// Job is one upgrade of a release. Rendering changes nothing in it.
type Job struct {
	Chart           *chart.Chart
	Name, Namespace string
	// Defaults is nil unless it replaces the chart's own values.yaml.
	Defaults, Values map[string]any
	Capabilities     *chartutil.Capabilities
	// Helm is the version whose handling of values the templates get.
	Helm helmvalues.Version
	// CheckSchema asks for the values to be checked against values.schema.json.
	CheckSchema bool
	// Helm2 gives the templates the .Release and .Capabilities that Tiller gave them.
	Helm2 bool
	// Revision is that of the upgrade, where it is known.
	Revision int
	// Install renders the first revision, and no upgrade.
	Install bool
	// OtherTime shows the templates one fixed moment long ago, to learn which fields depend on the time.
	OtherTime bool
	// BuildMetadata follows a + in the chart's version.
	BuildMetadata string
}

// Tiller is the value of .Release.Service in Helm 2.
const Tiller = "Tiller"

var errMalformed = errors.New("the chart is malformed")

// Result is what a chart gives.
type Result struct {
	// Files holds the text of each template by its path, without the notes.
	Files  map[string]string
	Schema helmvalues.SchemaResult
}

func runTemplates(j Job) (result Result, err error) {
	resolved, err := j.Helm.Resolve(j.Chart, j.Defaults, j.Values)
	if err != nil {
		return result, err
	}
	c := resolved.Chart
	if j.BuildMetadata != "" {
		c.Metadata.Version = packing.WithMetadata(c.Metadata.Version, j.BuildMetadata)
	}
	if j.CheckSchema {
		result.Schema = j.Helm.CheckSchemas(resolved)
	}
	revision := max(j.Revision, 2)
	if j.Install {
		revision = 1
	}
	top := chartutil.Values{
		"Chart": c.Metadata, "Capabilities": j.Capabilities, "Values": chartutil.Values(resolved.Values),
		"Release": map[string]any{
			"Name": j.Name, "Namespace": j.Namespace, "Revision": revision,
			"IsUpgrade": !j.Install, "IsInstall": j.Install, "Service": "Helm",
		},
	}
	if j.Helm2 {
		asTiller(top, j.Capabilities)
	}
	if j.Helm == helmvalues.Tiller {
		useTillersToYaml(c)
	}
	if j.OtherTime {
		useOtherTime(c)
	}
	result.Files, err = helmengine.Render(c, top)
	if err != nil {
		return result, templateError(err)
	}
	maps.DeleteFunc(result.Files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	return result, nil
}

// asTiller gives templates what Helm 2 did.
func asTiller(top chartutil.Values, c *chartutil.Capabilities) {
	type version struct{ SemVer, GitCommit, GitTreeState string }
	type timestamp struct {
		Seconds int64
		Nanos   int32
	}
	release, _ := top["Release"].(map[string]any)
	release["Service"], release["Time"] = Tiller, timestamp{Seconds: 1}
	top["Capabilities"] = &struct {
		*chartutil.Capabilities
		TillerVersion version
	}{c, version{SemVer: "v2.17.0"}}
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
