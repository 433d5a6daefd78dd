package merge

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"fluxmigrate/internal/manifest"
)

// nodeMerger merges the data of one document. Its nodes have no aliases, and nil stands for a setting that is not there.
type nodeMerger struct {
	winner    side
	conflicts []Conflict
}

func same(a, b *manifest.Node) bool {
	if a == nil || b == nil {
		return a == b
	}
	return manifest.Equal(a, b)
}

func (m *nodeMerger) merge(path []string, base, edited, fresh *manifest.Node) *manifest.Node {
	all := func(is func(*manifest.Node) bool) bool { return is(edited) && is(fresh) && (base == nil || is(base)) }
	var merged *manifest.Node
	switch {
	case same(base, edited), same(edited, fresh):
		return fresh
	case same(base, fresh):
		return edited
	case all(manifest.IsMap):
		merged = m.mappings(path, base, edited, fresh)
	case all(manifest.IsSeq):
		merged = m.lists(path, manifest.Items(base), edited.Content, fresh.Content)
	case all(isBlockOfLines) && base != nil:
		if text := mergeSequences(lines(base.Value), lines(edited.Value), lines(fresh.Value), m.winner); !text.overlaps && !text.crowded {
			merged = manifest.Literal(strings.Join(text.items, ""))
		}
	}
	if merged != nil {
		return merged
	}
	m.conflicts = append(m.conflicts, Conflict{Setting: strings.Join(path, "."), Kind: kindOfConflict(edited != nil, fresh != nil)})
	if m.winner == editedSide {
		return edited
	}
	return fresh
}

func kindOfConflict(inEdited, inFresh bool) ConflictKind {
	switch {
	case !inEdited:
		return DeletedInEdited
	case !inFresh:
		return DeletedInFresh
	}
	return BothChanged
}

func isBlockOfLines(n *manifest.Node) bool {
	return manifest.IsScalar(n) && strings.HasSuffix(n.Value, "\n")
}

func (m *nodeMerger) mappings(path []string, base, edited, fresh *manifest.Node) *manifest.Node {
	keys, _ := mergeOrder(manifest.Keys(base), manifest.Keys(edited), manifest.Keys(fresh)) // The order of keys means nothing.
	var fields []manifest.Field
	for _, key := range keys {
		ours, theirs := manifest.Lookup(edited, key), manifest.Lookup(fresh, key)
		value := m.merge(append(slices.Clip(path), key), manifest.Lookup(base, key).Value, ours.Value, theirs.Value)
		fields = append(fields, manifest.Field{Key: cmp.Or(theirs.Key, ours.Key), Value: value})
	}
	return manifest.Map(fields...)
}

// lists returns nil if the lists conflict as a whole.
func (m *nodeMerger) lists(path []string, base, edited, fresh []*manifest.Node) *manifest.Node {
	if byName := [3]*manifest.Node{named(base), named(edited), named(fresh)}; !slices.Contains(byName[:], nil) {
		if _, clash := mergeOrder(manifest.Keys(byName[0]), manifest.Keys(byName[1]), manifest.Keys(byName[2])); clash {
			return nil
		}
		list := manifest.Seq()
		for _, f := range manifest.Fields(m.mappings(path, byName[0], byName[1], byName[2])) {
			list.Content = append(list.Content, f.Value)
		}
		return list
	}
	byText := map[string]*manifest.Node{}
	texts := func(items []*manifest.Node) (all []string) {
		for _, item := range items {
			text := manifest.Encode(item)
			byText[text], all = item, append(all, text)
		}
		return all
	}
	merged, list := mergeSequences(texts(base), texts(edited), texts(fresh), m.winner), manifest.Seq()
	// Both may add files to a kustomization's list. Two new arguments at one place may well be one setting.
	if isTopLevel := len(path) == 1; !merged.overlaps && (!merged.crowded || isTopLevel) {
		for i, text := range merged.items {
			if !isTopLevel || !slices.Contains(merged.items[:i], text) {
				list.Content = append(list.Content, byText[text])
			}
		}
		return list
	}
	if len(base) != len(edited) || len(base) != len(fresh) {
		return nil
	}
	for i := range base {
		list.Content = append(list.Content, m.merge(append(slices.Clip(path), strconv.Itoa(i)), base[i], edited[i], fresh[i]))
	}
	return list
}

// named returns a list as a mapping from the name of each item, or nil unless each has a name of its own.
func named(items []*manifest.Node) *manifest.Node {
	byName := manifest.Map()
	for _, item := range items {
		name := cmp.Or(manifest.Str(item, "name"), manifest.Str(item, "metadata", "name"))
		if kind := manifest.Str(item, "kind"); name != "" && kind != "" {
			name = kind + "/" + name
		}
		if name == "" || manifest.Index(byName, name) >= 0 {
			return nil
		}
		manifest.Set(byName, name, item)
	}
	return byName
}

// reshape edits a draft's node until it has some data. It keeps each node that it can, and so that node's comments.
func reshape(own, want *manifest.Node) *manifest.Node {
	switch {
	case manifest.Equal(own, want):
	case own.Alias != nil || own.Kind != want.Kind || manifest.IsScalar(own):
		return manifest.Reuse(own, manifest.Expand(want))
	case manifest.IsMap(own):
		manifest.Unmerge(own)
		var content []*manifest.Node
		for _, f := range manifest.Fields(want) {
			if old := manifest.Take(own, f.Key.Value); old.Key != nil {
				content = append(content, old.Key, reshape(old.Value, f.Value))
			} else {
				content = append(content, manifest.Expand(f.Key), manifest.Expand(f.Value))
			}
		}
		own.Content = content
	case len(own.Content) == len(want.Content):
		for i, item := range want.Content {
			own.Content[i] = reshape(own.Content[i], item)
		}
	default:
		old := own.Content
		own.Content = nil
		for _, item := range want.Content {
			if i := slices.IndexFunc(old, func(n *manifest.Node) bool { return manifest.Equal(n, item) }); i >= 0 {
				own.Content, old = append(own.Content, old[i]), slices.Delete(old, i, i+1)
			} else {
				own.Content = append(own.Content, manifest.Expand(item))
			}
		}
	}
	return own
}
