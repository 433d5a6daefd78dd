package engine

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

const loop = "{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}"

// Variables are set before any init, so a worker prints this as another package's start might.
var _ = func() error {
	if os.Args[len(os.Args)-1] != workerArgument {
		return nil
	}
	_, err := fmt.Print("a line\nand half of one")
	return err
}()

func jobOf(name, template string) Job {
	return Job{Helm: "3.19.0", Capabilities: &chartutil.Capabilities{}, Chart: &chart.Chart{
		Metadata:  &chart.Metadata{Name: name, Version: "1.0.0"},
		Templates: []*chart.File{{Name: "templates/a.yaml", Data: []byte(template)}},
	}}
}

// reason runs a job, and returns why its chart was given up, or "".
func reason(t *testing.T, r *Runner, j Job) string {
	t.Helper()
	_, err := r.Run(j)
	g, isGivenUp := errors.AsType[*GivenUp](err)
	if err != nil && !isGivenUp {
		t.Fatal(err)
	}
	if g != r.GaveUp(j.Chart) {
		t.Errorf("Run says %v, and GaveUp %v", g, r.GaveUp(j.Chart))
	}
	if g == nil {
		return ""
	}
	return g.Reason
}

func TestLimits(t *testing.T) {
	for name, c := range map[string]struct {
		job  Job
		want error
	}{
		"doubling":       {jobOf("c", `{{ $s := "x" }}{{ range until 40 }}{{ $s = print $s $s }}{{ end }}`), errMemory},
		"one allocation": {jobOf("c", `{{ repeat 3000000000 "x" | len }}`), errMemory},
		"cycle":          {jobOf("c", `{{ $d := dict }}{{ $_ := set $d "self" $d }}{{ $d }}`), errStack},
		"keys":           {jobOf("c", "{{ range until 6000 }}k{{ . }}: 1\n{{ end }}"), errOutput},
		"bytes":          {jobOf("c", `{{ repeat 17000000 "x" }}`), errOutput},
		"documents":      {jobOf("c", `{{ repeat 2001 "---\na: b\n" }}`), errOutput},
		"values":         {jobOf("c", `a: [{{ repeat 300000 "1," }}]`), errOutput},
		"aliases":        {jobOf("c", `{a: &a {{ repeat 100000 "x" }}, b: [{{ repeat 200 "*a," }}]}`), errOutput},
	} {
		var r Runner
		if got := reason(t, &r, c.job); got != c.want.Error() {
			t.Errorf("%s: got %q, want %v", name, got, c.want)
		}
		if got := reason(t, &r, jobOf("next", "a: b")); got != "" {
			t.Errorf("after %s, an honest chart was given up: %s", name, got)
		}
	}
}

// Which limit each passes first depends on the machine.
func TestValuesAndSchemasAreLimitedToo(t *testing.T) {
	selfExpanding := jobOf("c", "{{ tpl .Values.a . }}")
	selfExpanding.Values = values{"a": "hunter2 {{ tpl .Values.a . }}"}
	definitions := `"40": true`
	for i := range 40 {
		definitions += fmt.Sprintf(`, "%d": {"allOf": [{"$ref": "#/$defs/%d"}, {"$ref": "#/$defs/%[2]d"}]}`, i, i+1)
	}
	doubling := jobOf("c", "")
	doubling.CheckSchema, doubling.Chart.Schema = true, []byte(`{"$ref": "#/$defs/0", "$defs": {`+definitions+`}}`)
	for _, j := range []Job{selfExpanding, doubling} {
		if got := reason(t, &Runner{speedUp: 20}, j); got == "" || strings.Contains(got, "hunter2") {
			t.Errorf("got %q", got)
		}
	}
}

func TestGarbageDoesNotCount(t *testing.T) {
	if got := reason(t, new(Runner), jobOf("c", `{{ range until 30 }}{{ repeat 30000000 "x" | len }}{{ end }}`)); got != "" {
		t.Error(got)
	}
}

func TestAChartIsGivenUpOnce(t *testing.T) {
	r := &Runner{speedUp: 50}
	const template = "{{ if .Values.loop }}" + loop + "{{ end }}"
	looping := jobOf("c", template)
	looping.Values = values{"loop": true}
	// The second is another copy of the chart, with values that would do no harm.
	for _, j := range []Job{looping, jobOf("c", template)} {
		if got := reason(t, r, j); got != "it needs more processor time than 8s" {
			t.Error(got)
		}
	}
	if r.wasted != timeLimit {
		t.Errorf("it cost %s", r.wasted)
	}
}

