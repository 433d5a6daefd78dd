package render

import (
	"strings"
	"testing"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/verify"
)

// floods passes the limit on output, which is the quickest to reach.
const floods = `{{ if .Values.flood }}{{ repeat 3000 "---\na: b\n" }}{{ end }}`

func TestGivenUpOnTheLaterSide(t *testing.T) {
	before, after := migration{template: floods, is: "values: {flood: true}"}.trees(t)
	pairs := verify.Converted(before, after).Pairs
	o := renderer(t, before).Compare(after, pairs)[0]
	rulestest.Raises("chart-given-up").Saying("app 1.0.0, from charts/app, was given up: it gives more").Check(t, o.Findings)
	if o.Rendered || o.Changes || !o.Unknown || len(o.Findings) != 1 {
		t.Errorf("want only that it is not known, got %s", printed(o))
	}
	// The earlier side alone would render, but the snapshot's next renderer does not try the chart again.
	if was, _ := renderer(t, before).Predict(after, pairs[0]); was.Err == nil {
		t.Error("the chart was run again")
	}
	if o := (migration{template: floods}).outcome(t); !o.Rendered {
		t.Errorf("another snapshot with that chart: %s", printed(o))
	}
}

func TestThePreviewNamesAChartThatIsGivenUp(t *testing.T) {
	_, after := migration{template: floods}.trees(t)
	previewer, err := NewPreviewer(after)
	if err != nil {
		t.Fatal(err)
	}
	_, err = previewer.Upgrade(Upgrade{
		Chart: fluxmodel.Chart{Kind: fluxapi.GitRepository, Name: "charts/app"}, Values: map[string]any{"flood": true},
		Release: fluxmodel.PostRendering{Spec: manifest.Map(), Target: fluxapi.Newest()}, Capabilities: Capabilities(30),
	})
	if err == nil || !strings.HasPrefix(err.Error(), "the chart app 1.0.0 was given up: it gives more") {
		t.Error(err)
	}
}
