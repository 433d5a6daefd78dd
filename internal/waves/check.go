package waves

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

var (
	otherChanges = rules.Declare(rules.Rule{
		ID: "other-cluster-changes", Severity: report.Blocker, Scope: report.ScopeCluster,
		Title:  "A cluster that --for-cluster leaves out would build something else",
		Why:    "A wave changes only the clusters that it names.",
		Remedy: "If that cluster should get the change, name it too.",
	})
	moveTogether = rules.Declare(rules.Rule{
		ID: "clusters-move-together", Severity: report.Blocker, Scope: report.ScopeCluster,
		Title: "Clusters that sync one folder must move together",
		Why:   "A folder in a cluster's sync paths cannot be forked, and converting it would reach the others. No file was changed.",
		Remedy: "Name those clusters too. Or first give each a folder of its own with that file, " +
			"or an overlay of its own that includes the shared folder.",
	})
	removalWaits = rules.Declare(rules.Rule{
		ID: "shared-removal-waits", Severity: report.Warning, Scope: report.ScopeCluster,
		Title:  "An object stays, because other clusters sync the same folder",
		Why:    "They still need it. This cluster's sync objects go on leaving fluxd and the operator out, and apply the rest.",
		Remedy: "Convert the other clusters with the same options. It goes with the last of them.",
	})
	movedBreaks = rules.Declare(rules.Rule{
		ID: "moved-cluster-breaks", Severity: report.Blocker, Scope: report.ScopeCluster,
		Title:  "A cluster that has moved would lose something that it runs",
		Why:    "Each wave converts the shared files afresh, and they no longer give it that. No file was changed.",
		Remedy: "Clear the release's blocker, which `migrate inspect` shows, or undo the change to the shared file.",
	})
	editSpreads = rules.Declare(rules.Rule{
		ID: "fork-edit-spreads", Severity: report.Blocker, Scope: report.ScopeCluster,
		Title: "An edit that was made for other clusters would change this one as it moves",
		Why:   "The cluster would build from a converted copy that no longer says what its own files do. No file was changed.",
		Remedy: "Make the same change in the files from which this cluster builds now. " +
			"If it is for the other clusters only, move it to a patch in their overlays.",
	})
	markerOutside = rules.Declare(rules.Rule{
		ID: "fork-outside-automation", Severity: report.Warning, Scope: report.ScopeCluster,
		Title:  "A fork with image markers lies outside the path of the cluster's image automation",
		Why:    "Those images are not updated until the last wave removes the fork.",
		Remedy: "Set `update.path` of the ImageUpdateAutomation to a folder that holds the fork.",
	})
)

// command is the one that converts for some clusters.
func command(clusters []string) string {
	words := []string{"migrate convert --write"}
	for _, name := range subset.SortedSet(clusters) {
		words = append(words, "--for-cluster "+edit.ShellQuote(name))
	}
	return strings.Join(words, " ")
}

// check builds every cluster in the result. One that the run is not for must build what it does on disk, and one that
// it is for must build what it does in its side's own tree.
func (w *wave) check(l *layout, mixed *inventory.Repository) {
	disk := w.disk
	if Begun(disk.Tree) || disk.Live != nil { // Its own clusters may have gone with their fluxds.
		disk = w.legacy.Later(disk.Tree)
	}
	was, is := appliedIn(disk), appliedIn(mixed)
	clusters := w.legacy.DeployedClusters()
	for _, s := range w.sides {
		wanted := appliedIn(s.repo)
		for _, c := range subset.Where(clusters, s.has) {
			if !w.selected[c.Name] {
				w.checkUnchanged(c, was.of(c), is.of(c))
				continue
			}
			w.checkConverted(c, wanted.of(c), is.of(c))
			w.checkAutomation(l, is.of(c))
			if w.lock.sideOf(c.Name).Name != legacySide {
				w.checkKept(c, was.of(c), is.of(c))
			}
		}
		if !s.isLegacy() {
			w.checkEdits(s, disk)
		}
	}
}

