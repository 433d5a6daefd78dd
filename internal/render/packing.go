package render

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"

	"fluxmigrate/internal/charts"
	"fluxmigrate/internal/charts/availability"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

var (
	ruleFilesLost = rules.Declare(rules.Rule{
		ID: "chart-files-lost", Severity: report.Blocker,
		Title: "Flux v2 packs the chart without files that its objects need",
		Why: "The operator read a clone. source-controller leaves out symbolic links and ignored files, and the first upgrade " +
			"deletes or changes what came from them. Deleting a CRD deletes every object of its kind.",
		Remedy: "Replace each link by a copy, and keep ignored files with a line such as `!*.png` in the GitRepository's spec.ignore.",
	})
	ruleFilesLeftOut = rules.Declare(rules.Rule{
		ID: "chart-files-left-out", Severity: report.Warning,
		Title: "Flux v2 packs the chart without some files",
		Why: "source-controller leaves out symbolic links and ignored files. No object was seen to change, but other values " +
			"or a fresh install may need them.",
		Remedy: ruleFilesLost.Remedy,
	})
	ruleSubcharts = rules.Declare(rules.Rule{
		ID: "chart-dependencies-differ", Severity: report.Warning,
		Title: "Flux v2 gets a chart's dependencies in another way",
		Why: "The operator fetched them anew for each release, unless it was told not to. source-controller takes what is " +
			"committed in charts/, and fetches the rest at the lock file's versions.",
		Remedy: "Run `helm dependency update` in the chart's folder and commit the result, now and after each change of a subchart. " +
			"Or commit neither the archives nor the lock file.",
	})
)

// checkValuesFiles returns a *packing.Failure if source-controller cannot merge the files among some layers.
func checkValuesFiles(source *charts.Chart, layers []fluxmodel.Layer, replacesDefaults bool) error {
	if !replacesDefaults {
		return nil
	}
	for _, l := range layers {
		if omitted := source.Omits(l.Name); l.Kind == fluxmodel.ChartFile && !l.Optional && omitted != nil {
			return &packing.Failure{Cause: fmt.Sprintf("valuesFiles needs %s, which the artifact lacks", omitted), Remedy: omitted.Remedy()}
		}
	}
	return packing.CheckValuesFiles(source.Chart)
}

// checkBuild reports an error of the later side if source-controller would have it too.
func (c *check) checkBuild(err error) {
	if failure, ok := errors.AsType[*packing.Failure](err); ok {
		c.Unknown = false
		if !slices.ContainsFunc(c.Findings, availability.NotBuilt.Raised) { // That says more of the same cause.
			c.change(availability.NotBuilt, "%s", failure.Cause)
			c.remedy(failure.Remedy)
		}
	}
}

// neededFiles returns the omitted files that Helm or a template may read.
func neededFiles(omitted []charts.Omitted, c *chart.Chart) []charts.Omitted {
	readsFiles := len(omitted) > 0 && packing.ReadsFiles(c)
	return slices.DeleteFunc(slices.Clone(omitted), func(o charts.Omitted) bool {
		operatorLackedIt := o.Cause == packing.Submodule
		return operatorLackedIt || (o.Role == packing.Data && (!readsFiles || strings.HasPrefix(path.Base(o.Path), ".git")))
	})
}

func decidesObjects(o charts.Omitted) bool { return o.Role == packing.Rendering }

func listOmitted(omitted []charts.Omitted) string {
	var texts []string
	for _, o := range omitted {
		texts = append(texts, o.String())
	}
	return firstFew(texts)
}

// checkPacking reports what changes because source-controller packs the chart, and not the operator. It then gives the
// earlier job that chart, so that no other check repeats this, and returns its rendering. That is nil if nothing is
// left to compare. old is nil if the earlier side does not render.
func (c *check) checkPacking(later side, p verify.Pair, was *job, is job, old *rendering) *rendering {
	if p.Before.Chart.Kind != fluxapi.GitRepository || p.After.Chart.Kind != fluxapi.GitRepository || is.source.Committed == nil {
		return old
	}
	for _, l := range p.After.Layers {
		if omitted := is.source.Omits(l.Name); l.Kind == fluxmodel.ChartFile && omitted != nil {
			c.change(ruleFilesLost, "the optional values file %s is left out", omitted)
			c.remedy(omitted.Remedy())
			return nil
		}
	}
	var effect packingEffect
	repacked := *was
	repacked.Chart, repacked.source = is.Chart, is.source
	if old != nil && !was.source.Equal(is.source) && c.sameCommit(later, p, *was) {
		effect = c.effectOf(*was, repacked, old)
	}
	effect.isKnown = old != nil && len(was.missing)+len(is.missing) == 0 && !AsksCluster(was.Chart)
	omitted, causes := neededFiles(is.source.Omitted(), is.Chart), otherSubcharts(p, *was, is)
	if len(omitted)+len(causes) == 0 && effect.text != "" {
		omitted = is.source.Omitted() // A release's own values can read files too.
	}
	if len(omitted) > 0 && (len(causes) == 0 || slices.ContainsFunc(omitted, decidesObjects)) {
		c.reportOmitted(omitted, effect)
		c.reportSubcharts(causes, *was, is, packingEffect{})
	} else {
		c.reportOmitted(omitted, packingEffect{})
		c.reportSubcharts(causes, *was, is, effect)
	}
	if rules.Blocks(c.Findings) {
		return nil
	}
	if effect.later == nil && effect.text == "" {
		return old
	}
	*was = repacked
	return effect.later
}

