package images

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"fluxmigrate/internal/manifest"
)

// Path leads from an object to a field. A list's index is a number in it.
type Path []string

func (p Path) String() string { return strings.Join(p, ".") }

// With returns a longer path that shares nothing with p.
func (p Path) With(keys ...string) Path { return slices.Concat(p, keys) }

// In returns the node at the path, or nil.
func (p Path) In(n *manifest.Node) *manifest.Node {
	for _, key := range p {
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(manifest.Items(n)) {
			n = manifest.Items(n)[i]
		} else {
			n = manifest.Get(n, key)
		}
	}
	return manifest.Resolve(n)
}

// Walk visits a node and all below it, with aliases followed. visit must copy a path to keep it, and returns whether
// to go deeper.
func Walk(n *manifest.Node, at Path, visit func(*manifest.Node, Path) bool) {
	n = manifest.Resolve(n)
	if n == nil || !visit(n, at) {
		return
	}
	for _, f := range manifest.Fields(n) {
		Walk(f.Value, append(at, f.Key.Value), visit)
	}
	for i, item := range manifest.Items(n) {
		Walk(item, append(at, strconv.Itoa(i)), visit)
	}
}

var (
	pathSyntax = regexp.MustCompile(`^\.?[^.\[\]\s]+(\[(\d*|\*)\])*(\.[^.\[\]\s]+(\[(\d*|\*)\])*)*$`)
	pathStep   = regexp.MustCompile(`[^.\[\]]+|\[[^\]]*\]`)
)

// expand returns the fields of an object that a path such as spec.containers[].image names.
func expand(object *manifest.Node, text string) []Path {
	if !pathSyntax.MatchString(text) {
		return nil
	}
	paths := []Path{nil}
	for _, step := range pathStep.FindAllString(text, -1) {
		var next []Path
		for _, p := range paths {
			if step != "[]" && step != "[*]" {
				next = append(next, p.With(strings.Trim(step, "[]")))
				continue
			}
			for i := range manifest.Items(p.In(object)) {
				next = append(next, p.With(strconv.Itoa(i)))
			}
		}
		paths = next
	}
	return paths
}
