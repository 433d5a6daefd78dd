package releases

import (
	"slices"

	"fluxmigrate/internal/render"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

// NotEquivalent blocks a release whose conversion differs from the original in a way that it has not declared.
var NotEquivalent = rules.Declare(rules.Rule{
	ID: "not-equivalent", Severity: report.Blocker,
	Title:  "The converted release would not do the same",
	Why:    "Every conversion is built and compared with the original. This one differed in a way that no finding explains.",
	Remedy: "Simplify what the message names, or convert this release by hand and check it with `migrate verify --before-ref HEAD`.",
})

// verify compares the changed tree with the original. It fails if something differs undeclared, and then has blocked
// the likeliest cause.
func (c *conversion) verify(changes []tree.Change, renderer *render.Renderer) bool {
	after := c.repo.Later(c.repo.Tree.WithShared(changes))
	result := verify.Converted(c.repo, after)
	differences := slices.DeleteFunc(result.Differences, func(d verify.Difference) bool {
		r := c.index.byObject[d.Release]
		if r != nil && r.versionPatches != nil && d.At("spec", "postRenderers") { // The rendering judges them.
			return true
		}
		return r != nil && (slices.Contains(r.declared, d.Aspect) || slices.Contains(r.pass.declared, d.Aspect))
	})
	if len(differences) == 0 {
		return c.checkRendering(renderer.Compare(after, result.Pairs))
	}
	// Give up as little as may be at fault.
	found := c.withdrawAnnotations(differences) ||
		blame(differences, c.sameRelease) ||
		blame(differences, c.sameFile) ||
		blame(differences, c.sameOverlay) ||
		blame(differences[:1], func(verify.Difference) []*release { return c.releases })
	if !found {
		for _, change := range changes {
			c.uneditable[change.Path] = true
		}
	}
	return false
}

// withdrawAnnotations gives up the edits of other objects than releases, where those may have caused a difference.
func (c *conversion) withdrawAnnotations(differences []verify.Difference) (found bool) {
	for _, d := range differences {
		for _, file := range c.annotated {
			if d.Release == nil && (d.File == file || (d.Overlay != nil && readsFile(d.Overlay, file))) {
				c.uneditable[file], found = true, true
			}
		}
	}
	return found
}

// blame blocks the suspects of each difference, and reports whether there were any.
func blame(differences []verify.Difference, suspects func(verify.Difference) []*release) (found bool) {
	for _, d := range differences {
		for _, r := range suspects(d) {
			r.add(NotEquivalent, nil, "%s: %s", d.Aspect, d.Message)
			found = true
		}
	}
	return found
}

func (c *conversion) sameRelease(d verify.Difference) []*release {
	if !c.index.converts(d.Release) {
		return nil
	}
	return []*release{c.index.byObject[d.Release]}
}

func (c *conversion) sameFile(d verify.Difference) []*release {
	editedFor := map[*releaseGroup]bool{}
	for _, o := range c.editor.Owners[d.File] {
		editedFor[c.index.byObject[o].group] = true
	}
	return subset.Where(c.releases, func(r *release) bool { return editedFor[r.group] })
}

func (c *conversion) sameOverlay(d verify.Difference) []*release {
	return slices.DeleteFunc(slices.Clone(c.releases), func(r *release) bool {
		return r.Overlay == nil || (d.Overlay != r.Overlay && (d.Release == nil || d.Release.Overlay != r.Overlay))
	})
}

// checkRendering gives each converted release the findings of its rendering. It fails if one is a blocker, or has
// led to another setting.
func (c *conversion) checkRendering(outcomes []render.Outcome) bool {
	asked := c.repo.Config.ChartsDir != "" || c.repo.Config.ChartCache != ""
	again := false
	for _, outcome := range outcomes {
		r := c.index.byObject[outcome.Release]
		switch {
		case !c.index.converts(outcome.Release):
		case outcome.VersionBreaks != "" && mendVersion(c.options, r, outcome):
			again = true
		case rules.Blocks(outcome.Findings):
			r.findings = append(r.findings, outcome.Findings...)
		case asked && !outcome.Rendered:
			r.pass.notes = append(slices.Concat(r.pass.notes, outcome.Findings), outcome.Note())
		default:
			r.pass.notes = append(r.pass.notes, outcome.Findings...)
		}
	}
	return !again && !c.failed()
}
