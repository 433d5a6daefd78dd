package merge

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
)

// outcome is a merged document's text where the edited version wins each conflict, and where the fresh one does.
type outcome struct {
	texts     [2]string
	conflicts []Conflict
}

func agreed(text string) outcome { return outcome{texts: [2]string{text, text}} }

// mergeDocument merges the texts of a document that both versions have. base is "" if both have added it.
func mergeDocument(base, edited, fresh string) outcome {
	switch {
	case base == edited, edited == fresh:
		return agreed(fresh)
	case base == fresh:
		return agreed(edited)
	}
	o := outcome{texts: [2]string{edited, fresh}}
	byLines := func(winner side) sequenceMerge {
		return mergeSequences(lines(base), lines(edited), lines(fresh), winner)
	}
	baseData, editedData, freshData := dataOf(base), dataOf(edited), dataOf(fresh)
	if editedData == nil || freshData == nil { // It holds only comments, or is no YAML.
		if merged := byLines(freshSide); !merged.overlaps && !merged.crowded {
			return agreed(strings.Join(merged.items, ""))
		}
		o.conflicts = []Conflict{{}}
		return o
	}
	comments := mergedComments(base, edited, fresh)
	for _, winner := range []side{editedSide, freshSide} {
		m := &nodeMerger{winner: winner}
		want, own := m.merge(nil, baseData, editedData, freshData), o.texts[winner]
		spellings := []string{strings.Join(byLines(winner).items, ""), respell(own, want), respell(fresh, want)}
		spellings = slices.DeleteFunc(spellings, func(text string) bool { return !spells(text, want, edited, fresh) })
		whole := slices.IndexFunc(spellings, func(text string) bool { return maps.Equal(commentsOf(text), comments) })
		switch {
		case len(m.conflicts) == 0 && whole >= 0:
			return agreed(spellings[whole])
		case len(m.conflicts) == 0 && len(spellings) > 0:
			o.texts[winner], o.conflicts = spellings[0], []Conflict{{Kind: Comments}}
		case len(spellings) == 0: // An anchor is in the way, so the versions stand against each other whole.
			return outcome{texts: [2]string{edited, fresh}, conflicts: append(m.conflicts, Conflict{})}
		default:
			o.texts[winner], o.conflicts = spellings[0], m.conflicts
		}
	}
	if o.texts[editedSide] == o.texts[freshSide] { // Both have left out a comment, which must not go unseen.
		o.texts = [2]string{edited, fresh}
	}
	return o
}

// dataOf returns a document with no aliases, or nil if the text has none.
func dataOf(text string) *manifest.Node {
	docs := manifest.Parse("", []byte(text)).Docs
	if len(docs) != 1 || manifest.IsNull(docs[0]) {
		return nil
	}
	return manifest.Expand(docs[0])
}

// spells reports whether a text has some data, and repeats no key unless one of its sources does.
func spells(text string, want *manifest.Node, sources ...string) bool {
	repeatsKey := func(text string) bool { return manifest.RepeatedKey(manifest.Parse("", []byte(text)).Docs[0]) != nil }
	return same(dataOf(text), want) && (!repeatsKey(text) || slices.ContainsFunc(sources, repeatsKey))
}

// respell edits a document until it has some data. It returns "" if that cannot be printed.
func respell(text string, want *manifest.Node) string {
	f := manifest.Parse("", []byte(text))
	d := f.Edit()
	reshape(d.Node(f.Docs[0]), want)
	result, problems := d.Result()
	if problems != nil {
		return ""
	}
	return string(result.Bytes())
}

// comment also matches within a string. That does no harm, as the string is the same in each spelling.
var comment = regexp.MustCompile(`(?m)(?:^|[ \t])(#[^\r\n]*)`)

func commentsOf(text string) map[string]bool {
	found := map[string]bool{}
	for _, match := range comment.FindAllStringSubmatch(text, -1) {
		found[match[1]] = true
	}
	return found
}

// mergedComments returns those that a version has added, and those that neither has deleted.
func mergedComments(base, edited, fresh string) map[string]bool {
	old, ours, theirs := commentsOf(base), commentsOf(edited), commentsOf(fresh)
	all := maps.Clone(ours)
	maps.Copy(all, theirs)
	maps.DeleteFunc(all, func(text string, _ bool) bool { return old[text] && (!ours[text] || !theirs[text]) })
	return all
}
