package rescue

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/helmvalues"
	"fluxmigrate/internal/render"
	"fluxmigrate/internal/render/engine"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	fieldsVary = rules.Declare(rules.Rule{
		ID: "rescue-fields-vary", Severity: report.Note,
		Title: "A rescued chart draws some fields at random, or from the clock",
		Why: "They differ from the stored manifest, as they would with the original chart. Any upgrade may change them, " +
			"and the hand-over is one.",
		Remedy: "If one of them is a password, set it in the release's values before the hand-over.",
	})
	differs = rules.Declare(rules.Rule{
		ID: "rescue-differs", Severity: report.Blocker,
		Title: "A rescued chart does not render its release's stored manifest",
		Why: "An upgrade with it would change the release. The archive is written only if all of it is from the release's own " +
			"record and no subchart can be missing, and no entry points the release at it.",
		Remedy: "If a subchart came from elsewhere or is missing, pass the version that was deployed in --charts. Otherwise " +
			"find the cause in the template, and write the entry yourself once you accept the change.",
	})
	unconfirmed = rules.Declare(rules.Rule{
		ID: "rescue-not-confirmed", Severity: report.Warning,
		Title:  "A rescued chart asks the cluster, and renders something else without one",
		Why:    "Its templates call lookup, or ask for an API that only a CRD brings. That may explain the difference, or hide another.",
		Remedy: "Compare `helm upgrade --dry-run=server` of the archive with `helm get manifest`.",
	})
)

const (
	// operatorHelm is that of the last Helm Operator.
	operatorHelm helmvalues.Version = "3.7.0"
	// rerenders is how often a chart is rendered again to learn which fields are random.
	rerenders = 6
	// mostListed keeps a message short.
	mostListed = 8
)

// A record says neither which Helm rendered it nor for which Kubernetes, so these are tried, the likeliest first. The
// minor versions are those around which charts choose their APIs.
var (
	helms  = []helmvalues.Version{operatorHelm, helmvalues.Tiller, "3.1.2", "3.19.0", fluxmodel.ControllerHelm(fluxapi.Newest())}
	minors = []int{21, 18, 15, 13, 19, 20, 22, 24, 25, 26, 30, 8}
)

// Verdict says whether a rescued chart renders its release's stored manifest.
type Verdict string

// The verdicts.
const (
	// Same may still have fields that are random or depend on the time.
	Same        Verdict = "same"
	Different   Verdict = "different"
	Unconfirmed Verdict = "unconfirmed"
	NotRendered Verdict = "not-rendered"
)

// Comparison is the result of rendering a rescued chart with a release's stored values. It names fields, and no values.
type Comparison struct {
	Verdict Verdict `json:"verdict"`
	// Objects counts those of the stored manifest, and the hooks.
	Objects       int      `json:"objects"`
	Random        []string `json:"random,omitempty"`
	TimeDependent []string `json:"timeDependent,omitempty"`
	Differences   []string `json:"differences,omitempty"`
}

// comparer renders the archives.
type comparer struct {
	runner *engine.Runner
	// minor is the cluster's version of Kubernetes 1, or 0.
	minor int
}

// attempt is one rendering of a release.
type attempt struct {
	job     engine.Job
	objects []object
	changes []change
	err     error
}

func (a attempt) isWorseThan(other attempt) bool {
	return other.err == nil && (a.err != nil || len(other.changes) < len(a.changes))
}

// compare judges a release's archive, and withholds it if it may be incomplete.
func (c comparer) compare(r *release) *release {
	r.comparison.Verdict = NotRendered
	if r.archive == nil {
		return r
	}
	stored := storedObjects(r.deployed)
	best := c.closest(r, stored)
	r.comparison.Objects = len(stored)
	problem := fmt.Sprint(best.err)
	if best.err == nil {
		c.explain(&r.comparison, best)
		problem = rules.Abridge(r.comparison.Differences, mostListed)
	}
	if varying := r.comparison.varying(); varying != "" {
		r.add(fieldsVary, "%s", varying)
	}
	lacksObjects := best.err != nil || slices.ContainsFunc(best.changes, change.isLostObject)
	mayBeIncomplete := r.borrows || (!r.tiller && lacksObjects)
	switch {
	case best.err == nil && len(r.comparison.Differences) == 0:
		r.comparison.Verdict = Same
	case render.AsksCluster(r.archive.loaded) && (!lacksObjects || !mayBeIncomplete):
		r.comparison.Verdict = Unconfirmed
		r.add(unconfirmed, "%s", problem)
	case mayBeIncomplete:
		r.comparison.Verdict, r.archive = Different, nil
		r.add(differs, "%s; a subchart may be missing or of another version, so the chart is not written", problem)
	default:
		r.comparison.Verdict = Different
		r.add(differs, "%s", problem)
	}
	return r
}

