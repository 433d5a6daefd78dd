package syncmodel

import (
	"fmt"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/subset"
	"fluxmigrate/report"
)

// Change is a value of a patched object that fluxd's Kustomize and the target's build differently.
type Change struct {
	report.Finding
	Object *inventory.Object
	// Certain is false if that depends on which Kustomize fluxd ran, and this is not known.
	Certain bool
}

// Patches compares what merge patches do to the nulls and the types in an object's spec. Comparing two states of a
// repository cannot show that, since one Kustomize builds both. Lists are replaced whole, so they are not looked into.
func Patches(repo *inventory.Repository, target fluxapi.Target) (all []Change) {
	c := newCheck(repo, target)
	if !c.hadFluxd {
		return nil
	}
	for _, o := range c.applied() {
		isCustom := strings.Contains(o.ID.Group(), ".") && !strings.HasSuffix(o.ID.Group(), ".k8s.io")
		if o.Overlay == nil || !isCustom || !repo.MatchesSelect(o) {
			continue
		}
		p := &patched{object: o, target: target, documents: o.Documents()}
		p.merges = len(p.documents) - 1 + len(o.FluxPatch)
		if p.merges <= 0 {
			continue
		}
		// fluxd merged its own patch file itself, also where the overlay lists it by now.
		p.documents = slices.DeleteFunc(p.documents, func(d inventory.Document) bool { return d.Patch != nil && d.File == o.Overlay.FluxPatch })
		p.old = repo.OldKustomizes(o)
		if o.IsRelease() {
			p.walk("spec", "values")
		} else {
			p.walk("spec")
		}
		all = append(all, p.changes...)
	}
	return all
}

// patched is an object with at least one merge patch.
type patched struct {
	object *inventory.Object
	target fluxapi.Target
	old    []fluxapi.OldKustomize
	// documents are those that fluxd's Kustomize merged, and merges counts the patches that the target's does.
	documents []inventory.Document
	merges    int
	changes   []Change
}

// setting is one document's value for a field.
type setting struct {
	inventory.Document
	manifest.Field
}

func (p *patched) walk(path ...string) {
	var settings []setting
	var keys []string
	for _, d := range p.documents {
		if f := manifest.Lookup(d.Node, path...); f.Key != nil {
			f.Value = manifest.Resolve(f.Value)
			settings = append(settings, setting{d, f})
			keys = append(keys, manifest.Keys(f.Value)...)
		}
	}
	built := manifest.Get(p.object.Node(), path...)
	switch {
	case len(settings) == 0:
	case manifest.IsMap(built):
		for _, key := range subset.SortedSet(keys) {
			p.walk(append(slices.Clip(path), key)...)
		}
	case len(settings) == 1 && settings[0].Patch == nil && manifest.IsNull(settings[0].Value) && manifest.IsNull(built):
		p.compareNull(settings[0], path)
	case len(settings) > 1 && manifest.IsScalar(built):
		p.compareType(settings, built, path)
	}
}

// What a build leaves of a value.
const (
	dropped  = "absent"
	null     = "null"
	text     = "text"
	nullText = `the text "null"`
)

func (p *patched) compareNull(s setting, path []string) {
	is := null
	switch {
	case s.Value.Value == "" || !p.target.Has(fluxapi.PatchKeepsNulls):
		is = dropped
	case p.merges > 1 && p.target.Has(fluxapi.SecondPatchQuotesNulls):
		is = nullText
	}
	remedy := "To keep it absent, delete the line: a null removes a chart's default. To keep a null, set it after the last patch, " +
		"with a JSON patch."
	p.compare(s, path, is, remedy, func(old fluxapi.OldKustomize) string {
		if old == fluxapi.Kustomize2 || len(p.documents) == 1 {
			return null
		}
		return dropped
	})
}

// compareType looks at a number or a boolean that a patch puts over text.
func (p *patched) compareType(settings []setting, built *manifest.Node, path []string) {
	last := settings[len(settings)-1]
	written := typeOf(last.Value)
	overText := slices.ContainsFunc(settings[:len(settings)-1], func(s setting) bool { return typeOf(s.Value) == text })
	if !overText || (written != "a number" && written != "a boolean") || built.Value != last.Value.Value {
		return
	}
	is := typeOf(built)
	remedy := "Write it with the same type in the base and in the patch: in quotes in both, or in neither."
	p.compare(last, path, is, remedy, func(old fluxapi.OldKustomize) string {
		switch old {
		case fluxapi.Kustomize2:
			return written
		case fluxapi.Kustomize3:
			return text
		default:
			return is
		}
	})
}

func typeOf(n *manifest.Node) string {
	switch {
	case n.Tag == "!!bool" || manifest.IsOldBoolean(n):
		return "a boolean"
	case n.Tag == "!!str":
		return text
	case n.Tag == "!!int" || n.Tag == "!!float":
		return "a number"
	}
	return ""
}

// compare records a change if one of the Kustomizes that fluxd may have run left something else than the target's does.
func (p *patched) compare(s setting, path []string, is, remedy string, was func(fluxapi.OldKustomize) string) {
	differing := slices.DeleteFunc(slices.Clone(p.old), func(old fluxapi.OldKustomize) bool { return was(old) == is })
	if len(differing) == 0 {
		return
	}
	change := Change{Object: p.object, Certain: len(differing) == len(p.old)}
	before := fmt.Sprintf("was %s under fluxd's Kustomize %s", was(differing[0]), differing[0])
	if !change.Certain {
		before = fmt.Sprintf("was %s if fluxd ran Kustomize %s", was(differing[0]), differing[0])
	}
	message := fmt.Sprintf("once patched, %s %s, and is %s under Flux %s", strings.Join(path, "."), before, is, p.target.Name)
	change.Finding = at(changesObject, s.Document, s.Key, "%s", message)
	if p.object.IsRelease() {
		change.Release, change.Message = p.object.Key(), message
	}
	change.Remedy = remedy
	p.changes = append(p.changes, change)
}
