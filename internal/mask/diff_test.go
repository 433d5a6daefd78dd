package mask

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const release = `apiVersion: helm.fluxcd.io/v1
kind: HelmRelease
metadata:
  name: web # ours
spec:
  chart: {repository: 'https://bot:hunter2@charts.example', name: web}
  values:
    # was hunter2
    password: hunter2
    config: |
      login hunter2
    image:
      tag: 1.10
    debug: yes
`

func TestDiff(t *testing.T) {
	for name, c := range map[string]struct{ file, before, after, want string }{
		"unchanged values are left out": {"a.yaml", release, strings.Replace(release, "name: web}", "name: shop}", 1), `@@ -3,5 +3,5 @@
 metadata:
   name: web # ***
 spec:
-  chart: {repository: 'https://***@charts.example', name: web}
+  chart: {repository: 'https://***@charts.example', name: shop}
   values:
`},
		"a changed value is shown by its key": {"a.yaml", release,
			strings.Replace(release, "1.10", `"1.10" # {"$imagepolicy": "flux-system:web:tag"}`, 1), `@@ -13,1 +13,1 @@
-    image.tag: ***
+    image.tag: *** # {"$imagepolicy": "flux-system:web:tag"}
`},
		"a line of a long string": {"a.yaml", release, strings.Replace(release, "login", "user", 1), `@@ -11,1 +11,1 @@
-    config: ***
+    config: ***
`},
		"values that go with their file": {"a.yaml", release, "", `@@ -1,7 +0,0 @@
-apiVersion: helm.fluxcd.io/v1
-kind: HelmRelease
-metadata:
-  name: web # ***
-spec:
-  chart: {repository: 'https://***@charts.example', name: web}
-  values:
`},
		"a file of values": {"values.yaml", "", "url: hunter2\nname: hunter2\n", "@@ -0,0 +1,1 @@\n+***\n"},
		"patches within a kustomization": {"kustomization.yaml", "", `patches:
- patch: |
    - op: replace
      path: /spec/chart/version
      value: 2.0.0
    - op: add
      path: /spec/values/hunter2
      value: hunter2
- patch: '[{"op": "add", "path": "/spec/values/a", "value": "hunter2"}]'
- patch: |
    hunter2: a
    apiVersion: v1
    kind: Service
secretGenerator:
- {name: db, literals: [a=hunter2]}
`, `@@ -0,0 +1,15 @@
+patches:
+- patch: |
+    - op: replace
+      path: /spec/chart/version
+      value: 2.0.0
+    - op: add
+      path: ***
+      value: ***
+- patch: ***
+- patch: |
+***
+    apiVersion: v1
+    kind: Service
+secretGenerator:
+- {name: db, literals: ***
`},
	} {
		if diff := cmp.Diff(c.want, Diff(c.file, c.before, c.after)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestNoValueShows(t *testing.T) {
	const head = "apiVersion: helm.fluxcd.io/v1\nkind: HelmRelease\n"
	for _, text := range []string{
		release,
		strings.ReplaceAll(release, "\n", "\r"),
		strings.ReplaceAll(release, "web # ours", "'we\u2028  b'"),
		release + "\tdoes not parse",
		head + "spec: {values: {name: hunter2,\n  url: hunter2}, releaseName: web}",
		head + "spec:\n  releaseName: größe\n  values: &a !!map {größe: hunter2}",
		head + "spec:\n  vaules:\n    name: hunter2\n  password: hunter2",
		head + "spec:\n  values:\n    a: \"one\n      name: hunter2\"\n    b: |\n      ---\n      # hunter2",
		head + "metadata:\n  annotations:\n    kubectl.kubernetes.io/last-applied-configuration: hunter2",
		head + "spec:\n  postRenderers:\n  - kustomize:\n      patches:\n      - patch: |\n          kind: Secret\n          data: {name: hunter2}",
		`{"apiVersion": "helm.fluxcd.io/v1", "kind": "HelmRelease", "spec": {"values": {"name": "hunter2"}}}`,
		"apiVersion: v1\nkind: List\nitems:\n- kind: Secret\n  stringData:\n    name: hunter2",
		"apiVersion: example.com/v1\nkind: Hook\nspec:\n  url: https://example.com/hunter2",
		"apiVersion: apps/v1\nkind: Deployment\nspec:\n  containers:\n  - args: [hunter2]\n    env:\n    - {name: a, value: hunter2}",
		"- op: add\n  path: /spec\n  value: {values: {name: hunter2}}",
		"- hunter2",
		head + "spec:\n  values:\n  key: hunter2\n  url: postgres://db/hunter2\n  git: {ref: hunter2}",
		"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nsecretGenerator:\n- envs:\n  - PASSWORD=hunter2",
	} {
		changed := strings.ReplaceAll(text, "hunter2", "hunter3")
		for _, got := range []string{Diff("a.yaml", "", text), Diff("a.yaml", text, changed), Diff("a.yaml", text, text+"\n---\n")} {
			if strings.Contains(got, "hunter") {
				t.Errorf("%q gives\n%s", text, got)
			}
		}
	}
}
