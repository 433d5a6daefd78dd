package render

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

var (
	ruleVersionInvalid = rules.Declare(rules.Rule{
		ID: "chart-version-invalid", Severity: report.Blocker,
		Title: "The chart puts its version where Kubernetes rejects a +",
		Why: "Flux v2 appends + and the commit to the version of a Git chart that follows commits, and + and a number " +
			"to that of a chart with valuesFiles. Kubernetes then refuses the object, and every upgrade fails.",
		Remedy: "In the template, pass the version through `replace \"+\" \"_\" | trunc 63`. Without valuesFiles you can instead " +
			"set reconcileStrategy: ChartVersion, and raise the version with each change.",
	})
	ruleVersionImmutable = rules.Declare(rules.Rule{
		ID: "chart-version-immutable", Severity: report.Blocker,
		Title: "The chart puts its version in a field that cannot change",
		Why: "Flux v2 appends the commit, or a number, to this chart's version. Kubernetes refuses that change, and the upgrade " +
			"fails. Where the field is the name, the upgrade deletes the object and creates another.",
		Remedy: "Write today's value into the template at that place. Without valuesFiles you can instead set " +
			"reconcileStrategy: ChartVersion.",
	})
)

// checkVersion reports the fields that a chart's longer version breaks. For a release that has stopped following
// commits, it finds out whether that was needed.
func (c *check) checkVersion(p verify.Pair, old, now *rendering, is job) {
	if is.BuildMetadata == "" {
		if p.Before.Chart.FollowsCommits {
			is.BuildMetadata = fluxmodel.SampleCommit
			following, err := is.render()
			invalid, fixed := brokenByVersion(old, following, is.BuildMetadata)
			c.RevisionBreaks = err == nil && len(invalid)+len(fixed) > 0
		}
		return
	}
	invalid, fixed := brokenByVersion(old, now, is.BuildMetadata)
	c.RevisionBreaks = len(invalid)+len(fixed) > 0 && !p.After.Chart.ReplacesDefaults
	if len(invalid) > 0 {
		c.change(ruleVersionInvalid, "the chart's version gains a + and more, which Kubernetes rejects in %s", firstFew(invalid))
	}
	if len(fixed) > 0 {
		c.change(ruleVersionImmutable, "the chart's version changes in %s, which is immutable", firstFew(fixed))
	}
}

// brokenByVersion names the fields that get a value which Kubernetes rejects, and those that must not change.
func brokenByVersion(old, now *rendering, suffix string) (invalid, fixed []string) {
	earlier := old.data()
	for _, o := range now.objects {
		walk(o.data, nil, func(path []string, text string) {
			was, f := textAt(earlier[o.place], path...), field{o, path}
			// A template may have replaced the + or cut the end off.
			hasSuffix := strings.Contains(text, fluxmodel.SampleCommit[:6]) ||
				strings.Contains(text, "+"+suffix[:1]) || text == was+"_"+suffix || text == was+"-"+suffix
			if was == "" || len(text) <= len(was) || !hasSuffix {
				return
			}
			isName := f.dotted() == "metadata.name"
			place := fmt.Sprintf("%s of %s", f.dotted(), object{o.place, earlier[o.place]})
			switch {
			case f.isLabel() && len(validation.IsValidLabelValue(text)) > 0,
				(isName || path[len(path)-1] == "image") && strings.Contains(text, "+"),
				isName && strings.Count(text, "_") > strings.Count(was, "_"):
				invalid = append(invalid, place)
			case f.immutable(), isName && !o.isHook() && o.kind != "Job": // A Job is named so in order to run anew.
				fixed = append(fixed, place)
			}
		})
	}
	return invalid, fixed
}
