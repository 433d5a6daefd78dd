package convert

import (
	"flag"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/report"
)

var fuzzSeeds = flag.Int("fuzz-seeds", 2, "how many distortions of each scenario seed the fuzzer")

// distort swaps a few nodes for others, as changing single bytes seldom leaves YAML that parses.
func (f files) distort(random *rand.Rand) {
	names := slices.Sorted(maps.Keys(f))
	for range min(len(names), 3) {
		name := names[random.IntN(len(names))]
		var docs, parents []*manifest.Node
		for _, doc := range manifest.Parse(name, []byte(f[name])).Docs {
			docs = append(docs, manifest.Expand(doc))
			manifest.Walk(docs[len(docs)-1], func(n *manifest.Node) {
				if len(n.Content) > 0 {
					parents = append(parents, n)
				}
			})
		}
		if len(parents) == 0 {
			continue
		}
		into, from := parents[random.IntN(len(parents))], parents[random.IntN(len(parents))]
		at := random.IntN(len(into.Content))
		if manifest.IsMap(into) {
			at |= 1
		}
		others := []*manifest.Node{
			manifest.Null(), manifest.Map(), manifest.Seq(), manifest.String(""), manifest.Int(7),
			manifest.Copy(from), manifest.Copy(from.Content[len(from.Content)-1]),
		}
		into.Content[at] = others[random.IntN(len(others))]
		f[name] = ""
		for _, doc := range docs {
			f[name] += "---\n" + manifest.Encode(doc)
		}
	}
}

// commentsLostIn returns the lines of the comments that the parser sees, and that are in none of the other files.
func (f files) commentsLostIn(after files) (lost []string) {
	all := strings.Join(slices.Collect(maps.Values(after)), "\n")
	for name, text := range f {
		if after[name] == text || !utf8.ValidString(text) {
			continue
		}
		for _, doc := range manifest.Parse(name, []byte(text)).Docs {
			manifest.Walk(doc, func(n *manifest.Node) {
				for line := range strings.Lines(n.HeadComment + "\n" + n.LineComment + "\n" + n.FootComment) {
					if !strings.Contains(all, strings.TrimSpace(line)) {
						lost = append(lost, line)
					}
				}
			})
		}
	}
	return lost
}

// FuzzConvert converts a whole repository, given as a txtar archive. Whatever it holds, the run must end, each changed
// file must parse, no comment may be lost, and a second run must find nothing more to convert.
func FuzzConvert(f *testing.F) {
	scenarios, _ := filepath.Glob("../testdata/fixtures/scenarios/*.txtar")
	for _, name := range scenarios {
		archive, err := txtar.ParseFile(name)
		if err != nil {
			f.Fatal(err)
		}
		archive.Comment = nil
		archive.Files = slices.DeleteFunc(archive.Files, func(file txtar.File) bool { return strings.HasSuffix(file.Name, "want") })
		for seed := range uint64(*fuzzSeeds) {
			f.Add(string(txtar.Format(archive)), seed)
		}
	}
	f.Fuzz(func(t *testing.T, text string, seed uint64) {
		before := files{}
		text = strings.ReplaceAll(text, "-- --", "--") // txtar panics on a marker with no name.
		for _, file := range txtar.Parse([]byte(text)).Files {
			if filepath.IsLocal(file.Name) && filepath.ToSlash(filepath.Clean(file.Name)) == file.Name && file.Name != "." {
				before[file.Name] = string(file.Data)
			}
		}
		if seed > 0 {
			before.distort(rand.New(rand.NewPCG(seed, 0)))
		}
		defer func() {
			if r := recover(); r != nil {
				t.Fatalf("%v\n%s\n%s", r, debug.Stack(), before)
			}
		}()
		options := config.Config{GitURL: "https://git.example.com/config"}
		plan, after := before.converted(t, options)
		for name, text := range after {
			if err := manifest.Parse(name, []byte(text)).Err; err != nil && text != before[name] {
				t.Fatalf("%s no longer parses: %v", name, err)
			}
		}
		if lost := before.commentsLostIn(after); len(lost) > 0 {
			t.Fatalf("the comments %q are lost from\n%s", lost, before)
		}
		blocked := slices.ContainsFunc(plan.Report().Releases, func(r report.Release) bool { return r.Status == report.Blocked })
		if _, again := after.converted(t, options); !blocked && !maps.Equal(after, again) {
			t.Fatalf("a second run changed files: %s\nof\n%s", cmp.Diff(after, again), before)
		}
	})
}