func TestRunawayChartsShareABudget(t *testing.T) {
	r := &Runner{speedUp: 100}
	counts := map[string]int{}
	for i := range 30 {
		counts[reason(t, r, jobOf(fmt.Sprint("c", i), loop))]++
	}
	if diff := cmp.Diff(map[string]int{
		"it needs more processor time than 8s":                                                 2,
		"it needs more processor time than 1s, the limit once other charts have been given up": 14,
		"it was not tried, since too many other charts had passed a limit":                     14,
	}, counts); diff != "" {
		t.Error(diff)
	}
}

func TestSlowRenderingsAddUp(t *testing.T) {
	r, c := &Runner{}, &knownChart{}
	for i := range 1000 {
		if r.isTooSlow(c, shortTime) {
			t.Fatalf("quick rendering %d is too slow", i)
		}
	}
	for i := range 9 {
		if got := r.isTooSlow(c, timeLimit); got != (i == 8) {
			t.Errorf("after %d slow renderings: %v", i+1, got)
		}
	}
}

func TestAChartIsSentOnce(t *testing.T) {
	w := worker{holds: map[digest]bool{}}
	small, large := packedChart{[]byte("a"), digest{1}}, packedChart{make([]byte, maxHeld), digest{2}}
	for i, c := range []struct {
		chart         packedChart
		sent, forgets bool
	}{{small, true, false}, {small, false, false}, {large, true, true}, {large, false, false}, {small, true, true}} {
		r := w.requestFor(c.chart, jobOf("c", ""), timeLimit)
		if r.Job.Chart != nil || (r.Chart != nil) != c.sent || r.Forget != c.forgets {
			t.Errorf("request %d: sent %v, forgets %v", i, r.Chart != nil, r.Forget)
		}
	}
}

func TestAChartCrossesWhole(t *testing.T) {
	c, sub := jobOf("c", "").Chart, jobOf("sub", "text").Chart
	c.Metadata.Dependencies = []*chart.Dependency{{Name: "sub", Alias: "other", ImportValues: []any{"a", values{"child": "b"}}}}
	c.Raw, c.Schema = []*chart.File{{Name: "values.yaml", Data: []byte("a: 1")}}, []byte{}
	c.Values, c.Lock = values{"a": 1.0}, &chart.Lock{Generated: time.Date(2020, 1, 2, 3, 4, 5, 6, time.UTC)}
	sub.Metadata.Dependencies, sub.Files = []*chart.Dependency{}, []*chart.File{{Name: "empty", Data: []byte{}}}
	c.AddDependency(sub)
	packed, err := pack(c)
	if err != nil {
		t.Fatal(err)
	}
	got, err := unpack(packed.data)
	if diff := cmp.Diff(c, got, cmp.AllowUnexported(chart.Chart{})); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestAWorkerGetsNoSecrets(t *testing.T) {
	t.Setenv("REGISTRY_TOKEN", "hunter2")
	var w worker
	if err := w.start(); err != nil {
		t.Fatal(err)
	}
	if env := strings.Join(w.cmd.Environ(), "\n"); strings.Contains(env, "hunter2") {
		t.Error(env)
	}
	if err := w.stop(); !errors.Is(err, errCrashed) {
		t.Errorf("a worker that is killed: %v", err)
	}
}

// The system closes the pipe when the parent ends.
func TestABusyWorkerEndsWithItsPipe(t *testing.T) {
	cmd := exec.Command(os.Args[0], workerArgument)
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	w := worker{output: bufio.NewReader(output), holds: map[digest]bool{}}
	cmd.Stderr = &w.stderr
	j := jobOf("c", loop)
	packed, err := pack(j.Chart)
	if err := errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	w.awaitGreeting()
	if err := errors.Join(send(input, w.requestFor(packed, j, timeLimit)), input.Close()); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err == nil || strings.TrimSpace(string(w.stderr)) != io.EOF.Error() {
		t.Errorf("it ended with %v: %s", err, w.stderr)
	}
}
