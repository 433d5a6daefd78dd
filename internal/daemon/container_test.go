package daemon

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func container(t *testing.T, text string) Container {
	t.Helper()
	var spec corev1.Container
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &spec); err != nil {
		t.Fatal(err)
	}
	return Read(spec)
}

func TestProgram(t *testing.T) {
	for _, c := range []struct {
		spec    string
		program Program
		sure    bool
	}{
		{`image: "docker.io/fluxcd/flux:1.25.4"`, Fluxd, true},
		{`image: "weaveworks/flux-prerelease@sha256:1"`, Fluxd, true},
		{`image: mirror/flux-sops, args: [--git-url=x]`, Fluxd, true},
		{`image: mirror/gitops, name: flux, args: [--git-url=x]`, Fluxd, true},
		{`image: mirror/gitops, command: [tini, --, /bin/fluxd, --git-url=x]`, Fluxd, true},
		{`image: mirror/gitops, command: [sh, -c, "mkdir /etc/fluxd; exec fluxd --git-url=x"]`, Fluxd, true},
		{`image: mirror/gitops, command: [fluxd]`, Fluxd, false},
		{`image: pictures/flux`, Fluxd, false},
		{`image: justinbarrick/fluxcloud`, "", false},
		{`image: busybox, command: [sh, -c, "ls /etc/fluxd"]`, "", false},
		{`name: flux, args: [--git-url=x]`, "", false}, // A patch, which has no image.
		{`image: "fluxcd/helm-operator:1.4.4"`, Operator, true},
		{`image: mirror/my-helm-operator, args: [--tiller-namespace, tiller]`, Operator, true},
		{`image: mirror/gitops, command: [helm-operator, --enabled-helm-versions=v3]`, Operator, true},
		{`image: mirror/helm-operator`, Operator, false},
		{`image: quay.io/operator-framework/helm-operator`, "", false},
		{`image: "helm/tiller:v2.17.0"`, Tiller, true},
		{`image: mirror/helm2, command: [/tiller]`, Tiller, true},
	} {
		if program, sure := container(t, c.spec).Program(); program != c.program || sure != c.sure {
			t.Errorf("%s: got %q and %t, want %q and %t", c.spec, program, sure, c.program, c.sure)
		}
	}
}

func TestCommandLines(t *testing.T) {
	const env = `, env: [{name: B, value: old}, {name: B, value: main}, {name: MORE, value: "--a=1 --b=2"},
		{name: T, value: hunter2}, {name: S, valueFrom: {secretKeyRef: {name: s, key: k}}}]`
	for spec, want := range map[string]Flags{
		`args: [--a=1, -b, x, --c, --a=2]`:             {"a": {"1", "2"}, "b": {"x"}, "c": {"true"}},
		`args: [--sops, "false", --git-user=Flux Bot]`: {"sops": {"true"}, "git-user": {"Flux Bot"}},
		`args: ["--a=$(B)", "--b=$(S)"]`:               {"a": {"main"}, "b": {"$(S)"}},
		`args: ["--a=https://me:$(T)@host/x"]`:         {"a": {"https://host/x"}},

		`command: [tini, -s, --, env, A=1, fluxd, --a=1]`:                           {"a": {"1"}},
		`command: [/bin/bash, -ec], args: ["fluxd \\\n  --a 'x y' \\\n  --b=\\*"]`:  {"a": {"x y"}, "b": {"*"}},
		`command: [sh, -c, "ssh-keyscan -t rsa host >k && exec fluxd --a=1 # --b"]`: {"a": {"1"}},
		`command: [sh, -c, 'exec fluxd --a=1 "$@"', --], args: [--b=2]`:             {"a": {"1"}, "b": {"2"}},
		`command: [sh, -c, 'fluxd --c=$B --d="${B}-$(B)" $MORE']`:                   {"a": {"1"}, "b": {"2"}, "c": {"main"}, "d": {"main-main"}},
		`command: [sh, -c, 'B=x; fluxd --a=$B --b=$S --c=$(cat /f)']`:               {"a": {"${...}"}, "b": {"${...}"}, "c": {"${...}"}},
		`command: [sh, -c, 'fluxd --a="https://me:$T@host/x"']`:                     {"a": {"https://host/x"}},
		`command: [sh, -c, 'renamed --a=1 & wait']`:                                 {"a": {"1"}},
		`command: [sh, -c, 'fluxd --a="1']`:                                         {},
	} {
		if diff := cmp.Diff(want, container(t, spec+strings.ReplaceAll(env, "\t", " ")).Flags); diff != "" {
			t.Errorf("%s: -want +got:\n%s", spec, diff)
		}
	}
}

func TestFlags(t *testing.T) {
	f := container(t, `args: [--on, --off=false, "--hidden=$(X)", "--list=a,b", --list=c, --every=1m, --every=2m]`).Flags
	got := []any{
		f.Bool("on", false), f.Bool("off", true), f.Bool("unset", true), f.Bool("hidden", false),
		f.Value("hidden"), f.Last("hidden"), f.List("list"), f.Duration("every"), Flags(nil).Value("any"),
	}
	want := []any{true, false, true, false, "", "$(X)", []string{"a", "b", "c"}, 2 * time.Minute, ""}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestTheFlagOutranksHelmVersionInTheEnvironment(t *testing.T) {
	const env = `env: [{name: HELM_VERSION, value: v2}]`
	for spec, want := range map[string]string{env: "v2", env + `, args: ['--enabled-helm-versions="v3", v2']`: "v3 v2", "": ""} {
		if got := strings.Join(container(t, spec).HelmVersions(), " "); got != want {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}
