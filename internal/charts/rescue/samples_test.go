//go:build peers

package rescue

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/render"
	"fluxmigrate/internal/tiller"
)

// TestSamples rescues each deployed chart of the records.yaml in SAMPLES. Each helm program in MIGRATE_HELMS must render
// it to the objects of its stored manifest. `make test-rescue` sets both.
func TestSamples(t *testing.T) {
	programs := strings.Fields(os.Getenv("MIGRATE_HELMS"))
	if os.Getenv("SAMPLES") == "" || len(programs) == 0 {
		t.Fatal("set SAMPLES and MIGRATE_HELMS, as `make test-rescue` does")
	}
	src, err := cluster.OpenDumps([]string{filepath.Join(os.Getenv("SAMPLES"), "records.yaml")}, nil)
	must(t, err)
	result, err := Run(t.Context(), src, Options{Dir: t.TempDir(), Write: true})
	must(t, err)
	deployed, err := cluster.Read(t.Context(), src, cluster.Options{})
	must(t, err)
	releases := slices.DeleteFunc(deployed.V2, func(r cluster.Release) bool { return r.Deployed == 0 })
	if len(releases) == 0 {
		t.Fatal("no release of Tiller's is deployed")
	}
	for _, r := range releases {
		t.Run(r.Namespace+"/"+r.Name, func(t *testing.T) {
			row := result.Releases[slices.IndexFunc(result.Releases, func(row Release) bool { return row.Store == r.Store && row.Name == r.Name })]
			index := slices.IndexFunc(result.Charts, func(c Chart) bool { return c.Digest == row.Digest })
			if index < 0 || row.Comparison.Verdict != Same {
				t.Fatalf("it has no archive that renders as stored:\n%s", printed(t, result))
			}
			record, err := src.Record(t.Context(), r.Store, fmt.Sprintf("%s.v%d", r.Name, r.Deployed))
			must(t, err)
			stored, err := tiller.Decode(record.Payload)
			must(t, err)
			values, err := yaml.Marshal(stored.Config)
			must(t, err)
			for _, program := range programs {
				cmd := exec.Command(program, "template", r.Name, result.Charts[index].File, "--namespace", r.Namespace, "--no-hooks", "--values", "-")
				var stderr bytes.Buffer
				cmd.Stdin, cmd.Stderr = bytes.NewReader(values), &stderr
				out, err := cmd.Output()
				if err != nil {
					t.Fatalf("%s: %v\n%s", program, err, &stderr)
				}
				// No later Helm can be told to call itself Tiller.
				want := sorted(strings.ReplaceAll(stored.Manifest, ": Tiller", ": Helm"))
				if diff := gocmp.Diff(want, sorted(string(out))); diff != "" || len(want) == 0 {
					t.Errorf("%s renders other objects (-stored +rendered):\n%s", program, diff)
				}
			}
		})
	}
	t.Logf("%d deployed releases, %d archives", len(releases), len(result.Charts))
}

func sorted(manifest string) []table {
	return slices.SortedFunc(slices.Values(render.Manifest(manifest)), func(a, b table) int {
		return cmp.Compare(newObject(a).String(), newObject(b).String())
	})
}
