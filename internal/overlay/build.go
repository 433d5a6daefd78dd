package overlay

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"fluxmigrate/internal/manifest"
)

// Build is what Kustomize makes of one overlay.
type Build struct {
	Root *Kustomization
	// Layers start with the root's.
	Layers  []*Layer
	Objects []*Object
	// Unmatched are the patches that changed none of the objects.
	Unmatched []Step
	// Err says why `kustomize build` fails. It is nil if only remote bases, missing files or plugins are in the way.
	Err error
	// Failed is true if nothing could be built, even with the parts that fail left out.
	Failed bool
}

// Object is one built object.
type Object struct {
	// Node has no meaningful lines.
	Node *manifest.Node
	// Origin and Layer say where the object is defined. They are zero for a generated one.
	Origin manifest.Object
	Layer  *Layer
	// Steps are the patches that hit it and the renames that reach it, in order.
	Steps []Step
}

// Build builds an overlay in memory, without its gaps.
func (g *Graph) Build(root *Kustomization) *Build {
	b := &Build{Root: root, Failed: true}
	var u unfolder
	top, err := u.unfold(root, nil, 0)
	if err != nil {
		b.Err = err
		return b
	}
	b.Layers = u.layers
	incomplete := root.IsComponent() || root.HasGap(Remote, Missing, Generator)
	for _, level := range []leniency{strict, unmatchedPatches, unresolvedReferences} {
		if incomplete && level == strict {
			continue
		}
		s := &stage{graph: g, fs: filesys.MakeFsInMemory(), leniency: level}
		dir := s.layer(top)
		var built resmap.ResMap
		if err = s.err; err == nil {
			built, err = s.run(dir)
		}
		if err == nil {
			b.collect(built, s.origins, u.steps)
			if incomplete {
				b.Err = nil
			}
			return b
		}
		if b.Err == nil {
			b.Err = readable(err)
		}
	}
	return b
}

func (b *Build) collect(built resmap.ResMap, origins []origin, steps []Step) {
	b.Failed = false
	matched := map[int]bool{}
	for _, resource := range built.Resources() {
		o := &Object{Node: resource.YNode()}
		manifest.Walk(o.Node, func(n *manifest.Node) { n.Tag = n.ShortTag() }) // Some filters leave it empty.
		if i, err := strconv.Atoi(manifest.Str(manifest.Take(o.Node, originKey).Value)); err == nil && i < len(origins) {
			o.Origin, o.Layer = origins[i].object, origins[i].layer
			o.Steps = o.Layer.Renames()
		}
		for _, f := range manifest.Fields(o.Node) {
			number, isMark := strings.CutPrefix(f.Key.Value, patchKey)
			order, _ := strconv.Atoi(number)
			if i, found := slices.BinarySearchFunc(steps, order, func(s Step, order int) int { return s.Order - order }); isMark && found {
				manifest.Take(o.Node, f.Key.Value)
				o.Steps, matched[order] = append(o.Steps, steps[i]), true
			}
		}
		slices.SortFunc(o.Steps, func(a, b Step) int { return cmp.Compare(a.Order, b.Order) })
		b.Objects = append(b.Objects, o)
	}
	for _, step := range steps {
		if !matched[step.Order] {
			b.Unmatched = append(b.Unmatched, step)
		}
	}
}

// building guards the library's global state: its schema, and the process's log and stderr, to which it writes.
var building sync.Mutex

func (s *stage) run(dir string) (built resmap.ResMap, err error) {
	building.Lock()
	defer building.Unlock()
	if s.deprecated {
		defer mute()()
	}
	if s.ownSchema {
		openapi.ResetOpenAPI()
		defer openapi.ResetOpenAPI()
	}
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("kustomize stopped: %v", r)
		}
	}()
	return krusty.MakeKustomizer(&krusty.Options{
		Reorder:          krusty.ReorderOptionNone,
		LoadRestrictions: types.LoadRestrictionsNone,
		PluginConfig:     types.DisabledPluginConfig(),
	}).Run(s.fs, dir)
}

// mute stops Kustomize's remarks on deprecated fields, which it offers no way to turn off, until the result is called.
func mute() (restore func()) {
	stderr, logOutput := os.Stderr, log.Writer()
	log.SetOutput(io.Discard)
	os.Stderr = nil // Writes to a nil file fail, and Kustomize ignores that.
	return func() {
		os.Stderr = stderr
		log.SetOutput(logOutput)
	}
}

var (
	// Kustomize's errors name staged paths, and some quote a whole patch or object, which may hold a secret.
	stagedPath = regexp.MustCompile(`(accumulating (resources|components)( from '[^']*')?|accumulation err='|accumulateDirectory|` +
		`recursed (accumulation|merging) (of|from) path '[^']*'|merging resources from '[^']*'|\w+ builtin \w+)(: "?)?`)
	quotedInput = regexp.MustCompile(`(?s)\[patch: .*?"\]|\n.*|map\[.*|\{.*|': must (build|resolve).*|': (file is not|must be a) directory.*|` + "`.*")
)

func readable(err error) error {
	text := quotedInput.ReplaceAllString(stagedPath.ReplaceAllString(err.Error(), ""), "")
	return errors.New(strings.Trim(text, `:'" `))
}
