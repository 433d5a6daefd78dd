//go:build peers

package oracle

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"sigs.k8s.io/yaml"
)

// testCase is one release. Fixtures and generated cases have one form, a txtar archive that begins with a header.
//
// Its files are the case's own folder in the Git repository, with the chart in chart/. Some names are special:
//
//	objects.yaml        ConfigMaps and Secrets that the cluster has
//	NAME -> TARGET      a symbolic link
//	NAME.tgz/           a folder that is packed as a chart archive; those in published/ make up a Helm repository
//	NAME.git/           a submodule at NAME
//
// In all of it, @NAME@ stands for the release's name, and @CHARTS@ for the URL of that Helm repository.
type testCase struct {
	header
	name, helm string
	generated  bool
	// archive is the case as it was written.
	archive *txtar.Archive
}

type header struct {
	// Helms are v2, v3 or both, which is the default. The case runs once for each.
	Helms []string `json:"helms,omitempty"`
	// Spec is that of the legacy release. Its chart is chart/ in Git, unless spec.chart has a name.
	Spec map[string]any `json:"spec,omitempty"`
	// Upgraded has the operator upgrade the release once, for a chart that only an upgrade can apply.
	Upgraded bool       `json:"upgraded,omitempty"`
	Convert  conversion `json:"convert,omitzero"`
	// EditRelease and EditChart are merged into the specs that the converter wrote, for fields that only people write.
	// A list is added to the one that is there.
	EditRelease map[string]any `json:"editRelease,omitempty"`
	EditChart   map[string]any `json:"editChart,omitempty"`
	// Shows is what the real upgrade must do, so that a fixture is sure to have the difference that it is about.
	Shows effect `json:"shows,omitempty"`
}

// operatorRevision is the last revision that the operator stores.
func (h header) operatorRevision() int {
	if h.Upgraded {
		return 2
	}
	return 1
}

// conversion is how `migrate convert` is run.
type conversion struct {
	Defaults   string `json:"defaults,omitempty"`
	ChartStyle string `json:"chartStyle,omitempty"`
	// WithoutCharts hides the charts from it, as if they were in another repository. It then cannot make up for them.
	WithoutCharts bool `json:"withoutCharts,omitempty"`
}

// effect is what Flux v2's first upgrade does to a release.
type effect string

const (
	keeps   effect = "same"
	changes effect = "different"
	fails   effect = "fails"
)

func readFixtures(t *testing.T, patterns string) (cases []*testCase) {
	t.Helper()
	for pattern := range strings.FieldsSeq(patterns) {
		files, _ := filepath.Glob(pattern)
		if len(files) == 0 {
			t.Fatalf("ORACLE_FIXTURES has %s, which matches no file", pattern)
		}
		for _, file := range files {
			raw, err := os.ReadFile(file)
			must(t, err)
			cases = append(cases, parseCases(t, strings.TrimSuffix(filepath.Base(file), ".txtar"), txtar.Parse(raw))...)
		}
	}
	return cases
}

func parseCases(t *testing.T, name string, archive *txtar.Archive) (cases []*testCase) {
	t.Helper()
	h := header{Helms: []string{"v2", "v3"}}
	if err := yaml.UnmarshalStrict(archive.Comment, &h); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	for _, helm := range h.Helms {
		cases = append(cases, &testCase{header: h, name: name + "-" + helm, helm: helm, archive: archive})
	}
	return cases
}
