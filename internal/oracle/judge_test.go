//go:build peers

package oracle

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/txtar"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/peertest"
	"fluxmigrate/internal/render"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

// prediction is all that the model says of a case.
type prediction struct {
	was, is render.Prediction
	// Outcome is what `migrate verify` makes of the two.
	render.Outcome
}

// predict reads the two checkouts as `migrate verify --before` does.
func (f *fleet) predict() map[string]prediction {
	options := config.Config{FluxVersion: fluxVersion, ChartCache: f.t.TempDir()}
	options.SetSyncPaths([]string{clusterDir})
	before, after, err := inventory.OpenBeside(f.after, nil, options, f.before)
	must(f.t, err)
	pairs := verify.ByHand(before, after).Pairs
	if len(pairs) != len(f.cases) {
		f.t.Fatalf("verify pairs %d of %d releases", len(pairs), len(f.cases))
	}
	library, err := render.FetchPairs(before, after, pairs)
	must(f.t, err)
	renderer, all := render.NewRenderer(before, library), map[string]prediction{}
	for i, outcome := range renderer.Compare(after, pairs) {
		was, is := renderer.Predict(after, pairs[i])
		all[pairs[i].Before.Name] = prediction{was, is, outcome}
	}
	return all
}

// judge holds a prediction to what the controllers did, and returns how the case is counted.
func judge(t *testing.T, c *testCase, p prediction, was, is observation) string {
	t.Helper()
	if was.err != nil {
		return disagree(t, c, fmt.Sprintf("the operator does not install it: %v", was.err))
	}
	happened := effectOf(t, was, is)
	realDiff := shortDiff(t, "the operator", objectsOf(t, was.manifest), "Flux v2", objectsOf(t, is.manifest))
	if c.Shows != "" && c.Shows != happened {
		return disagree(t, c, fmt.Sprintf("the fixture is to show %q, but shows %q (%v)\n%s", c.Shows, happened, is.err, realDiff))
	}
	// No fixture may be left out, or the model could pass by forgetting what it is about.
	if p.Unknown && c.generated {
		t.Logf("the model does not know: %s", p.Detail)
		return "left out: not known to the model"
	}
	problems := slices.Concat(compare(t, "the operator", p.was, was), compare(t, "Flux v2", p.is, is))
	warned := slices.ContainsFunc(p.Findings, func(f report.Finding) bool { return f.Severity.AtLeast(report.Warning) })
	if p.Unknown || p.Changes != (happened != keeps) || (p.Changes && !warned) {
		problems = append(problems, fmt.Sprintf("the upgrade is %q (%v), but verify says: changes %t, not known %t, %v\n%s",
			happened, is.err, p.Changes, p.Unknown, p.Findings, realDiff))
	}
	if len(problems) > 0 {
		return disagree(t, c, strings.Join(problems, "\n"))
	}
	return "agreed: " + string(happened)
}

// disagree fails a case, and saves a generated one in the form of a fixture.
func disagree(t *testing.T, c *testCase, problem string) string {
	t.Helper()
	if c.generated {
		seed := strings.TrimSuffix(strings.TrimPrefix(c.name, "seed"), "-"+c.helm)
		file := filepath.Join("bin", "oracle", "seed"+seed+".txtar")
		write(t, filepath.Join(peertest.Root, file), txtar.Format(c.archive))
		problem += fmt.Sprintf("\nThe case is in %s. To run it alone: make test-oracle ORACLE_FIXTURES= ORACLE_SEEDS=%s", file, seed)
	}
	t.Error(problem)
	return "DISAGREED"
}

// compare returns how one side's prediction is wrong.
func compare(t *testing.T, who string, p render.Prediction, o observation) (problems []string) {
	t.Helper()
	switch {
	case p.Err != nil && o.stored:
		return []string{fmt.Sprintf("%s stores a revision, but the model says: %v", who, p.Err)}
	case p.Err == nil && !o.stored:
		return []string{fmt.Sprintf("the model predicts a revision, but %s fails: %v", who, o.err)}
	case p.Err != nil:
		t.Logf("the model says: %v\n%s says: %v", p.Err, who, o.err)
		return nil
	}
	for _, part := range []struct {
		name      string
		predicted []map[string]any
		stored    string
	}{{"manifest", p.Objects, o.manifest}, {"hooks", p.Hooks, o.hooks}} {
		if delta := shortDiff(t, "the model", part.predicted, who, objectsOf(t, part.stored)); delta != "" {
			problems = append(problems, "in the "+part.name+":\n"+delta)
		}
	}
	return problems
}

func shortDiff(t *testing.T, oldName string, old []map[string]any, newName string, now []map[string]any) string {
	t.Helper()
	lines := strings.SplitAfter(string(diff.Diff(oldName, []byte(asText(t, old)), newName, []byte(asText(t, now)))), "\n")
	return strings.Join(lines[1:min(len(lines), 40)], "")
}

// buildMetadata is what source-controller adds to a chart's version.
var buildMetadata = regexp.MustCompile(`(\d\.\d+\.\d+)\+[0-9a-z.]+`)

// effectOf compares the two real sides with each other. It leaves out what Flux v2 changes in every release, as
// `verify` does: its two labels, the chart's version, the word Tiller, and labels or annotations that are empty.
func effectOf(t *testing.T, was, is observation) effect {
	t.Helper()
	essence := func(o observation) string {
		objects := objectsOf(t, o.manifest+"\n"+o.hooks)
		for _, object := range objects {
			metadata, _ := object["metadata"].(map[string]any)
			for _, field := range []string{"labels", "annotations"} {
				entries, _ := metadata[field].(map[string]any)
				delete(entries, "helm.toolkit.fluxcd.io/name")
				delete(entries, "helm.toolkit.fluxcd.io/namespace")
				if len(entries) == 0 {
					delete(metadata, field)
				}
			}
		}
		return strings.ReplaceAll(buildMetadata.ReplaceAllString(asText(t, objects), "$1"), "Tiller", "Helm")
	}
	switch {
	case is.err != nil:
		return fails
	case essence(was) != essence(is):
		return changes
	}
	return keeps
}

// objectsOf reads a stored manifest as Helm does, with none of the model's code.
func objectsOf(t *testing.T, manifest string) (objects []map[string]any) {
	t.Helper()
	for _, document := range releaseutil.SplitManifests(manifest) {
		var o unstructured.Unstructured
		must(t, yaml.Unmarshal([]byte(document+"\n"), &o.Object))
		switch {
		case o.IsList():
			must(t, o.EachListItem(func(item runtime.Object) error {
				objects = append(objects, item.(*unstructured.Unstructured).Object)
				return nil
			}))
		case o.Object != nil:
			objects = append(objects, o.Object)
		}
	}
	return objects
}

// asText prints objects in a fixed order. Helm applies them by kind, whatever their order in the chart.
func asText(t *testing.T, objects []map[string]any) string {
	t.Helper()
	var documents []string
	for _, o := range objects {
		text, err := yaml.Marshal(o)
		must(t, err)
		object := unstructured.Unstructured{Object: o}
		documents = append(documents, fmt.Sprintf("--- # %s %s\n%s", object.GetKind(), object.GetName(), text))
	}
	slices.Sort(documents)
	return strings.Join(documents, "")
}
