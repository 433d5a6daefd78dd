package render

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"helm.sh/helm/v3/pkg/chart"

	"fluxmigrate/internal/fluxmodel/helmvalues"
	"fluxmigrate/internal/render/engine"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	ruleHelmDiffers = rules.Declare(rules.Rule{
		ID: "helm-version-differs", Severity: report.Warning,
		Title: "Flux v2's Helm renders the same chart and values otherwise",
		Why: "Versions of Helm disagree on what a null removes, above all in a subchart, and Helm 4 leaves out a chart's own nulls. " +
			"Helm 2 also ended toYaml with a line break. The first upgrade makes this change, or fails.",
		Remedy: "Take out a null that did nothing, and set a value in place of one that the chart needs. Or accept the change.",
	})
	ruleNullIdle = rules.Declare(rules.Rule{
		ID: "subchart-null-ignored", Severity: report.Note,
		Title: "A null below a subchart's key does nothing yet",
		Why: "The Helm of Flux 2.2 to 2.4 removes some defaults of subcharts, but puts this one back as the operator's did. " +
			"From Flux 2.5 it is removed, and the release changes with its next upgrade.",
		Remedy: "Take the null out if the subchart's default is to stay.",
	})
)

// helmChange is how the two sides' Helms differ for one release, before any template runs.
type helmChange struct {
	was, is helmvalues.Version
	// keys are the dotted paths of the values that differ.
	keys []string
	// matters is false if the templates are sure to give the same.
	matters bool
}

// compareHelms resolves the later side's values with each Helm.
func compareHelms(was, is job) helmChange {
	change := helmChange{was: was.Helm, is: is.Helm, matters: true}
	old, oldErr := was.Helm.Resolve(is.Chart, is.Defaults, is.Values)
	now, nowErr := is.Helm.Resolve(is.Chart, is.Defaults, is.Values)
	if oldErr != nil || nowErr != nil {
		return change
	}
	change.keys = differingKeys(old.Values, now.Values, "")
	change.matters = len(change.keys) > 0 || !sameSubcharts(old.Chart, now.Chart) || asksForHelmVersion(now.Chart) ||
		(was.Helm == helmvalues.Tiller && engine.SeesToYamlBreak(now.Chart))
	return change
}

func sameSubcharts(a, b *chart.Chart) bool {
	return a.Name() == b.Name() && slices.EqualFunc(a.Dependencies(), b.Dependencies(), sameSubcharts)
}

func asksForHelmVersion(c *chart.Chart) bool {
	asks := func(f *chart.File) bool { return bytes.Contains(f.Data, []byte(".HelmVersion")) }
	return slices.ContainsFunc(c.Templates, asks) || slices.ContainsFunc(c.Dependencies(), asksForHelmVersion)
}

func differingKeys(old, now map[string]any, prefix string) (keys []string) {
	both := maps.Clone(old)
	maps.Copy(both, now)
	for _, key := range slices.Sorted(maps.Keys(both)) {
		was, had := old[key]
		is, has := now[key]
		wasMap, wasIsMap := was.(map[string]any)
		isMap, isIsMap := is.(map[string]any)
		if wasIsMap && isIsMap {
			keys = append(keys, differingKeys(wasMap, isMap, prefix+key+".")...)
		} else if had != has || !reflect.DeepEqual(was, is) {
			keys = append(keys, prefix+key)
		}
	}
	return keys
}

// explain adds the cause to what was seen.
func (h helmChange) explain(effect string) string {
	text := fmt.Sprintf("with Helm %s in place of %s, %s", h.is.Minor(), h.was.Minor(), effect)
	if len(h.keys) > 0 {
		text += "; the templates get other values at " + firstFew(h.keys)
	}
	return text
}

// checkIdleNulls names the nulls that this target still ignores, and the next Helm does not.
func (c *check) checkIdleNulls(is job) {
	next, halfway := is.Helm.NextForSubchartNulls()
	if !halfway {
		return
	}
	later := is
	later.Helm = next
	if keys := compareHelms(is, later).keys; len(keys) > 0 {
		c.add(ruleNullIdle, "Helm %s keeps the default of %s", is.Helm.Minor(), firstFew(keys))
	}
}

// blameHelm reports differences that the release's settings do not cause. A deletion blocks the release.
func (c *check) blameHelm(h helmChange, old, now *rendering) {
	deleted := deletions(old, now)
	if len(deleted) == 0 {
		c.change(ruleHelmDiffers, "%s", h.explain(firstFew(differences(old, now, c.repo.Config.ShowValues))))
		return
	}
	c.change(Differs, "%s", h.explain("the upgrade deletes "+firstFew(deleted)))
	c.remedy("Set those values so that the chart renders the object with either Helm.")
}