// CheckOthers names each cluster that --for-cluster leaves out, and that builds something else in a later tree.
func CheckOthers(before, after *inventory.Repository) (findings []report.Finding) {
	if len(before.Config.ForClusters) == 0 {
		return nil
	}
	was, is := appliedIn(before), appliedIn(after)
	for _, c := range slices.DeleteFunc(before.DeployedClusters(), before.IsFor) {
		findings = append(findings, changedFor(c, was.of(c).compare(is.of(c)))...)
	}
	return findings
}

func changedFor(c *inventory.Cluster, differences []difference) []report.Finding {
	if len(differences) == 0 {
		return nil
	}
	file, line := differences[0].position()
	return []report.Finding{otherChanges.At(file, line, "in %s, %s", c.Name, summary(differences))}
}

func summary(differences []difference) string {
	if len(differences) == 1 {
		return differences[0].String()
	}
	return fmt.Sprintf("%s (the first of %d differences)", differences[0], len(differences))
}

func (w *wave) checkUnchanged(c *inventory.Cluster, was, is build) {
	// A removal that waited for the selected clusters now takes effect.
	waited := func(d difference) bool {
		return w.sideOf(c.Name).config.RemoveFluxV1 && d.before != nil && d.after == nil &&
			slices.ContainsFunc(inventory.Names(d.before.Clusters), w.isSelected)
	}
	for _, f := range changedFor(c, slices.DeleteFunc(was.compare(is), waited)) {
		if w.lock.sideOf(c.Name).Name != legacySide {
			f.Remedy = "If that cluster should get the change, run `" + command([]string{c.Name}) + "` first, or name it too."
		}
		w.findings = append(w.findings, f)
	}
}

func (w *wave) checkConverted(c *inventory.Cluster, wanted, is build) {
	differences := wanted.compare(is)
	stays := func(d difference) bool {
		return d.before == nil && d.after != nil && w.sideOf(c.Name).config.RemoveFluxV1
	}
	for _, d := range subset.Where(differences, stays) {
		file, line := d.position()
		w.findings = append(w.findings, removalWaits.At(file, line, "%s %s stays for %s", d.after.ID.Kind, d.after.ID, w.others(c, file)))
	}
	if differences = slices.DeleteFunc(differences, stays); len(differences) > 0 {
		file, line := differences[0].position()
		w.findings = append(w.findings, moveTogether.At(file, line, "%s shares this file's folder with %s; without them, %s",
			c.Name, w.others(c, file), summary(differences)))
	}
}

// others lists the clusters of other sides that sync a file, as a plain manifest or in an overlay that c syncs too.
func (w *wave) others(c *inventory.Cluster, file string) string {
	holdsFile := func(o *inventory.Overlay) bool {
		return slices.Contains(o.Clusters, c) && slices.ContainsFunc(o.Root.Reach(), func(k *overlay.Kustomization) bool {
			return tree.Within(file, k.Dir) || slices.Contains(k.Files(), file)
		})
	}
	found := subset.Where(w.legacy.Clusters, func(other *inventory.Cluster) bool {
		return !w.sideOf(c.Name).has(other) && (other.Scans(file) || slices.ContainsFunc(other.Overlays, holdsFile))
	})
	if len(found) == 0 {
		return "other clusters"
	}
	return rules.Abridge(inventory.Names(found), 10)
}

