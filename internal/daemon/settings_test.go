package daemon

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"fluxmigrate/internal/manifest"
)

func parse(t *testing.T, text string) *manifest.Node {
	t.Helper()
	f := manifest.Parse("", []byte(text))
	if f.Err != nil {
		t.Fatal(f.Err)
	}
	return f.Docs[0]
}

func expect(t *testing.T, want, got *Settings) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Settings{}, Files{})); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestFromDeployment(t *testing.T) {
	fluxd, operator := FromDeployment(parse(t, `
spec:
  template:
    spec:
      volumes: [{name: key, secret: {secretName: deploy-key}}]
      containers:
      - image: fluxcd/flux:1.25.4
        command: [sh, -c, 'exec fluxd --git-url=https://$USER:$TOKEN@git.example/config $EXTRA']
        volumeMounts: [{name: key, mountPath: /etc/fluxd/ssh/}]
      - image: fluxcd/helm-operator:1.4.4
        args: [--workers, 4]
        env: [{name: HELM_VERSION, value: v3}]
        volumeMounts: [{name: repositories, mountPath: /root/.helm/repository/repositories.yaml}]
      - image: other/helm-operator
`))
	expect(t, &Settings{
		Flags: Flags{"git-url": {"https://git.example/config"}}, Version: "1.25.4", SSHSecret: "deploy-key",
		Login: true, Incomplete: true, HelmVersions: []string{},
	}, fluxd)
	expect(t, &Settings{Flags: Flags{"workers": {"4"}}, Version: "1.4.4", HelmVersions: []string{"v3"}, ImportsRepositories: true}, operator)
}

func TestTheFluxChartInstallsBoth(t *testing.T) {
	release := Release{Chart: FluxChart, Version: "0.9.0", Namespace: "team", Values: parse(t, `
git: {url: "git@git.example:config", secretName: key}
clusterRole: {create: false}
additionalArgs: [--git-path=a]
helmOperator: {create: true, git: {chartsPath: own}}
`)}
	url, team := []string{"git@git.example:config"}, []string{"team"}
	expect(t, &Settings{SSHSecret: "key", Flags: Flags{
		"git-url": url, "git-path": {"a"}, "k8s-secret-name": {"key"}, "k8s-allow-namespace": team, "k8s-default-namespace": team,
	}}, release.Fluxd())
	expect(t, &Settings{
		SSHSecret: "key", HelmVersions: []string{}, Flags: Flags{"git-url": url, "git-charts-path": {"own"}, "allow-namespace": team},
	}, release.Operator())
	expect(t, nil, Release{Chart: FluxChart}.Operator())
}

func TestTheOperatorsChart(t *testing.T) {
	release := Release{Chart: OperatorChart, Version: "0.7.0", Values: parse(t, `
helm: {versions: "v3,v2"}
configureRepositories: {enable: true, repositories: [{url: "https://a.example/", username: me}, {url: "https://b.example"}]}
`)}
	expect(t, nil, release.Fluxd())
	expect(t, &Settings{
		Flags: Flags{"enabled-helm-versions": {"v3,v2"}}, Version: "1.0.0-rc9", HelmVersions: []string{"v3", "v2"},
		ImportsRepositories: true,
	}, release.Operator())
	if namesake := (Release{Chart: OperatorChart, Values: parse(t, "replicas: 1")}); namesake.HasFluxValues() || !release.HasFluxValues() {
		t.Error("the values do not tell Flux's chart from another of its name")
	}
}
