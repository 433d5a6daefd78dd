package merge

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"

	"fluxmigrate/internal/manifest"
)

// document is the text of one YAML document in one version of a file.
type document struct {
	place
	// separator is the `---` line above it, if there is one.
	separator, text string
	// fullID is as the document has it.
	fullID manifest.ID
}

// place finds a document within a version.
type place struct {
	file string
	// id has no API version. A document with no name has the name of its file, and no kind.
	id manifest.ID
	// occurrence counts the earlier documents of the file with the same id.
	occurrence int
}

func (p place) String() string {
	if p.id.Kind == "" {
		return "the file"
	}
	return p.id.Kind + " " + p.id.String()
}

// version holds the documents of the files that are not the same in all versions.
type version struct {
	files   Files
	byFile  map[string][]*document
	byPlace map[place]*document
	all     []*document
}

var separatorLine = regexp.MustCompile(`^---([ \t]+#.*|[ \t]*)\r?\n?$`)

func readVersion(files Files, names []string) *version {
	v := &version{files: files, byFile: map[string][]*document{}, byPlace: map[place]*document{}}
	for _, name := range names {
		separator, text := "", &strings.Builder{}
		for line := range strings.Lines(string(files[name])) {
			if !separatorLine.MatchString(line) {
				text.WriteString(line)
				continue
			}
			v.add(name, separator, text.String())
			separator, text = line, &strings.Builder{}
		}
		v.add(name, separator, text.String())
	}
	return v
}

func (v *version) add(file, separator, text string) {
	if separator+text == "" {
		return
	}
	d := &document{place: place{file: file}, separator: separator, text: text}
	if data := dataOf(text); data != nil {
		d.fullID = manifest.IDOf(data)
		d.id = d.fullID
		d.id.APIVersion = ""
		if d.id.Name == "" {
			d.id = manifest.ID{Name: path.Base(file)}
		}
	}
	for v.byPlace[d.place] != nil {
		d.occurrence++
	}
	v.byPlace[d.place], v.byFile[file], v.all = d, append(v.byFile[file], d), append(v.all, d)
}

// pair is one document in the three versions. It is nil in those that lack it.
type pair struct {
	base, edited, fresh *document
	// file is where the merged document goes.
	file string
}

// pairing holds every pair, by each of its documents and by its file.
type pairing struct {
	base, edited, fresh *version
	of                  map[*document]*pair
	byFile              map[string][]*pair
}

func pairDocuments(base, edited, fresh *version) *pairing {
	p := &pairing{base: base, edited: edited, fresh: fresh, of: map[*document]*pair{}, byFile: map[string][]*pair{}}
	inEdited, inFresh := successors(base, edited), successors(base, fresh)
	// movedTo holds, for a file that one version no longer has, the file to which its documents went.
	movedTo := map[string]string{}
	for _, d := range base.all {
		own := &pair{base: d, edited: inEdited[d], fresh: inFresh[d], file: d.file}
		for _, later := range []*document{own.fresh, own.edited} {
			if later != nil && later.file != d.file {
				own.file = later.file
			}
		}
		if own.file != d.file && (edited.files[d.file] == nil || fresh.files[d.file] == nil) {
			movedTo[d.file] = own.file
		}
		p.add(own)
	}
	for _, d := range fresh.all {
		if p.of[d] == nil {
			own := &pair{fresh: d, file: cmp.Or(movedTo[d.file], d.file)}
			if twin := edited.byPlace[d.place]; p.of[twin] == nil {
				own.edited = twin
			}
			p.add(own)
		}
	}
	for _, d := range edited.all {
		if p.of[d] == nil {
			p.add(&pair{edited: d, file: cmp.Or(movedTo[d.file], d.file)})
		}
	}
	return p
}

func (p *pairing) add(own *pair) {
	for _, d := range own.documents() {
		p.of[d] = own
	}
	p.byFile[own.file] = append(p.byFile[own.file], own)
}

func (own *pair) documents() []*document {
	return slices.DeleteFunc([]*document{own.fresh, own.edited, own.base}, func(d *document) bool { return d == nil })
}

// move is a way in which a document of the base may have become one at another place.
type move struct {
	from, to *document
	// A move is likelier for each of these, in this order.
	sameNamespace, sharedFolders int
	likeness                     float64
}

func likelierFirst(a, b move) int {
	return cmp.Or(b.sameNamespace-a.sameNamespace, b.sharedFolders-a.sharedFolders, cmp.Compare(b.likeness, a.likeness))
}

// successors returns what each document of the base has become in a later version. One that could as well be either
// of two has none.
func successors(base, later *version) map[*document]*document {
	found, arrived := map[*document]*document{}, map[[2]string][]*document{}
	for _, d := range later.all {
		if earlier := base.byPlace[d.place]; earlier != nil {
			found[earlier] = d
		} else {
			arrived[[2]string{d.id.Kind, d.id.Name}] = append(arrived[[2]string{d.id.Kind, d.id.Name}], d)
		}
	}
	var moves []move
	for _, d := range base.all {
		if found[d] == nil {
			moves = append(moves, possibleMoves(d, arrived[[2]string{d.id.Kind, d.id.Name}])...)
		}
	}
	slices.SortStableFunc(moves, likelierFirst)
	settled := map[*document]bool{}
	isOpen := func(m move) bool { return !settled[m.from] && !settled[m.to] }
	for i, m := range moves {
		if !isOpen(m) {
			continue
		}
		hasRival := slices.ContainsFunc(moves[i+1:], func(other move) bool {
			return (other.from == m.from || other.to == m.to) && isOpen(other) && likelierFirst(m, other) == 0
		})
		if !hasRival {
			found[m.from] = m.to
		}
		settled[m.from], settled[m.to] = true, true
	}
	return found
}

// leastLikeness is the share of lines that a moved document must keep. It is what Git asks of a renamed file.
const leastLikeness = 0.5

func possibleMoves(from *document, candidates []*document) (moves []move) {
	for _, to := range candidates {
		m := move{from: from, to: to, likeness: difflib.NewMatcherWithJunk(lines(from.text), lines(to.text), false, nil).Ratio()}
		if from.id.Namespace == to.id.Namespace {
			m.sameNamespace = 1
		}
		for part := range strings.SplitSeq(from.file, "/") {
			if slices.Contains(strings.Split(to.file, "/"), part) {
				m.sharedFolders++
			}
		}
		if m.likeness >= leastLikeness {
			moves = append(moves, m)
		}
	}
	return moves
}