// checkKept finds a release that would be a legacy one again, or a source that would go while it is in use.
func (w *wave) checkKept(c *inventory.Cluster, was, is build) {
	inUse := map[string]bool{}
	for _, o := range is.objects {
		spec := manifest.Get(o.Node(), "spec")
		inUse[manifest.Str(spec, "sourceRef", "name")], inUse[manifest.Str(spec, "chart", "spec", "sourceRef", "name")] = true, true
	}
	for _, d := range was.compare(is) {
		switch file, line := d.position(); {
		case d.before == nil:
		case d.after != nil && fluxapi.IsRelease(d.before.ID) && fluxapi.IsLegacy(d.after.ID):
			w.findings = append(w.findings, movedBreaks.At(file, line, "in %s, %s would be a legacy release again", c.Name, d.before.Key()))
		case d.after == nil && fluxapi.IsSource(d.before.ID) && inUse[d.before.ID.Name]:
			f := movedBreaks.At(file, line, "in %s, %s, though it is in use", c.Name, d)
			f.Remedy = "Move the source to a file of your own, which later waves leave alone."
			w.findings = append(w.findings, f)
		}
	}
}

// spreading are the aspects in which an edit could have been made to a legacy file too.
var spreading = []verify.Aspect{
	verify.Identity, verify.ChartSource, verify.ValueSources, verify.Values,
	verify.Presence, verify.Sources, verify.Build, verify.OtherObjects,
}

// checkEdits finds what the edits of a side's earlier clusters would change in those that come to it now.
func (w *wave) checkEdits(s *side, disk *inventory.Repository) {
	edits := w.editsOf(s)
	gains := func(c *inventory.Cluster) bool {
		was := w.lock.sideOf(c.Name).Name
		return s.has(c) && slices.ContainsFunc(edits, func(e *fileCopy) bool { return !slices.Contains(e.Sides, was) })
	}
	gaining := inventory.Names(subset.Where(w.legacy.DeployedClusters(), gains))
	if len(gaining) == 0 {
		return
	}
	type fact struct{ overlay, release, message string }
	factOf := func(d verify.Difference) (f fact) {
		if d.Overlay != nil {
			f.overlay = d.Overlay.Root.Dir
		}
		if d.Release != nil {
			f.release = d.Release.Key()
		}
		f.message = d.Message + d.Unmasked
		return f
	}
	anyway := map[fact]bool{}
	for _, d := range verify.ByHand(disk, s.repo.Later(s.written)).Differences {
		anyway[factOf(d)] = true
	}
	for _, d := range verify.ByHand(disk, s.repo).Differences {
		clusters := subset.Where(clustersOf(d), func(name string) bool { return slices.Contains(gaining, name) })
		if len(clusters) == 0 || anyway[factOf(d)] || !slices.Contains(spreading, d.Aspect) {
			continue
		}
		f := editSpreads.At(d.File, d.Line, "in %s: %s", rules.Abridge(clusters, 5), d.Message)
		if i := slices.IndexFunc(edits, func(e *fileCopy) bool { return e.origin() == d.File }); i >= 0 && edits[i].now != nil {
			f.File = edits[i].Path
		}
		f.Release = factOf(d).release
		w.findings = append(w.findings, f)
	}
}

func clustersOf(d verify.Difference) []string {
	switch {
	case d.Release != nil:
		return inventory.Names(d.Release.Clusters)
	case d.Object != nil:
		return inventory.Names(d.Object.Clusters)
	case d.Overlay != nil:
		return inventory.Names(d.Overlay.Clusters)
	}
	return nil
}

// checkAutomation finds the forks with markers that no image automation of a cluster reaches.
func (w *wave) checkAutomation(l *layout, is build) {
	var updated []string
	for _, o := range is.objects {
		if o.ID.Kind == fluxapi.ImageUpdateAutomation {
			updated = append(updated, path.Clean(manifest.Str(o.Node(), "spec", "update", "path")))
		}
	}
	forks := &lock{Forks: l.forks}
	reached := func(file string) bool { return tree.WithinAny(path.Join(w.disk.Tree.GitPrefix(), file), updated) }
	for _, o := range is.objects {
		for _, doc := range o.Documents() {
			file := doc.File.Path
			if !reached(file) && reached(forks.unforked(file)) && strings.Contains(doc.File.Text(), "$imagepolicy") {
				w.findings = append(w.findings, markerOutside.At(file, 1, "the automation updates only %s", rules.List(updated)))
			}
		}
	}
}
