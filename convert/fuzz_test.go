package convert

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/report"
)

// FuzzConvert converts a whole repository, given as a txtar archive. Whatever it holds, the run must end, each changed
// file must parse, and a second run must find nothing more to convert.
func FuzzConvert(f *testing.F) {
	scenarios, _ := filepath.Glob("../testdata/fixtures/scenarios/*.txtar")
	for _, name := range scenarios {
		archive, err := txtar.ParseFile(name)
		if err != nil {
			f.Fatal(err)
		}
		archive.Comment = nil
		archive.Files = slices.DeleteFunc(archive.Files, func(file txtar.File) bool { return strings.HasSuffix(file.Name, "want") })
		f.Add(string(txtar.Format(archive)))
	}
	f.Fuzz(func(t *testing.T, text string) {
		before := files{}
		for _, file := range txtar.Parse([]byte(text)).Files {
			if filepath.IsLocal(file.Name) && filepath.ToSlash(filepath.Clean(file.Name)) == file.Name && file.Name != "." {
				before[file.Name] = string(file.Data)
			}
		}
		options := config.Config{GitURL: "https://git.example.com/config"}
		plan, after := before.converted(t, options)
		for name, text := range after {
			if err := manifest.Parse(name, []byte(text)).Err; err != nil && text != before[name] {
				t.Fatalf("%s no longer parses: %v", name, err)
			}
		}
		blocked := slices.ContainsFunc(plan.Report().Releases, func(r report.Release) bool { return r.Status == report.Blocked })
		if _, again := after.converted(t, options); !blocked && !maps.Equal(after, again) {
			t.Fatalf("a second run changed\n%s\ninto\n%s", after, again)
		}
	})
}
