package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"fluxmigrate/internal/charts"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/helmvalues"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/render/engine"
)

// Upgrade is an upgrade that helm-controller is about to make in a running cluster.
type Upgrade struct {
	Name, Namespace string
	Revision        int
	Chart           fluxmodel.Chart
	// ValuesFiles replace the chart's values.yaml.
	ValuesFiles        []string
	IgnoreMissingFiles bool
	// Stored is the chart of the running revision. It stands in if the chart is not to be had, and its version fits.
	Stored *chart.Chart
	Values map[string]any
	// Release is the HelmRelease, and the Flux that runs it.
	Release      fluxmodel.PostRendering
	Capabilities *chartutil.Capabilities
}

// Upgraded is what an Upgrade would apply. The objects may hold secret values.
type Upgraded struct {
	Objects, Hooks []map[string]any
	// Failures say what the upgrade fails on before it changes anything. Unchecked says what it may fail on.
	Failures, Unchecked []string
	// Chart and Version name what was rendered, and Origin says where it was found.
	Chart, Version, Origin string
}

// Previewer renders the upgrades of a cut-over. With --fetch-charts it downloads each chart when it is asked for it,
// since only the cluster says which that is.
type Previewer struct {
	checkout *charts.Checkout
	library  *charts.Library
	runner   *engine.Runner
}

// NewPreviewer reads Git charts from a converted checkout. It fails if a folder that the options name cannot be used.
func NewPreviewer(repo *inventory.Repository) (*Previewer, error) {
	library, err := charts.Open(repo.Config.ChartsDir, repo.Config.ChartCache)
	return &Previewer{newSide(repo, repo).checkout, library, runnerOf(repo.Tree)}, err
}

// Upgrade renders an upgrade. The error quotes no value.
func (p *Previewer) Upgrade(u Upgrade) (*Upgraded, error) {
	p.library.Download(p.checkout, refOf(u.Chart))
	source, err := p.library.Find(p.checkout, refOf(u.Chart))
	files := fluxmodel.ValuesFiles(u.ValuesFiles, u.IgnoreMissingFiles)
	u.Chart.ReplacesDefaults = len(files) > 0
	if err == nil {
		err = checkValuesFiles(source, files, u.Chart.ReplacesDefaults)
	}
	if failure, ok := errors.AsType[*packing.Failure](err); ok {
		return &Upgraded{Chart: u.Chart.Name, Origin: "not built", Failures: []string{"building the chart: " + failure.Cause}}, nil
	}
	if err != nil && u.storedFits() {
		source, err = &charts.Chart{Chart: u.Stored, Origin: "from the release's record"}, nil
	}
	if err != nil {
		return nil, err
	}
	if len(source.Missing) > 0 {
		return nil, errors.New("it lacks " + strings.Join(source.Missing, ", ") + "; pass --charts or --fetch-charts")
	}
	j := job{runner: p.runner, Job: engine.Job{
		Chart: source.Chart, Name: u.Name, Namespace: u.Namespace, Revision: u.Revision, Values: u.Values,
		Capabilities: u.Capabilities, BuildMetadata: u.Chart.BuildMetadata(),
	}}
	j.forController(u.Release)
	if u.Chart.ReplacesDefaults {
		read := func(l fluxmodel.Layer) (string, bool) { return source.File(l.Name) }
		defaults, skipped := fluxmodel.ComposeValues(files, nil, u.Release.Target, read)
		if len(skipped) > 0 {
			return nil, fmt.Errorf("its values file %s cannot be read", skipped[0].Name)
		}
		j.Defaults = defaults
	}
	rendered, err := j.render()
	result := &Upgraded{
		Chart: source.Name(), Version: source.Metadata.Version, Origin: source.Origin,
		Failures: append(rendered.failures(), rendered.failingHooks...), Unchecked: rendered.schema.Unchecked,
	}
	if omitted := neededFiles(source.Omitted(), source.Chart); len(omitted) > 0 {
		result.Origin += ", without " + listOmitted(omitted)
	}
	if err != nil && len(result.Failures) == 0 {
		return nil, err
	}
	result.Objects, result.Hooks = rendered.stored(j.Helm)
	return result, nil
}

// storedFits is false for a chart with subcharts, which Helm v3 does not store.
func (u Upgrade) storedFits() bool {
	c := u.Stored
	if c == nil || c.Metadata == nil || u.Chart.Kind != fluxapi.HelmRepository || c.Name() != u.Chart.Name || len(u.ValuesFiles) > 0 ||
		len(c.Metadata.Dependencies) > 0 || len(c.Dependencies()) > 0 ||
		slices.ContainsFunc(c.Files, func(f *chart.File) bool { return f.Name == "requirements.yaml" }) {
		return false
	}
	_, fits := u.Chart.Packer.Ranges(u.Chart.Version).Pick([]string{c.Metadata.Version}, u.Chart.Version)
	return fits
}

// Manifest returns the objects of a stored manifest.
func Manifest(text string) []map[string]any {
	var all []map[string]any
	for _, d := range fluxmodel.Documents(map[string]string{"": text}, helmvalues.Tiller) { // Every Helm reads a stored one alike.
		all = append(all, d.Objects...)
	}
	return all
}
