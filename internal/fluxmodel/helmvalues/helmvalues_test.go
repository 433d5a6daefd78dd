package helmvalues

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
)

// shipped are the Helms of the operators and of the targets.
var shipped = []Version{Tiller, "3.1.2", "3.5.4", "3.7.0", "3.11.1", "3.13.3", "3.16.1", "3.17.1", "3.19.2", "4.2.0"}

// sample is a chart and the values of a release.
type sample struct {
	name string
	// files are the chart's.
	files  map[string]string
	values string
	// want has a line "VERSION RESULT" for each version from which the result is another.
	want string
}

// samples reads testdata. Each archive holds a chart, with the files "given" and "want". A folder with a values.yaml
// gets a Chart.yaml if it has none.
func samples(t *testing.T) (all []sample) {
	t.Helper()
	names, _ := filepath.Glob("testdata/*.txtar")
	if len(names) == 0 {
		t.Fatal("no samples")
	}
	for _, name := range names {
		archive, err := txtar.ParseFile(name)
		if err != nil {
			t.Fatal(err)
		}
		files := map[string]string{}
		for _, f := range archive.Files {
			files[f.Name] = string(f.Data)
			if dir, ok := strings.CutSuffix(f.Name, "values.yaml"); ok && files[dir+"Chart.yaml"] == "" {
				files[dir+"Chart.yaml"] = chartYAML(filepath.Base("top/" + dir))
			}
		}
		s := sample{filepath.Base(name), files, files["given"], files["want"]}
		delete(files, "given")
		delete(files, "want")
		all = append(all, s)
	}
	return all
}

func chartYAML(name string) string { return "apiVersion: v1\nversion: 1.0.0\nname: " + name + "\n" }

func (s sample) load(t *testing.T) (*chart.Chart, table) {
	t.Helper()
	var files []*loader.BufferedFile
	for name, text := range s.files {
		files = append(files, &loader.BufferedFile{Name: name, Data: []byte(text)})
	}
	c, err := loader.LoadFiles(files)
	if err != nil {
		t.Fatal(err)
	}
	values, err := chartutil.ReadValues([]byte(s.values))
	if err != nil {
		t.Fatal(err)
	}
	return c, values
}

// refused is the start of a result for which Helm renders nothing.
const refused = "refused"

// predict returns the values as JSON, or why Helm refuses them.
func predict(v Version, c *chart.Chart, values table) string {
	resolved, err := v.Resolve(c, nil, values)
	if err != nil {
		return refused + ": " + err.Error()
	}
	if violations := v.CheckSchemas(resolved).Violations; v != Tiller && len(violations) > 0 {
		return refused + ": " + strings.Join(violations, "; ")
	}
	raw, _ := json.Marshal(resolved.Values)
	return string(raw)
}

func TestSamples(t *testing.T) {
	for _, s := range samples(t) {
		t.Run(s.name, func(t *testing.T) {
			c, values := s.load(t)
			var lines []string
			last := ""
			for _, v := range shipped {
				if result := predict(v, c, values); result != last {
					lines, last = append(lines, fmt.Sprintf("%s %s\n", v, result)), result
				}
			}
			if got := strings.Join(lines, ""); got != s.want {
				t.Errorf("got:\n%swant:\n%s", got, s.want)
			}
			if again, given := s.load(t); !cmp.Equal(again.Values, c.Values) || !cmp.Equal(given, values) {
				t.Error("the chart or the values were changed")
			}
		})
	}
}

func TestSchemaReachesNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the schema was downloaded") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "refuses.json")
	if err := os.WriteFile(file, []byte("false"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, schema := range []string{
		`{"$ref": "` + server.URL + `/a.json"}`, `{"$ref": "file://` + filepath.ToSlash(file) + `"}`,
		`{"$id": "` + server.URL + `/", "properties": {"a": {"$ref": "a.json"}}}`,
	} {
		for _, v := range []Version{"3.11.1", "4.2.0"} {
			c := &chart.Chart{Metadata: &chart.Metadata{Name: "c"}, Schema: []byte(schema)}
			got := v.CheckSchemas(Resolved{c, table{}})
			want := []string{"values.schema.json of c refers to another document, which is never fetched"}
			if len(got.Violations) > 0 || !slices.Equal(got.Unchecked, want) {
				t.Errorf("Helm %s with %s: %+v", v, schema, got)
			}
			if got := Version("4.3.3").CheckSchemas(Resolved{c, table{}}); len(got.Violations) != 1 || len(got.Unchecked) > 0 {
				t.Errorf("Helm 4.3.3 with %s: %+v", schema, got)
			}
		}
	}
}

func TestMergeChangesNeitherSide(t *testing.T) {
	base, over := table{"a": table{"b": 1}}, table{"a": table{"c": 2}}
	got := []table{Merge(base, over), base, over}
	if diff := cmp.Diff([]table{{"a": table{"b": 1, "c": 2}}, {"a": table{"b": 1}}, {"a": table{"c": 2}}}, got); diff != "" {
		t.Error(diff)
	}
}
