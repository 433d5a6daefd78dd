package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/verify"
)

// Upgrade is an upgrade that helm-controller is about to make in a running cluster.
type Upgrade struct {
	Name, Namespace string
	Revision        int
	Chart           verify.Chart
	// ValuesFiles replace the chart's values.yaml.
	ValuesFiles        []string
	IgnoreMissingFiles bool
	// Stored is the chart of the running revision. It stands in if the chart is not to be had, and its version fits.
	Stored        *chart.Chart
	Values        map[string]any
	PostRenderers []*manifest.Node
	Capabilities  *chartutil.Capabilities
}

// Upgraded is what an Upgrade would apply. The objects may hold secret values.
type Upgraded struct {
	Objects, Hooks []map[string]any
	// Chart and Version name what was rendered, and Origin says where it was found.
	Chart, Version, Origin string
}

// Upgrade renders an upgrade. The error quotes no value.
func (r *Renderer) Upgrade(u Upgrade) (*Upgraded, error) {
	defer muteHelm()()
	found, err := r.locate(r.before, u.Chart)
	if err != nil && u.storedFits() {
		found, err = &source{chart: u.Stored, origin: "from the release's record"}, nil
	}
	if err != nil {
		return nil, err
	}
	if len(found.missing) > 0 {
		return nil, errors.New("it lacks " + strings.Join(found.missing, ", ") + "; pass --charts or --fetch-charts")
	}
	u.Chart.ReplacesDefaults = len(u.ValuesFiles) > 0
	j := job{
		chart: found, name: u.Name, namespace: u.Namespace, revision: u.Revision, values: u.Values,
		postRenderers: u.PostRenderers, buildMetadata: buildMetadata(u.Chart),
	}
	if u.Chart.ReplacesDefaults {
		j.defaults = map[string]any{}
	}
	for _, name := range u.ValuesFiles {
		text, ok := r.before.chartFile(u.Chart, found, name)
		values, err := chartutil.ReadValues([]byte(text))
		if err != nil || (!ok && !u.IgnoreMissingFiles) {
			return nil, fmt.Errorf("its values file %s cannot be read", name)
		}
		merge(j.defaults, values)
	}
	live := &Renderer{capabilities: func() *chartutil.Capabilities { return u.Capabilities }}
	rendered, err := live.render(j)
	if err != nil {
		return nil, err
	}
	result := &Upgraded{Chart: found.chart.Name(), Version: found.chart.Metadata.Version, Origin: found.origin}
	for _, o := range rendered.objects {
		if o.isHook() {
			result.Hooks = append(result.Hooks, o.data)
		} else {
			result.Objects = append(result.Objects, o.data)
		}
	}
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
	_, fits := pick([]string{c.Metadata.Version}, u.Chart.Version)
	return fits
}

// Manifest returns the objects of a stored manifest.
func Manifest(text string) []map[string]any {
	var all []map[string]any
	for _, o := range parse(map[string]string{"": text}).objects {
		all = append(all, o.data)
	}
	return all
}

// MergeValues lays one set of values over another, as helm-controller does.
func MergeValues(into, from map[string]any) { merge(into, copied(from)) }
