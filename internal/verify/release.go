package verify

import (
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// outcome is what comparing one converted release gives.
type outcome struct {
	pair        *Pair
	differences []Difference
	uses        []use
}

// use is a converted release's need for a source or HelmChart.
type use struct {
	release, source *inventory.Object
	// secret held the release's Git credentials.
	secret reference
}

// judge compares one legacy release with what it became.
type judge struct {
	*comparison
	notes
	was, is    Release
	legacySpec *manifest.Node
	uses       []use
}

func (c *comparison) release(m match) outcome {
	was, is := m.before.Read(), m.after.Read()
	j := &judge{comparison: c, notes: notes{subject: m.before}, was: readLegacy(c.before, m.before, was), is: readIdentity(m.after, c.target)}
	j.legacySpec = manifest.Get(was, "spec")
	j.identity()
	j.clusters()
	for _, f := range validate(m.after, c.target) {
		j.add(Validity, m.after, f.field, "%s", f.message)
	}
	for _, view := range c.supply.views(m.after) {
		j.chart(view)
	}
	if before, after := inlineValues(m.before, was), inlineValues(m.after, is); !manifest.Equal(before, after) {
		for _, change := range diff([]string{"spec", "values"}, manifest.Data(before), manifest.Data(after), false) {
			j.add(Values, m.after, change.field, "%s", change.text)
		}
	}
	j.conduct(legacyConduct(fluxapi.Generation(m.before.ID), j.legacySpec), controllerConduct(manifest.Get(is, "spec"), c.target))
	j.additions(manifest.Get(is, "spec"))
	j.metadata(was, is)
	return outcome{&Pair{j.was, j.is}, j.list, j.uses}
}

// same records a difference in one setting, which the later release has at a dotted path below its spec.
func same[T comparable](j *judge, aspect Aspect, what, field string, was, is T) {
	if was != is {
		j.add(aspect, j.is.Object, specField(field), "%s: was %v, is %v (spec.%s)", what, was, is, field)
	}
}

func specField(dotted string) []string { return strings.Split("spec."+dotted, ".") }

func (j *judge) identity() {
	same(j, Identity, "release name", "releaseName", j.was.Name, j.is.Name)
	same(j, Identity, "target namespace", "targetNamespace", j.was.Namespace, j.is.Namespace)
	same(j, Identity, "storage namespace", "storageNamespace", j.was.Storage, j.is.Storage)
	if j.byHand && j.is.Object.ID.Namespace == "" {
		j.minor(func() {
			j.add(Identity, j.is.Object, []string{"metadata"}, "it has no namespace, and Flux v2 fills in none unless its Kustomization has a targetNamespace")
		})
	}
}

// clusters checks that the known clusters still apply the release.
func (j *judge) clusters() {
	if j.byHand && j.supply.synced(j.is.Object) {
		return
	}
	for _, c := range j.was.Object.Clusters {
		if !c.Assumed && !slices.ContainsFunc(j.successors[j.was.Object], func(o *inventory.Object) bool { return appliedBy(o, c) }) {
			j.add(Presence, j.is.Object, nil, "cluster %s no longer applies it", c.Name)
		}
	}
	for _, c := range j.is.Object.Clusters {
		if !j.byHand && !c.Assumed && !appliedBy(j.was.Object, c) {
			j.add(Presence, j.is.Object, nil, "cluster %s did not apply it, and now does", c.Name)
		}
	}
}

// appliedBy reports whether a known cluster of either tree applies an object.
func appliedBy(o *inventory.Object, c *inventory.Cluster) bool {
	return slices.ContainsFunc(o.Clusters, func(own *inventory.Cluster) bool { return !own.Assumed && own.Name == c.Name })
}

func (j *judge) conduct(was, is conduct) {
	if j.was.Helm == "v3" {
		was.undo.forces = false // The operator never passed it to Helm 3.
	} else {
		// Helm 2's force has no equivalent, so it may be dropped or kept. Tiller kept every revision.
		was.upgrade.forces, was.undo.forces = was.upgrade.forces && is.upgrade.forces, was.undo.forces && is.undo.forces
		if is.history == 0 && was.history == 10 {
			was.history = 0
		}
	}
	same(j, Behaviour, "timeout", "timeout", was.timeout, is.timeout)
	same(j, j.unlessStated(History, is.history != 5, "maxHistory"), "revisions kept", "maxHistory", was.history, is.history)
	j.action("install", was.install, is.install)
	j.action("upgrade", was.upgrade, is.upgrade)
	same(j, Behaviour, "CRDs on install", "install.crds", was.installCRDs, is.installCRDs)
	same(j, j.unlessStated(CRDUpgrades, is.updateCRDs != "Create"), "CRDs on upgrade", "upgrade.crds", was.updateCRDs, is.updateCRDs)
	same(j, Behaviour, "reuses the last release's values", "upgrade.preserveValues", was.reusesValues, is.reusesValues)
	j.minor(func() {
		same(j, Ownership, "takes over foreign objects on install", "install.disableTakeOwnership", was.takesOwnership, is.takesOwnership)
	})

	same(j, Rollback, "rolls back a failed upgrade", "upgrade.remediation.remediateLastFailure", was.rollsBack, is.rollsBack)
	same(j, Rollback, "retries of a failed upgrade", "upgrade.remediation.retries", was.retries, is.retries)
	if was.rollsBack && is.rollsBack {
		j.action("rollback", was.undo, is.undo)
		same(j, j.unlessStated(RollbackTimeout, is.rollbackTimeout != is.timeout, "rollback", "timeout"), "rollback timeout", "rollback.timeout", was.rollbackTimeout, is.rollbackTimeout)
		if j.target.Has(fluxapi.RollbackRecreates) {
			same(j, Rollback, "rollback restarts pods", "rollback.recreate", was.recreates, is.recreates)
		}
	}
	same(j, Tests, "runs tests", "test.enable", was.tests, is.tests)
	if was.tests && is.tests {
		same(j, Tests, "ignores failed tests", "test.ignoreFailures", was.ignoresTestFailures, is.ignoresTestFailures)
		same(j, j.unlessStated(TestTimeout, is.testTimeout != is.timeout, "test", "timeout"), "test timeout", "test.timeout", was.testTimeout, is.testTimeout)
	}
}

// unlessStated returns the aspect of a default, unless someone chose the value: in the later release, or in a field of
// the legacy one. That is a changed or lost setting.
func (j *judge) unlessStated(aspect Aspect, chosenNow bool, field ...string) Aspect {
	generation := fluxapi.Generation(j.was.Object.ID)
	known := len(field) > 0 && (generation == 3 || (generation == 2 && field[0] == "rollback"))
	if chosenNow || (known && !manifest.IsNull(manifest.Get(j.legacySpec, field...))) {
		return Behaviour
	}
	return aspect
}

// minor marks the differences that a check records.
func (j *judge) minor(check func()) {
	first := len(j.list)
	check()
	for i := range j.list[first:] {
		j.list[first+i].Minor = true
	}
}

func (j *judge) action(name string, was, is action) {
	aspect := j.unlessStated(Waiting, !is.waits, "wait")
	if name == "rollback" {
		aspect = j.unlessStated(Waiting, !is.waits, "rollback", "wait")
	}
	same(j, aspect, name+" waits", name+".disableWait", was.waits, is.waits)
	if was.waits && is.waits {
		j.minor(func() {
			same(j, Waiting, name+" waits for Jobs", name+".disableWaitForJobs", was.waitsForJobs, is.waitsForJobs)
		})
	}
	same(j, Behaviour, name+" replaces objects", name+".force", was.forces, is.forces)
	same(j, Behaviour, name+" skips hooks", name+".disableHooks", was.skipsHooks, is.skipsHooks)
	same(j, Behaviour, name+" skips OpenAPI validation", name+".disableOpenAPIValidation", was.skipsValidation, is.skipsValidation)
}

// additions finds the fields that make helm-controller do what the operator could not.
func (j *judge) additions(spec *manifest.Node) {
	for _, a := range []struct {
		field, effect string
		set           bool
	}{
		{"suspend", "the release is no longer upgraded", boolAt(spec, "suspend")},
		{"kubeConfig", "the release goes to another cluster", manifest.IsMap(manifest.Get(spec, "kubeConfig"))},
		{"serviceAccountName", "Helm runs with other permissions", manifest.Str(spec, "serviceAccountName") != ""},
		{"commonMetadata", "every object gets other labels or annotations", len(manifest.Fields(manifest.Get(spec, "commonMetadata"))) > 0},
		{"driftDetection", "edits to live objects are undone", manifest.Str(spec, "driftDetection", "mode") == "enabled"},
		{"upgrade.cleanupOnFail", "a failed upgrade deletes its new objects", boolAt(spec, "upgrade", "cleanupOnFail")},
		{"upgrade.remediation.strategy", "a failed upgrade uninstalls the release", manifest.Str(spec, "upgrade", "remediation", "strategy") == "uninstall"},
		{"postRenderers", "the rendered objects are changed", slices.ContainsFunc(manifest.Items(spec, "postRenderers"), changesMoreThanHeritage)},
	} {
		if a.set {
			j.add(Behaviour, j.is.Object, specField(a.field), "spec.%s is new: %s", a.field, a.effect)
		}
	}
}

// changesMoreThanHeritage is false for a post-renderer that only writes back the word that Helm 2 rendered.
func changesMoreThanHeritage(renderer *manifest.Node) bool {
	if len(manifest.Fields(manifest.Get(renderer, "kustomize"))) != 1 || len(manifest.Items(renderer, "kustomize", "patches")) == 0 {
		return true
	}
	return slices.ContainsFunc(manifest.Items(renderer, "kustomize", "patches"), func(patch *manifest.Node) bool {
		body := manifest.Parse("", []byte(manifest.Str(patch, "patch")))
		return len(body.Docs) != 1 || !manifest.IsSeq(body.Docs[0]) || slices.ContainsFunc(body.Docs[0].Content, func(op *manifest.Node) bool {
			return !strings.EqualFold(manifest.Str(op, "value"), "Tiller")
		})
	})
}