func (c Comparison) varying() string {
	var parts []string
	if len(c.Random) > 0 {
		parts = append(parts, "random: "+rules.Abridge(c.Random, mostListed))
	}
	if len(c.TimeDependent) > 0 {
		parts = append(parts, "time-dependent: "+rules.Abridge(c.TimeDependent, mostListed))
	}
	return strings.Join(parts, "; ")
}

// closest returns the rendering that comes nearest to the stored manifest.
func (c comparer) closest(r *release, stored []object) attempt {
	job := engine.Job{
		Chart: r.archive.loaded, Name: r.Name, Namespace: r.Namespace, Values: r.deployed.Config,
		Revision: r.renderedAs, Install: r.renderedAs == 1 || r.deployed.Info.Description == "Install complete",
	}
	try := func(helm helmvalues.Version, minor int) attempt {
		a := attempt{job: job}
		a.job.Helm, a.job.Helm2, a.job.Capabilities = helm, helm == helmvalues.Tiller, capabilities(minor, helm, stored)
		a.objects, a.err = c.render(a.job)
		a.changes = changesBetween(stored, a.objects)
		return a
	}
	candidates, minor := helms, cmp.Or(c.minor, minors[0])
	if r.tiller {
		candidates = []helmvalues.Version{helmvalues.Tiller}
	}
	best := try(candidates[0], minor)
	improve := func(helm helmvalues.Version, minor int) {
		if best.err == nil && len(best.changes) == 0 {
			return
		}
		if other := try(helm, minor); best.isWorseThan(other) {
			best = other
		}
	}
	for _, helm := range candidates[1:] {
		improve(helm, minor)
	}
	if asksCapabilities(job.Chart) {
		for _, minor := range minors {
			improve(best.job.Helm, minor)
		}
	}
	return best
}

func asksCapabilities(c *chart.Chart) bool {
	return slices.ContainsFunc(c.Dependencies(), asksCapabilities) ||
		slices.ContainsFunc(c.Templates, func(f *chart.File) bool { return bytes.Contains(f.Data, []byte("Capabilities")) })
}

// capabilities adds the APIs of the stored objects, which the cluster must have served.
func capabilities(minor int, helm helmvalues.Version, stored []object) *chartutil.Capabilities {
	c := render.Capabilities(minor)
	c.HelmVersion.Version = "v" + helm.Minor()
	for _, o := range stored {
		c.APIVersions = append(c.APIVersions, o.apiVersion, o.apiVersion+"/"+o.kind)
	}
	return c
}

// render returns what Helm would store.
func (c comparer) render(job engine.Job) (objects []object, err error) {
	result, err := c.runner.Run(job)
	for _, document := range fluxmodel.Documents(result.Files, job.Helm) {
		for _, data := range document.Objects {
			if fluxmodel.StoresHook(fluxmodel.HookEvents(data), job.Helm) {
				objects = append(objects, newObject(data))
			}
		}
	}
	return objects, err
}

// explain sorts the changes by their cause. A field is random if it differs between renderings for the same time.
func (c comparer) explain(into *Comparison, a attempt) {
	if len(a.changes) == 0 {
		return
	}
	otherTime := a.job
	otherTime.OtherTime = true
	shifted, _ := c.render(otherTime) // If it fails, no field counts as time-dependent.
	var again [][]object
	for range rerenders {
		objects, _ := c.render(otherTime)
		again = append(again, objects)
	}
	for _, change := range a.changes {
		switch {
		case slices.ContainsFunc(again, func(objects []object) bool { return change.differsBetween(shifted, objects) }):
			into.Random = append(into.Random, change.text)
		case change.differsBetween(a.objects, shifted):
			into.TimeDependent = append(into.TimeDependent, change.text)
		default:
			into.Differences = append(into.Differences, change.text)
		}
	}
}
