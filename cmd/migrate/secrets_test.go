package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const secretMarker = "Zq7marker"

// secretsRepository has a place for a secret at each <VALUES>, <LITERAL> and <WORD>.
var secretsRepository = map[string]string{
	"base/kustomization.yaml": `resources: [web.yaml, cart.yaml, worker.yaml]
configMapGenerator:
- name: web-values
  namespace: shop
  files: [values.yaml]
  options: {disableNameSuffixHash: true}
secretGenerator:
- name: db
  namespace: shop
  envs: [db.env]
  literals:
  - <LITERAL>
`,
	"base/db.env":      "<LITERAL>\n",
	"base/values.yaml": "<VALUES>",
	"base/web.yaml": `apiVersion: helm.fluxcd.io/v1
kind: HelmRelease
metadata:
  name: web
  namespace: shop
  annotations:
    fluxcd.io/automated: "true"
    filter.fluxcd.io/chart-image: semver:~1
spec:
  helmVersion: v3
  chart: {repository: 'https://charts.example.com', name: web, version: 1.0.0}
  valuesFrom:
  - configMapKeyRef: {name: web-values}
  values:
    image: example.com/web:1.0.0
    <VALUES>
`,
	"base/cart.yaml": `apiVersion: flux.weave.works/v1beta1
kind: HelmRelease
metadata: {name: cart, namespace: shop}
spec:
  chart: {git: 'ssh://git@git.example.com/fleet', path: charts/cart}
  values:
    <VALUES>
  misplaced:
    <VALUES>
`,
	"base/worker.yaml": `apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
  namespace: shop
  annotations: {fluxcd.io/automated: "true", fluxcd.io/tag.worker: 'semver:~1'}
spec:
  template:
    spec:
      containers:
      - name: worker
        args: [<WORD>]
        image: example.com/worker:1.0.0
        env: [{name: A, value: <WORD>}]
`,
	"prod/kustomization.yaml": `resources: [../base]
patches:
- path: web.yaml
- target: {kind: HelmRelease, name: cart}
  patch: |
    - op: replace
      path: /spec/chart/path
      value: charts/cart2
    - op: add
      path: /spec/values/extra
      value:
        <VALUES>
`,
	"prod/web.yaml": `apiVersion: helm.fluxcd.io/v1
kind: HelmRelease
metadata: {name: web, namespace: shop}
spec:
  values:
    <VALUES>
`,
	"prod/.flux.yaml": "version: 1\npatchUpdated:\n  generators:\n  - command: kustomize build .\n  patchFile: flux-patch.yaml\n",
	"prod/flux-patch.yaml": `apiVersion: helm.fluxcd.io/v1
kind: HelmRelease
metadata: {name: web, namespace: shop}
spec:
  values:
    <VALUES>
`,
	"lab/.flux.yaml": "version: 1\ncommandUpdated:\n  generators:\n  - command: ./render <WORD> | sed s/a/<WORD>/\n",
	".migrate.yaml":  "version: 1\ngitURL: ssh://git@git.example.com/fleet\nclusters:\n- {name: prod, paths: [prod]}\n- {name: lab, paths: [lab]}\n",
}

// In these, K is a key and M the marker. The last ones are mistakes, which findings are about.
var (
	secretValues = []string{
		"K: M", "K: 'M'", "K: \"a\n  M\"", "K: |\n  a\n  M", "K: >-\n  name: M", "K: [a, M]", "K: {name: M,\n  url: M}", "K:\n- M",
		"K:\n  name: M\n  tag: M", "K:\n- name: A\n  value: M", "K: https://example.com/M", "K: &K M\nKb: *K", "K: !!str M", "K: yes # M",
		"# K: M\nK: 1", "K: M\nK: M",
	}
	faultyValues = []string{"K: *M", "K: !M a", "K: @M", "K: \"M", "K: !!int M", "K: {[M]: a}", "K: M: a", "<<: M"}
	literals     = []string{"K=M", "K=a=M", "K=M", "K=M", "K=M", "K=M", "K=M", "M"}
	places       = regexp.MustCompile(`( *)<VALUES>|<LITERAL>|<WORD>`)
)

func withSecrets(random *rand.Rand, text string) string {
	pick := func(forms []string) string {
		key := fmt.Sprint("key", random.IntN(1000))
		return strings.NewReplacer("K", key, "M", secretMarker).Replace(forms[random.IntN(len(forms))])
	}
	return places.ReplaceAllStringFunc(text, func(place string) string {
		indent, isValues := strings.CutSuffix(place, "<VALUES>")
		switch {
		case place == "<LITERAL>":
			return pick(literals)
		case !isValues:
			return secretMarker
		case random.IntN(15) == 0:
			return indent + pick(faultyValues)
		}
		return indent + strings.ReplaceAll(pick(secretValues)+"\n"+pick(secretValues), "\n", "\n"+indent)
	})
}

