package effects

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/render"
)

const deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {chart: one}}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      hostNetwork: false
      containers: [{name: app, image: "app:1", resources: {requests: {cpu: 0.5}}}]
`

func TestCompare(t *testing.T) {
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(deployment) }
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\n"
	for _, c := range []struct {
		name, before, after, live string
		want                      []string
	}{
		{name: "labels of the object itself", before: deployment, after: edit("chart: one", "chart: two")},
		{name: "an empty map is none", before: deployment, after: edit("{labels: {app: web}}\n", "{labels: {app: web}, annotations: {}}\n")},
		{name: "what the server rewrites or adds", before: deployment, after: deployment,
			live: edit("0.5", "500m", "hostNetwork: false", "dnsPolicy: ClusterFirst", "containers: [", "containers: [{name: proxy}, ")},
		{name: "pod template", before: deployment, after: edit("app:1", "app:2"),
			want: []string{"restarts the pods of Deployment web (spec.template.spec.containers[0].image)"}},
		{name: "image set by hand", before: deployment, after: deployment, live: edit("app:1", "app:hotfix"),
			want: []string{"restarts the pods of Deployment web (spec.template.spec.containers[0].image was changed by hand)"}},
		{name: "scaled by hand", before: deployment, after: deployment, live: edit("replicas: 2", "replicas: 9"),
			want: []string{"scales Deployment web (from 9 to 2)"}},
		{name: "scaled by an autoscaler", before: edit("  replicas: 2\n", ""), after: edit("  replicas: 2\n", ""), live: deployment},
		{name: "replicas taken out of the chart", before: deployment, after: edit("  replicas: 2\n", ""), live: deployment,
			want: []string{"scales Deployment web (from 2 to 1)"}},
		{name: "selector", before: deployment, after: edit("{matchLabels: {app: web}}", "{matchLabels: {app: web, tier: front}}"),
			want: []string{"fails on Deployment web (spec.selector.matchLabels.tier is immutable)"}},
		{name: "removed API", before: edit("apps/v1", "extensions/v1beta1"), after: deployment,
			want: []string{"fails on Deployment web (Kubernetes 1.16 removed extensions/v1beta1)"}},
		{name: "renamed", before: deployment, after: edit("name: web", "name: site"), want: []string{"creates Deployment site", "deletes Deployment web"}},
		{name: "kept", before: edit("name: web,", "name: web, annotations: {helm.sh/resource-policy: keep},")},
		{name: "a secret's value is not shown", before: secret + "data: {token: b2xk}", after: secret + "data: {token: bmV3}",
			want: []string{"changes Secret key (data.token)"}},
		{name: "immutable data", before: secret + "immutable: true\ndata: {token: b2xk}", after: secret + "immutable: true\ndata: {token: bmV3}",
			want: []string{"fails on Secret key (data.token is immutable)"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			live := kube.Snapshot{}
			for _, o := range Objects(render.Manifest(c.live), "shop") {
				live[ID(o)] = o
			}
			var got []string
			for _, e := range Compare(Objects(render.Manifest(c.before), "shop"), Objects(render.Manifest(c.after), "shop"), live, 34) {
				got = append(got, e.String())
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestHooks(t *testing.T) {
	var manifest string
	for name, events := range []string{"pre-install", "post-install, post-upgrade", "test"} {
		manifest += fmt.Sprintf("---\nkind: Job\nmetadata: {name: j%d, annotations: {helm.sh/hook: %q}}\n", name, events)
	}
	all := Objects(render.Manifest(manifest), "shop")
	if got := fmt.Sprint(Hooks(all, true, false), Hooks(all, false, true)); got != "[runs the hook Job j1 (post-upgrade)] [runs the hook Job j2 (test)]" {
		t.Error(got)
	}
}
