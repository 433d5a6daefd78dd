package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/manifest"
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
// commits, or that has post-renderers, it finds out whether the version called for that.
func (c *check) checkVersion(p verify.Pair, old, now *rendering, is job) {
	damage := damageByVersion(old, now, is.BuildMetadata)
	if len(damage.invalid) > 0 {
		c.change(ruleVersionInvalid,
			"the chart's version gains a + and more, which Kubernetes rejects in %s", describeFields(damage.invalid))
	}
	if len(damage.fixed) > 0 {
		c.change(ruleVersionImmutable, "the chart's version changes in %s, which is immutable", describeFields(damage.fixed))
	}
	if damage.breaks() {
		c.VersionBreaks, c.VersionPatches = describeFields(slices.Concat(damage.invalid, damage.fixed)), damage.patches()
		return
	}
	stoppedFollowing := is.BuildMetadata == "" && p.Before.Chart.FollowsCommits
	if stoppedFollowing || (is.BuildMetadata != "" && is.post.Changes()) {
		is.BuildMetadata, is.post = cmp.Or(is.BuildMetadata, fluxmodel.SampleCommit), nil
		plain, err := is.render()
		c.VersionMended = err == nil && damageByVersion(old, plain, is.BuildMetadata).breaks()
	}
}

// versionDamage holds fields of the earlier objects that a longer version changes.
type versionDamage struct {
	// invalid get a value that Kubernetes rejects, and fixed must not change.
	invalid, fixed []field
	// labels are the other labels and selectors, which have to go on matching those.
	labels []field
}

func (d versionDamage) breaks() bool { return len(d.invalid)+len(d.fixed) > 0 }

func damageByVersion(old, now *rendering, suffix string) (d versionDamage) {
	if suffix == "" {
		return d
	}
	earlier := old.data()
	for _, o := range now.objects {
		walk(o.data, nil, func(path []string, text string) {
			was, f := textAt(earlier[o.place], path...), field{object{o.place, earlier[o.place]}, path}
			// A template may have replaced the + or cut the end off.
			hasSuffix := strings.Contains(text, fluxmodel.SampleCommit[:6]) ||
				strings.Contains(text, "+"+suffix[:1]) || text == was+"_"+suffix || text == was+"-"+suffix
			if was == "" || len(text) <= len(was) || !hasSuffix {
				return
			}
			switch {
			case f.isLabel() && len(validation.IsValidLabelValue(text)) > 0,
				(f.isName() || path[len(path)-1] == "image") && strings.Contains(text, "+"),
				f.isName() && strings.Count(text, "_") > strings.Count(was, "_"):
				d.invalid = append(d.invalid, f)
			case f.immutable(), f.isName() && !o.isHook() && o.kind != "Job": // A Job is named so in order to run anew.
				d.fixed = append(d.fixed, f)
			case !o.isHook() && (f.isLabel() || slices.Contains(path, "matchExpressions")):
				d.labels = append(d.labels, f)
			}
		})
	}
	return d
}

// patches keep today's values. There are none if that would hold back a name or an image, or if a hook needs one.
func (d versionDamage) patches() (patches []Patch) {
	fields := slices.Concat(d.invalid, d.fixed)
	if slices.ContainsFunc(fields, func(f field) bool { return f.object.isHook() || f.isName() || f.path[len(f.path)-1] == "image" }) {
		return nil
	}
	if len(d.fixed) > 0 {
		fields = append(fields, d.labels...)
	}
	for _, f := range fields {
		i := slices.IndexFunc(patches, func(p Patch) bool { return p.Kind == f.object.kind && p.Name == f.object.name() })
		if i < 0 {
			i, patches = len(patches), append(patches, Patch{Kind: f.object.kind, Name: f.object.name()})
		}
		patches[i].Operations += fmt.Sprintf("- op: replace\n  path: %s\n  value: %q\n",
			manifest.Pointer(f.path...), textAt(f.object.data, f.path...))
	}
	return patches
}

func (f field) isName() bool { return f.dotted() == "metadata.name" }

func describeFields(fields []field) string {
	var texts []string
	for _, f := range fields {
		texts = append(texts, fmt.Sprintf("%s of %s", f.dotted(), f.object))
	}
	return firstFew(texts)
}
