//go:build peers

package helmvalues

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var generated = flag.Int("generated", 60, "how many generated charts each Helm renders")

// TestPeersHelm holds the model to `helm template` of each program in MIGRATE_HELMS, which has spaces between them.
func TestPeersHelm(t *testing.T) {
	programs := strings.Fields(os.Getenv("MIGRATE_HELMS"))
	if len(programs) == 0 {
		t.Fatal("MIGRATE_HELMS names no Helm; run `make test-helms`")
	}
	all := samples(t)
	for seed := range *generated {
		all = append(all, generate(uint64(seed)))
	}
	for _, program := range programs {
		v := versionOf(t, program)
		t.Run(string(v), func(t *testing.T) {
			t.Parallel()
			for _, s := range all {
				c, values := s.load(t)
				if resolved, err := v.Resolve(c, nil, values); err == nil && len(v.CheckSchemas(resolved).Unchecked) > 0 {
					continue // The model claims nothing.
				}
				predicted, got := predict(v, c, values), template(t, program, s)
				if predicted != got && (!strings.HasPrefix(predicted, refused) || !strings.HasPrefix(got, refused)) {
					t.Errorf("%s: %q with %s\nthe model: %s\nHelm:      %s", s.name, s.files, s.values, predicted, got)
				}
			}
		})
	}
}

func versionOf(t *testing.T, program string) Version {
	t.Helper()
	// Helm 2 would ask Tiller without --client, which Helm 4 no longer knows.
	for _, args := range [][]string{{"version", "--short", "--client"}, {"version", "--short"}} {
		out, _ := exec.Command(program, args...).Output()
		if m := regexp.MustCompile(`v(\d+\.\d+)(\.\d+)?`).FindSubmatch(out); m != nil && m[2] == nil {
			return Version(m[1]) + ".0"
		} else if m != nil {
			return Version(m[0][1:])
		}
	}
	t.Fatalf("%s does not tell its version", program)
	return ""
}

var printedValues = regexp.MustCompile(`(?m)^values: (.*)$`)

// template returns the values that the top chart's templates get. Those of its subcharts are among them.
func template(t *testing.T, program string, s sample) string {
	t.Helper()
	dir := t.TempDir()
	files := map[string]string{"given.yaml": s.values, "top/templates/values.yaml": "kind: Values\nvalues: {{ toJson .Values }}\n"}
	for name, text := range s.files {
		files["top/"+name] = text
	}
	for name, text := range files {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command(program, "template", "./top", "--values", "given.yaml")
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
	out, err := cmd.CombinedOutput()
	if m := printedValues.FindSubmatch(out); err == nil && m != nil {
		return string(m[1])
	}
	return refused + ": " + string(out)
}

// generator draws from few keys, so that defaults, values and nulls often meet.
type generator struct{ *rand.Rand }

// generate returns a chart with the subchart db, which has the subchart disk.
func generate(seed uint64) sample {
	g := generator{rand.New(rand.NewPCG(seed, 1))}
	s := sample{name: fmt.Sprint("seed ", seed), files: map[string]string{}}
	chain := []string{"top", "db", "disk"}[:1+g.IntN(3)]
	dir := ""
	for i, name := range chain {
		values := g.values(chain[i+1:])
		values["exports"] = table{"shared": g.table(2)}
		s.files[dir+"Chart.yaml"], s.files[dir+"values.yaml"] = chartYAML(name), asJSON(values)
		if i+1 < len(chain) {
			if g.IntN(5) > 0 {
				s.files[dir+"requirements.yaml"] = asJSON(table{"dependencies": g.dependencies(chain[i+1], i+2 == len(chain))})
			}
			dir += "charts/" + chain[i+1] + "/"
		}
	}
	s.values = asJSON(g.values(chain[1:]))
	return s
}

func (g generator) dependencies(name string, isLeaf bool) []table {
	d := table{"name": name, "version": "1.0.0", "condition": name + ".enabled"}
	switch g.IntN(6) {
	case 0:
		d["import-values"] = []any{"shared"}
	case 1:
		d["import-values"] = []any{table{"child": "exports.shared", "parent": "a"}}
	case 2:
		if isLeaf {
			return []table{d, {"name": name, "version": "1.0.0", "alias": "twin"}}
		}
	}
	return []table{d}
}

// values are for a chart with that chain of subcharts.
func (g generator) values(subcharts []string) table {
	values := g.table(3)
	if g.IntN(2) == 0 {
		values["global"] = g.table(2)
	}
	if g.IntN(5) == 0 {
		values["enabled"] = []any{true, true, false, nil}[g.IntN(4)]
	}
	if len(subcharts) > 0 && g.IntN(4) > 0 {
		values[subcharts[0]] = g.values(subcharts[1:])
	}
	return values
}

func (g generator) table(depth int) table {
	values := table{}
	for _, key := range []string{"a", "b"} {
		switch n := g.IntN(8); {
		case n < 2:
		case n < 4:
			values[key] = nil
		case n == 4 || depth == 1:
			values[key] = g.IntN(100)
		default:
			values[key] = g.table(depth - 1)
		}
	}
	return values
}

func asJSON(values table) string {
	raw, _ := json.Marshal(values)
	return string(raw) + "\n"
}
