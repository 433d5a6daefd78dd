package render

import (
	"encoding/base64"
	"fmt"
	"path"
	"slices"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/strvals"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/verify"
)

// prepare finds a release's chart and merges its values.
func (r *Renderer) prepare(s *side, release verify.Release) (job, error) {
	chart, err := r.locate(s, release.Chart)
	if err != nil {
		return job{}, err
	}
	j := job{chart: chart, name: release.Name, namespace: release.Namespace, values: map[string]any{}, missing: slices.Clone(chart.missing)}
	if release.Chart.ReplacesDefaults {
		j.defaults = map[string]any{}
	}
	for _, l := range release.Layers {
		text, found := s.layer(release, chart, l)
		values, err := chartutil.ReadValues([]byte(text))
		switch {
		case !found && l.Kind == verify.ChartFile && l.Optional:
		case !found || (err != nil && l.TargetPath == ""):
			j.missing = append(j.missing, l.Kind+" "+rules.RedactURL(l.Name))
		case l.TargetPath != "":
			if strvals.ParseInto(l.TargetPath+"="+text, j.values) != nil {
				return j, fmt.Errorf("the value in %s %s does not fit its targetPath", l.Kind, l.Name)
			}
		case l.Kind == verify.ChartFile && release.Chart.ReplacesDefaults:
			merge(j.defaults, values)
		default:
			merge(j.values, values)
		}
	}
	inline, _ := manifest.Data(release.Values()).(map[string]any)
	merge(j.values, inline)
	return j, nil
}

// layer returns the text of a source of values, if the repository or the chart holds it in the clear.
func (s *side) layer(release verify.Release, chart *source, l verify.Layer) (string, bool) {
	if l.Kind == verify.ChartFile {
		return s.chartFile(release.Chart, chart, l.Name)
	}
	for _, o := range s.holders()[holder{l.Kind, l.Namespace, l.Name}] {
		n := o.Read()
		if !o.SharesCluster(release.Object) || manifest.Get(n, "sops") != nil {
			continue
		}
		if value := manifest.Get(n, "stringData", l.Key); value != nil {
			return manifest.Str(value), true
		}
		value := manifest.Get(n, "data", l.Key)
		if l.Kind == verify.ConfigMap || value == nil {
			return manifest.Str(value), value != nil
		}
		raw, err := base64.StdEncoding.DecodeString(manifest.Str(value))
		return string(raw), err == nil
	}
	return "", false
}

func (s *side) chartFile(c verify.Chart, chart *source, name string) (string, bool) {
	if chart.local {
		resolved, _ := s.Tree.Resolve(s.inTree(name))
		raw, err := s.Tree.Read(resolved)
		return string(raw), err == nil
	}
	for _, f := range chart.chart.Raw {
		if (c.Kind == fluxapi.GitRepository && path.Join(c.Name, f.Name) == name) || (c.Kind != fluxapi.GitRepository && f.Name == name) {
			return string(f.Data), true
		}
	}
	return "", false
}

// merge works as both controllers do: maps key by key, and all else whole.
func merge(into, from map[string]any) {
	for key, value := range from {
		source, isMap := value.(map[string]any)
		if target, ok := into[key].(map[string]any); ok && isMap {
			merge(target, source)
		} else {
			into[key] = value
		}
	}
}

// copied returns a deep copy, because templates can change their values.
func copied(values map[string]any) map[string]any {
	own := make(map[string]any, len(values))
	for key, value := range values {
		own[key] = copiedValue(value)
	}
	return own
}

func copiedValue(value any) any {
	switch v := value.(type) {
	case map[string]any:
		return copied(v)
	case []any:
		own := make([]any, len(v))
		for i, item := range v {
			own[i] = copiedValue(item)
		}
		return own
	}
	return value
}
