package verify

import (
	"fmt"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
)

// counterpart returns a tree's overlay in the folder of another tree's, or nil.
func counterpart(r *inventory.Repository, o *inventory.Overlay) *inventory.Overlay {
	if o == nil {
		return nil
	}
	byDir := func(o *inventory.Overlay, dir string) int { return strings.Compare(o.Root.Dir, dir) }
	i, ok := slices.BinarySearchFunc(r.Overlays, o.Root.Dir, byDir)
	if !ok {
		return nil
	}
	return r.Overlays[i]
}

// builds checks that each overlay builds as well as it did.
func (c *comparison) builds() []Difference {
	var all []Difference
	c.broken = map[*inventory.Overlay]bool{}
	for _, is := range c.after.Overlays {
		was := counterpart(c.before, is)
		add := func(file string, line int, format string, args ...any) {
			all = append(all, Difference{Overlay: was, Aspect: Build, File: file, Line: line, Message: fmt.Sprintf(format, args...)})
		}
		switch {
		case was == nil && is.Err != nil:
			add(is.Root.File.Path, 1, "the new overlay %s does not build: %v", is.Root.Dir, is.Err)
		case was == nil:
			for _, gap := range is.Root.Gaps {
				if gap.Kind == overlay.Missing {
					add(is.Root.File.Path, gap.Line, "the new overlay %s does not build: %s is missing", is.Root.Dir, gap.Name)
				}
			}
		case (is.Err != nil && was.Err == nil) || (is.Failed && !was.Failed):
			add(is.Root.File.Path, 1, "overlay %s no longer builds: %v", is.Root.Dir, is.Err)
			c.broken[was] = is.Failed
		default:
			// A build with a remote base lets a patch match nothing, where Kustomize itself would stop.
			for _, p := range newlyUnmatched(was, is) {
				if id := manifest.IDOf(p.Body.Node); p.Target == nil && (fluxapi.IsLegacy(id) || fluxapi.IsRelease(id)) {
					add(p.Body.Path(), p.Body.Line(p.Body.Node.Line),
						"overlay %s no longer builds: the patch for %s matches nothing", is.Root.Dir, id)
				}
			}
			known, converted := missingFiles(was), legacyCount(is) < legacyCount(was)
			for _, k := range is.Root.Reach() {
				if bare := k.BarePatches(); len(bare) > 0 && converted && slices.ContainsFunc(is.Objects, isOnFluxV2) {
					add(k.File.Path, bare[0].Line, "Flux v2 cannot build overlay %s: write this entry as `- path: FILE`", is.Root.Dir)
				}
				for _, gap := range k.Gaps {
					if gap.Kind == overlay.Missing && !known[listedFile{k.Dir, gap.Name}] {
						add(k.File.Path, gap.Line, "overlay %s no longer builds: %s is missing", is.Root.Dir, gap.Name)
					}
				}
			}
		}
	}
	return all
}

func isOnFluxV2(o *inventory.Object) bool { return fluxapi.IsRelease(o.ID) }

func legacyCount(o *inventory.Overlay) int { return len(only(o.Objects, fluxapi.IsLegacy)) }

// listedFile is an entry of the kustomization in a folder.
type listedFile struct{ dir, name string }

func missingFiles(o *inventory.Overlay) map[listedFile]bool {
	missing := map[listedFile]bool{}
	for _, k := range o.Root.Reach() {
		for _, gap := range k.Gaps {
			missing[listedFile{k.Dir, gap.Name}] = true
		}
	}
	return missing
}

// newlyUnmatched returns the patches that match nothing, without those that matched nothing before.
func newlyUnmatched(was, is *inventory.Overlay) []*overlay.Patch {
	type patchKey struct{ dir, target, name string }
	key := func(p *overlay.Patch) patchKey {
		return patchKey{p.Owner.Dir, manifest.Str(p.Target, "name"), manifest.IDOf(p.Body.Node).Name}
	}
	known := map[patchKey]int{}
	for _, step := range was.Unmatched {
		known[key(step.Patch)]++
	}
	var patches []*overlay.Patch
	for _, step := range is.Unmatched {
		known[key(step.Patch)]--
		if known[key(step.Patch)] < 0 {
			patches = append(patches, step.Patch)
		}
	}
	return patches
}

// stalePatches names the likely cause where a release differs: a target that still selects the legacy API. By itself
// that is no fault, as the patch may serve a release that stays in another overlay.
func (c *comparison) stalePatches(found []Difference) []Difference {
	var all []Difference
	seen := map[*inventory.Object]bool{}
	for _, d := range found {
		is := counterpart(c.after, d.Overlay)
		if d.Release == nil || is == nil || d.Aspect.IsDefault() || seen[d.Release] {
			continue
		}
		seen[d.Release] = true
		for _, p := range newlyUnmatched(d.Overlay, is) {
			if p.Target != nil && p.Selects(d.Release.ID) {
				all = append(all, Difference{
					Release: d.Release, Overlay: d.Overlay, Aspect: Build, File: p.Entry.File.Path, Line: p.Target.Line,
					Message: "this patch's target selected the legacy release, and now matches nothing",
				})
			}
		}
	}
	return all
}
