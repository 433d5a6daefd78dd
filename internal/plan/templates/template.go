package templates

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// template is one file that a pipeline fills in.
type template struct {
	source *manifest.File
	// filled is what the pipeline could commit: each placeholder is a word that is valid in a name, and that only this
	// template has.
	filled *manifest.File
	// placeholders holds the placeholder that each such word stands for.
	placeholders map[string]string
	restorer     *strings.Replacer
}

// fill returns the template with a number that no other has.
func fill(source *manifest.File, entry *config.Templates, number int) *template {
	t := &template{source: source, placeholders: map[string]string{}}
	longestFirst := slices.SortedFunc(slices.Values(entry.Placeholders), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var forth, back []string
	for i, placeholder := range longestFirst {
		word := fmt.Sprintf("zq%dv%dz", number, i)
		forth, back = append(forth, placeholder, word), append(back, word, placeholder)
		t.placeholders[word] = placeholder
	}
	name := path.Join(entry.Into, fmt.Sprintf("zq%dz.yaml", number))
	t.filled = manifest.Parse(name, []byte(strings.NewReplacer(forth...).Replace(string(source.Bytes()))))
	t.restorer = strings.NewReplacer(append(back, name, source.Path)...)
	return t
}

// placeholderIn returns the first of the template's placeholders whose word is in one text and not in another, or "".
func (t *template) placeholderIn(text, notIn string) (found string) {
	for word, placeholder := range t.placeholders {
		if strings.Contains(text, word) && !strings.Contains(notIn, word) && (found == "" || placeholder < found) {
			found = placeholder
		}
	}
	return found
}

// names returns the "namespace/name" of each of its releases.
func (t *template) names() (names []string) {
	for _, o := range t.filled.Objects() {
		if id := manifest.IDOf(o.Node); fluxapi.IsLegacy(id) {
			names = append(names, nameOf(id))
		}
	}
	return names
}

func nameOf(id manifest.ID) string { return cmp.Or(id.Namespace, "default") + "/" + id.Name }

// find returns the declared templates that hold a legacy release, within the paths that the user asked about.
func find(repo *inventory.Repository) (all []*template) {
	for _, name := range repo.Tree.Files() {
		entry := repo.TemplatesOf(name)
		if entry == nil || repo.IsReadOnly(name) || !repo.Selects(name) {
			continue
		}
		if f := repo.Tree.Parse(name); fluxapi.MentionsLegacy(f.Text()) > 0 {
			all = append(all, fill(f, entry, len(all)))
		}
	}
	return all
}

// batches parts the templates so that no two of a batch define the same release.
func batches(all []*template) (parts [][]*template) {
	next := map[string]int{}
	for _, t := range all {
		part := 0
		for _, name := range t.names() {
			part = max(part, next[name])
		}
		for _, name := range t.names() {
			next[name] = part + 1
		}
		if part == len(parts) {
			parts = append(parts, nil)
		}
		parts[part] = append(parts[part], t)
	}
	return parts
}
