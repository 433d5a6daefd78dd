package review

import (
	"fmt"
	"slices"
	"strings"

	"fluxmigrate/internal/audit"
	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/migrated"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

var (
	identityChanged = rules.Declare(rules.Rule{
		ID: "helm-release-renamed", Severity: report.Blocker, Harm: report.LosesRelease,
		Title:  "A change gives a release another Helm name or namespace",
		Why:    "Helm cannot rename or move a release. The controller installs a second one, and may uninstall the first with its data.",
		Remedy: "Keep the earlier values. If you want a new release, add it and remove the old one in two changes.",
	})
	objectRenamed = rules.Declare(rules.Rule{
		ID: "release-object-renamed", Severity: report.Warning, Harm: report.LosesRelease,
		Title:  "A change gives a Helm release's object another name or namespace",
		Why:    "The new object takes the same Helm release. Once the old one is deleted or pruned, its controller uninstalls that release.",
		Remedy: "Keep the earlier name. On Flux v2, you can instead set spec.suspend on the old object in an earlier change.",
	})
	notHandedOver = rules.Declare(rules.Rule{
		ID: "not-handed-over", Severity: report.Blocker, Scope: report.ScopeCluster, Harm: report.LosesRelease,
		Title: "A change converts releases of a cluster that is not handed over",
		Why:   "If it is merged while Flux v1 and the Helm Operator run there, releases get uninstalled, or have two controllers.",
		Remedy: "Run `migrate cutover run` for the cluster. Then add its name to `" + config.HandedOverKey + "` in " + config.FileName +
			" on the branch into which this is merged, and run this check again.",
	})
)

// check finds what the change has broken, and counts the releases that this concerns as affected.
func (c *Change) check() {
	before, after := migrated.New(c.before), migrated.New(c.after)
	c.checkBuilds(before, after)
	c.checkUnreadable()
	c.checkKinds()
	for _, is := range c.after.Releases() {
		if was := c.earlier[is]; was != nil && after.Selects(is) {
			if !isSame(was, is) || fluxapi.IsRelease(is.ID) { // A Kustomization may have moved it.
				c.checkIdentity(is, before.Identities(was), after.Identities(is))
			}
			if was.Key() != is.Key() && is.ID.Name != "" && slices.Equal(before.Identities(was), after.Identities(is)) {
				c.checkObjectName(was, is)
			}
			c.checkPatches(was, is)
		}
	}
	if found := after.Manifests(); len(found) > 0 {
		c.sort(before.Manifests(), found)
	}
	for _, f := range c.broken {
		if f.Release != nil {
			c.affected[identify(f.Release)] = true
		}
	}
}

// checkCharts is apart from check, so that no server is asked about a release that the change does not affect.
func (c *Change) checkCharts() error {
	c.before.Only = c.affectsEarlier()
	found, err := migrated.New(c.after).Charts()
	if len(found) == 0 {
		return err
	}
	known, err := migrated.New(c.before).Charts()
	c.sort(known, found)
	return err
}

// affectsEarlier returns a test for the earlier forms of the affected releases.
func (c *Change) affectsEarlier() func(*inventory.Object) bool {
	wanted := map[identity]bool{}
	for is, was := range c.earlier {
		wanted[identify(was)] = c.Affects(is)
	}
	return func(o *inventory.Object) bool { return o.IsRelease() && wanted[identify(o)] }
}

// fault is what stays of a finding when lines and releases move.
type fault struct {
	rule, message string
	// release is zero for a finding about none. It is that of the earlier state, if that has the release.
	release identity
}

func (c *Change) faultOf(f report.Finding, release *inventory.Object) fault {
	switch {
	case c.earlier[release] != nil:
		return fault{f.Rule, f.Message, identify(c.earlier[release])}
	case release != nil:
		return fault{f.Rule, f.Message, identify(release)}
	}
	return fault{rule: f.Rule, message: f.Message}
}

// sort tells the findings that the change brings about from those that were there.
func (c *Change) sort(earlier, later []migrated.Finding) {
	known, knownCauses := map[fault]bool{}, map[string]bool{}
	for _, f := range earlier {
		known[c.faultOf(f.Finding, f.Release)], knownCauses[f.Rule+f.Cause] = true, true
	}
	for _, f := range later {
		if known[c.faultOf(f.Finding, f.Release)] {
			c.inherited = append(c.inherited, f)
			continue
		}
		isAccepted := slices.ContainsFunc(c.configured(), func(a acceptance) bool { return a.covers(f.Finding) })
		if f.IfNew != nil && !isAccepted && (!knownCauses[f.Rule+f.Cause] || c.hadSource(f)) {
			certain := f.IfNew.At(f.File, f.Line, "%s", f.Message)
			certain.Release = f.Finding.Release
			f.Finding = certain
		}
		c.broken = append(c.broken, f)
	}
}

// hadSource reports whether a finding is about a release that was on Flux v2 before, and so has lost what it now lacks.
func (c *Change) hadSource(f migrated.Finding) bool {
	return f.IfNew == audit.SourceNotOnce && c.earlier[f.Release] != nil && fluxapi.IsRelease(c.earlier[f.Release].ID)
}

func (c *Change) checkBuilds(before, after *migrated.Check) {
	for _, d := range verify.BrokenBuilds(before.State, after.State) {
		reaches := func(k *overlay.Kustomization) bool { return slices.ContainsFunc(k.Files(), c.after.Selects) }
		if !c.after.Selects(d.File) && (d.Overlay == nil || !slices.ContainsFunc(d.Overlay.Root.Reach(), reaches)) {
			continue
		}
		f := audit.OverlayBroken.At(d.File, d.Line, "%s", d.Message)
		if f.Remedy = d.Remedy; d.Remedy == "" {
			f.Remedy = "Run `kustomize build` on the folder with Kustomize 5, and correct what it reports."
		}
		c.broken = append(c.broken, migrated.Finding{Finding: f})
	}
}

// checkUnreadable finds the files with Flux v2's objects that the change has made unreadable.
func (c *Change) checkUnreadable() {
	for _, found := range c.after.Findings {
		if !inventory.IsUnread(found) || inventory.HidesRelease(found) || !c.after.Selects(found.File) || !c.changed(found.File) {
			continue
		}
		was, is := c.before.Tree.Parse(found.File), c.after.Tree.Parse(found.File)
		if is != nil && is.Err != nil && (was == nil || was.Err == nil) && strings.Contains(is.Text(), ".toolkit.fluxcd.io/") {
			f := audit.Invalid.At(found.File, found.Line, "the file cannot be read: %s", is.Err.Problem)
			f.Remedy = "Correct the file."
			c.broken = append(c.broken, migrated.Finding{Finding: f})
		}
	}
}

// checkKinds finds the new objects that are meant for Flux v2 releases, and of a kind or group that no cluster serves.
func (c *Change) checkKinds() {
	for _, o := range c.after.Objects {
		group := o.ID.Group()
		isMeant := group == fluxapi.HelmGroup || (strings.EqualFold(o.ID.Kind, fluxapi.HelmRelease) && strings.Contains(group, "toolkit"))
		if !isMeant || o.IsRelease() || o.Origin.File == nil || !c.after.WithinPaths(o) || c.after.InChart(o.File()) {
			continue
		}
		hadIt := func(was *inventory.Object) bool { return was.ID == o.ID }
		if !slices.ContainsFunc(c.before.Objects, hadIt) {
			file, line := o.Position()
			f := audit.Invalid.At(file, line, "Flux v2 has no kind %s in %s", o.ID.Kind, o.ID.APIVersion)
			f.Remedy = "A release has the kind " + fluxapi.HelmRelease + " and the group " + fluxapi.HelmGroup + "."
			c.broken = append(c.broken, migrated.Finding{Finding: f})
		}
	}
}

// checkObjectName takes a release whose object has another name than it had, and whose Helm release has not.
func (c *Change) checkObjectName(was, is *inventory.Object) {
	isConverted := fluxapi.IsLegacy(was.ID) != fluxapi.IsLegacy(is.ID) // The hand-over sees to the old object.
	if !isConverted && mayShareCluster(was, is) && !fluxmodel.IsTrue(manifest.Get(was.Read(), "spec"), "suspend") {
		file, line := migrated.PositionOf(is, "metadata", "name")
		c.broken = append(c.broken, migrated.About(is, objectRenamed.At(file, line, "its object was %s", was.Key())))
	}
}

func (c *Change) checkIdentity(is *inventory.Object, earlier, later []fluxmodel.Identity) {
	only := func(some, others []fluxmodel.Identity) []fluxmodel.Identity {
		return subset.Where(some, func(id fluxmodel.Identity) bool { return !slices.Contains(others, id) })
	}
	lost, gained := only(earlier, later), only(later, earlier)
	if len(lost) == 0 || len(gained) == 0 {
		return
	}
	for _, part := range []struct{ what, field, was, is string }{
		{"Helm name", "releaseName", lost[0].Name, gained[0].Name},
		{"target namespace", "targetNamespace", lost[0].Namespace, gained[0].Namespace},
		{"storage namespace", "storageNamespace", lost[0].Storage, gained[0].Storage},
	} {
		if part.was == part.is || strings.Contains(part.was+part.is, "${") { // What a variable holds is not known.
			continue
		}
		file, line := migrated.PositionOf(is, "spec", part.field)
		f := identityChanged.At(file, line, "its %s was %s, and is %s", part.what, part.was, part.is)
		if is.Overlay != nil {
			f.Message += " in " + is.OverlayDir()
		}
		c.broken = append(c.broken, migrated.About(is, f))
	}
}

// checkPatches finds the new patches whose target selects a legacy release, where that was converted before the change.
func (c *Change) checkPatches(was, is *inventory.Object) {
	if !fluxapi.IsRelease(was.ID) || !fluxapi.IsRelease(is.ID) {
		return
	}
	withTarget := func(o *inventory.Object) []*overlay.Patch {
		return slices.DeleteFunc(migrated.LegacyPatches(o), func(p *overlay.Patch) bool { return p.Target == nil })
	}
	// A patch of a shared kustomization may still serve a legacy release of another overlay.
	if patches := withTarget(is); len(patches) > len(withTarget(was)) && !c.isInUse(patches[len(patches)-1]) {
		c.broken = append(c.broken, migrated.LatePatchFinding(is, patches[len(patches)-1]))
	}
}

func (c *Change) isInUse(p *overlay.Patch) bool {
	return slices.ContainsFunc(c.after.Objects, func(o *inventory.Object) bool {
		return o.Built != nil && slices.ContainsFunc(o.Built.Steps, func(s overlay.Step) bool { return s.Patch == p })
	})
}

// waiting names the clusters of which the change converts a release, and that are not recorded as handed over.
func (c *Change) waiting() (clusters []string) {
	for _, o := range c.converted {
		for _, cluster := range c.after.NotHandedOver(o.Clusters) {
			if c.after.Exists(cluster) && c.after.IsFor(cluster) {
				clusters = append(clusters, cluster.Name)
			}
		}
	}
	return subset.SortedSet(clusters)
}

// hold keeps the migration's own change from being merged early. Against HEAD, a change is a commit to be, and no merge.
func (c *Change) hold(r *report.Report) {
	waiting := c.waiting()
	if len(waiting) == 0 {
		return
	}
	const text = "Do not merge this before the hand-over of %s: while Flux v1 and the Helm Operator run, releases get uninstalled, " +
		"or have two controllers. `migrate cutover run` says when to merge."
	names := rules.Abridge(waiting, 10)
	if names == "." { // The name of a cluster that is assumed to sync the whole repository.
		names = "the cluster"
	}
	r.NextSteps = append([]string{fmt.Sprintf(text, names)}, r.NextSteps...)
	if c.after.Config.HandedOver == nil || c.revision == "HEAD" {
		return
	}
	for _, name := range waiting {
		const text = "%s does not list the cluster %q under `%s`"
		r.Findings = append(r.Findings, notHandedOver.At(config.FileName, 1, text, c.revision, name, config.HandedOverKey))
	}
}

// Blocked returns the earlier state, with the releases selected that a report has as blocked. It is nil if there is none.
func (c *Change) Blocked(r *report.Report) *inventory.Repository {
	wanted := map[identity]bool{}
	for _, row := range r.Releases {
		if was := c.earlier[c.releases[identifyRow(row)]]; was != nil && row.Status == report.Blocked {
			wanted[identify(was)] = true
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	earlier := *c.before
	earlier.Config.Values = c.after.Config.Values
	earlier.Only = func(o *inventory.Object) bool { return o.IsRelease() && wanted[identify(o)] }
	return &earlier
}

// Inherit takes the report of that earlier state. Its blockers are not the change's.
func (c *Change) Inherit(earlier *report.Report) {
	for _, row := range earlier.Releases {
		for _, f := range row.Findings {
			c.blockedBefore[fault{f.Rule, f.Message, identifyRow(row)}] = f.Severity == report.Blocker
		}
	}
}

// isInherited returns a test for the findings of a release that it had before the change.
func (c *Change) isInherited() func(report.Release, report.Finding) bool {
	inherited := map[report.Finding]bool{}
	for _, f := range c.inherited {
		inherited[f.Finding] = f.Release != nil
	}
	return func(row report.Release, f report.Finding) bool {
		release := c.releases[identifyRow(row)]
		return inherited[f] || (c.earlier[release] != nil && c.blockedBefore[c.faultOf(f, release)])
	}
}