func withComments(random *rand.Rand, text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if random.IntN(6) == 0 && strings.Contains(line, ":") {
			lines[i] += " # was " + secretMarker
		}
	}
	return "# " + secretMarker + "\n" + strings.Join(lines, "\n")
}

// writeSecrets writes files with secrets at random places. The marker gets a suffix, so that two states can differ in it alone.
func writeSecrets(t *testing.T, dir string, files map[string]string, seed uint64, suffix string) {
	t.Helper()
	for name, text := range files {
		random := rand.New(rand.NewPCG(seed, uint64(len(name)+len(text))))
		text = strings.ReplaceAll(withSecrets(random, withComments(random, text)), secretMarker, secretMarker+suffix)
		full := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(full), 0o700), os.WriteFile(full, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

// checkFormats runs a command, and looks for the marker in every format. It returns the report as JSON.
func checkFormats(t *testing.T, seed uint64, args ...string) string {
	t.Helper()
	reports := t.TempDir()
	args = append(slices.Clone(args), "-v", "--fail-on", "never", "-o", "json")
	for _, format := range formats {
		args = append(args, "--report-file", format+"="+filepath.Join(reports, format))
	}
	outputs := map[string]string{"the terminal": outputOf(args...)}
	for _, format := range formats {
		text, err := os.ReadFile(filepath.Join(reports, format))
		if err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, outputs)
		}
		outputs[format] = string(text)
	}
	for format, text := range outputs {
		if at := strings.Index(text, secretMarker); at >= 0 {
			t.Errorf("seed %d: %s of %s shows …%s", seed, format, args[0], text[max(at-200, 0):at+len(secretMarker)])
			break
		}
	}
	return outputs["json"]
}

func TestNoFormatShowsAValue(t *testing.T) {
	commands := [][]string{{"inspect"}, {"convert", "--images", "--sync"}, {"verify", "--images"}}
	isShownOnRequest := false
	for seed := range uint64(45) {
		dir := t.TempDir()
		writeSecrets(t, dir, secretsRepository, seed, "")
		args := append(slices.Clone(commands[seed%3]), dir)
		checkFormats(t, seed, args...)
		isShownOnRequest = isShownOnRequest || strings.Contains(outputOf(append(args, "-o", "json", "--show-values")...), secretMarker)
	}
	if !isShownOnRequest {
		t.Error("--show-values shows no value either, so no diff has come near one")
	}
}

// faultyFluxV2 has a secret in each field of which a finding about a Flux v2 object could quote the value.
var faultyFluxV2 = map[string]string{
	"lab/release.yaml": `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: a, namespace: lab}
spec:
  interval: <WORD>
  chartRef: {kind: HelmChart, name: absent}
  values:
    <VALUES>
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: b, namespace: lab}
spec:
  interval: 5m
  maxHistory: <WORD>
  install: {crds: <WORD>}
  chart: {spec: {chart: b, sourceRef: {kind: HelmRepository, name: private}}}
  values: <WORD>
`,
	"lab/source.yaml": `apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: private, namespace: lab}
spec:
  url: https://bot:<WORD>@charts.example.com/?token=<WORD>
  misplaced:
    <VALUES>
`,
}

// The later state has another secret at each place, so that every one of them is a difference.
func TestNoDifferenceShowsAValue(t *testing.T) {
	var reports strings.Builder
	isShownOnRequest := false
	for seed := range uint64(12) {
		dir := t.TempDir()
		writeSecrets(t, dir, secretsRepository, seed, "A")
		commitAll(t, dir)
		writeSecrets(t, dir, secretsRepository, seed, "B")
		outputOf("convert", "--write", dir)
		verify := []string{"verify", "--before-ref", "HEAD", dir}
		reports.WriteString(checkFormats(t, seed, verify...))
		isShownOnRequest = isShownOnRequest || strings.Contains(outputOf(append(verify, "-v", "--show-values")...), secretMarker)
		writeSecrets(t, dir, faultyFluxV2, seed, "B")
		reports.WriteString(checkFormats(t, seed, "inspect", dir) + checkFormats(t, seed, "convert", "--since", "HEAD", dir))
	}
	for _, rule := range []string{"values-differ", "object-differs", "invalid-for-flux", "source-in-doubt", "credentials-in-url"} {
		if !strings.Contains(reports.String(), `"rule": "`+rule) {
			t.Errorf("no seed raises %s", rule)
		}
	}
	if !isShownOnRequest {
		t.Error("--show-values shows no value in a difference")
	}
}

// outputOf returns all that a command prints, and its error.
func outputOf(args ...string) string {
	var out strings.Builder
	root := newRoot()
	root.SetOut(&out)
	root.SetErr(&out)
	root.SetArgs(args)
	err := root.Execute()
	return fmt.Sprint(out.String(), err)
}