// sameCommit reports whether the operator would make the same chart of the later tree, so that only the packer differs.
func (c *check) sameCommit(later side, p verify.Pair, was job) bool {
	ref := refOf(laterChart(p))
	ref.Packer = p.Before.Chart.Packer
	source, err := c.library.Find(later.checkout, ref)
	return err == nil && source.Equal(was.source)
}

// packingEffect is what the later chart changes with the earlier values and Helm.
type packingEffect struct {
	// text is "" if no object changes.
	text    string
	deletes bool
	// isKnown is false if some input was not at hand, or the chart asks the cluster.
	isKnown bool
	// later is nil if the later chart was not rendered, or fails.
	later *rendering
}

func (c *check) effectOf(was, repacked job, old *rendering) (effect packingEffect) {
	before, after, err := renderBeside(was, repacked, old)
	if err == nil {
		effect.later, err = repacked.render() // after has lost its random fields.
	}
	if err != nil {
		return packingEffect{text: err.Error()}
	}
	if deleted := deletions(before, after); len(deleted) > 0 {
		effect.text, effect.deletes = "the upgrade deletes "+firstFew(deleted), true
	} else if texts := differences(before, after, c.repo.Config.ShowValues); len(texts) > 0 {
		effect.text = "the objects change: " + firstFew(texts)
	}
	return effect
}

func (c *check) reportOmitted(omitted []charts.Omitted, effect packingEffect) {
	switch {
	case len(omitted) == 0:
		return
	case effect.text != "":
		c.change(ruleFilesLost, "without %s, %s", listOmitted(omitted), effect.text)
	case !effect.isKnown && slices.ContainsFunc(omitted, decidesObjects):
		c.change(ruleFilesLost, "it loses %s, and what that deletes is not known", listOmitted(omitted))
	default:
		c.add(ruleFilesLeftOut, "it loses %s", listOmitted(omitted))
	}
	var remedies []string
	for _, o := range omitted {
		if !slices.Contains(remedies, o.Remedy()) {
			remedies = append(remedies, o.Remedy())
		}
	}
	if len(remedies) <= 2 {
		c.remedy(strings.Join(remedies, " "))
	}
}

// otherSubcharts says why the two packers may give a chart other subcharts.
func otherSubcharts(p verify.Pair, was, is job) []string {
	causes := p.Before.Chart.Packer.Unlike(is.source.Committed)
	for _, o := range was.source.Omitted() {
		if p.After.Chart.Packer.Submodules {
			causes = append(causes, "recurseSubmodules adds "+o.Path)
		}
	}
	return causes
}

func (c *check) reportSubcharts(causes []string, was, is job, effect packingEffect) {
	// With a subchart that only one side lacks here, the rendered difference says nothing of the real one.
	if !slices.Equal(was.source.Unfetched, is.source.Unfetched) {
		effect = packingEffect{}
		if gone := slices.DeleteFunc(slices.Clone(was.source.Unfetched), is.source.HasSubchart); len(gone) > 0 {
			effect = packingEffect{text: "the upgrade deletes the objects of " + rules.List(gone), deletes: true}
		}
	}
	gainsOne := slices.ContainsFunc(is.source.Unfetched, func(name string) bool { return !was.source.HasSubchart(name) })
	if len(causes) == 0 && (effect.text != "" || gainsOne) {
		causes = []string{fmt.Sprintf("its subcharts were %s, and are %s", listSubcharts(was.source), listSubcharts(is.source))}
	}
	switch cause := rules.List(causes); {
	case len(causes) == 0:
	case effect.text == "":
		c.add(ruleSubcharts, "%s", cause)
	case effect.deletes:
		c.change(Differs, "%s, so %s", cause, effect.text)
		c.remedy(ruleSubcharts.Remedy)
	default:
		c.change(ruleSubcharts, "%s, so %s", cause, effect.text)
	}
}

func listSubcharts(source *charts.Chart) string {
	names := slices.Clone(source.Unfetched)
	for _, sub := range source.Dependencies() {
		names = append(names, sub.Name()+" "+sub.Metadata.Version)
	}
	if len(names) == 0 {
		return "none"
	}
	slices.Sort(names)
	return firstFew(names)
}

// KeepFiles returns the lines that a GitRepository needs in spec.ignore so that a legacy release's chart loses no file
// to an ignore rule. There are none for a chart that is not at hand.
func (r *Renderer) KeepFiles(o *inventory.Object, target fluxapi.Target) (lines []string) {
	release, _ := fluxmodel.ReadLegacy(r.repo, o).Moved(r.repo)
	if release.Chart.Kind != fluxapi.GitRepository {
		return nil
	}
	whole, err := r.library.Find(r.before.checkout, refOf(release.Chart))
	if err != nil {
		return nil
	}
	var valuesFiles []string
	for _, l := range release.Layers {
		if l.Kind == fluxmodel.ChartFile {
			valuesFiles = append(valuesFiles, l.Name)
		}
	}
	for _, o := range neededFiles(whole.OmittedBy(packing.Packer{Target: target}, valuesFiles), whole.Chart) {
		switch {
		case o.Cause == packing.IgnoredByRule && o.Folder != ".":
			lines = append(lines, packing.KeepPath(o.Folder))
		case o.Cause == packing.IgnoredByRule, o.Cause == packing.IgnoredByDefault:
			lines = append(lines, o.Keep())
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}
