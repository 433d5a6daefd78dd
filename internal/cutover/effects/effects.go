// Package effects says what a Helm upgrade does to a release's objects, from the two manifests and the live workloads.
// It makes no request, and names fields but never their values.
package effects

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/hazard"
)

// Kind is one thing that an upgrade can do.
type Kind string

// The kinds.
const (
	Restarts Kind = "restarts"
	Scales   Kind = "scales"
	RunsHook Kind = "runs-hook"
	Creates  Kind = "creates"
	Changes  Kind = "changes"
	Replaces Kind = "replaces"
	Deletes  Kind = "deletes"
	// Fails is on an immutable field, an API that the cluster has removed, the chart's schema or post-rendering.
	Fails   Kind = "fails"
	Unknown Kind = "unknown"
)

// Destructive reports whether the effect needs the user's consent.
func (k Kind) Destructive() bool { return k == Deletes || k == Fails }

// Effect is what a first upgrade does to one object. It names fields, and never their values.
type Effect struct {
	Kind   Kind   `json:"kind"`
	Object string `json:"object,omitempty"`
	Detail string `json:"detail,omitempty"`
}

// verbs has the kinds whose own name does not read as a verb.
var verbs = map[Kind]string{Restarts: "restarts the pods of", RunsHook: "runs the hook", Fails: "fails on", Unknown: "was not previewed:"}

func (e Effect) String() string {
	verb := cmp.Or(verbs[e.Kind], string(e.Kind))
	if e.Object == "" || e.Detail == "" {
		return verb + " " + e.Object + e.Detail
	}
	return fmt.Sprintf("%s %s (%s)", verb, e.Object, e.Detail)
}

// Objects puts the documents of a manifest that name no namespace into the release's.
func Objects(data []map[string]any, namespace string) (all []*kube.Object) {
	for _, d := range data {
		o := &kube.Object{Object: d}
		o.SetNamespace(cmp.Or(o.GetNamespace(), namespace))
		all = append(all, o)
	}
	return all
}

// ID is the same for an object under an old API and its successor.
func ID(o *kube.Object) kube.Ref {
	r := kube.RefOf(o)
	if served, _ := hazard.Successor(o.GetAPIVersion(), r.Kind, hazard.Newest); strings.Contains(served, "/") {
		r.Group, _, _ = strings.Cut(served, "/")
	}
	return r
}

// Compare says what applying after in place of before does on Kubernetes 1.minor. live holds the workloads as they are.
func Compare(before, after []*kube.Object, live kube.Snapshot, minor int) (all []Effect) {
	removed := map[kube.Ref]bool{}
	for _, o := range slices.Concat(before, after) {
		if _, in := hazard.Successor(o.GetAPIVersion(), o.GetKind(), minor); in != 0 && !removed[ID(o)] {
			removed[ID(o)] = true
			all = append(all, on(o, Fails, fmt.Sprintf("Kubernetes 1.%d removed %s", in, o.GetAPIVersion())))
		}
	}
	old := kube.Snapshot{}
	for _, o := range before {
		old[ID(o)] = o
	}
	for _, o := range after {
		if was := old[ID(o)]; was != nil {
			all = append(all, update(was, o, live[ID(o)])...)
		} else {
			all = append(all, on(o, Creates, ""))
		}
		delete(old, ID(o))
	}
	for _, o := range before {
		if old[ID(o)] != nil && o.GetAnnotations()["helm.sh/resource-policy"] != "keep" {
			all = append(all, on(o, Deletes, ""))
		}
	}
	return all
}

func on(o *kube.Object, kind Kind, detail string) Effect {
	return Effect{kind, o.GetKind() + " " + o.GetName(), detail}
}

// update says what becomes of an object that both manifests have. running is nil unless it is a live workload.
func update(was, o, running *kube.Object) (all []Effect) {
	for _, path := range hazard.ImmutablePaths(was.Object) {
		from, to := kube.Field(was, path...), kube.Field(o, path...)
		// What the old manifest left to the server's default may now be spelt out.
		defaulted := from == nil || kube.Field(was, "spec", "selector") == nil
		if running != nil && defaulted && drift(to, kube.Field(running, path...), "") == "" {
			continue
		}
		if at := Difference(from, to, strings.Join(path, ".")); at != "" && (from != nil || o.GetKind() != "Secret") {
			all = append(all, on(o, Fails, at+" is immutable"))
		}
	}
	if kube.Field(o, "spec", "template", "spec", "containers") != nil && o.GetKind() != "Job" {
		template := kube.Field(o, "spec", "template")
		if at := Difference(kube.Field(was, "spec", "template"), template, "spec.template"); at != "" {
			all = append(all, on(o, Restarts, at))
		} else if running != nil {
			if at := drift(template, kube.Field(running, "spec", "template"), "spec.template"); at != "" {
				all = append(all, on(o, Restarts, at+" was changed by hand"))
			}
		}
	}
	if running != nil {
		want, have := kube.Field(o, "spec", "replicas"), kube.Field(running, "spec", "replicas")
		if want == nil && kube.Field(was, "spec", "replicas") != nil {
			want = 1
		}
		if drift(want, have, "replicas") != "" {
			all = append(all, on(o, Scales, fmt.Sprintf("from %v to %v", have, want)))
		}
	}
	if at := Difference(content(was), content(o), ""); at != "" && len(all) == 0 {
		all = append(all, on(o, Changes, at))
	}
	return all
}

// content leaves out what changes with every hand-over, or harms nobody.
func content(o *kube.Object) map[string]any {
	rest := maps.Clone(o.Object)
	delete(rest, "apiVersion")
	delete(rest, "metadata")
	return rest
}

// Empty reports whether a value is nil, or a mapping, list or string with nothing in it.
func Empty(value any) bool {
	v := reflect.ValueOf(value)
	hasLength := v.Kind() == reflect.Map || v.Kind() == reflect.Slice || v.Kind() == reflect.String
	return value == nil || (hasLength && v.Len() == 0)
}

// Difference returns the path of the first field that differs, or "".
func Difference(a, b any, path string) string {
	mapA, isMap := a.(map[string]any)
	mapB, alsoMap := b.(map[string]any)
	listA, _ := a.([]any)
	listB, _ := b.([]any)
	switch {
	case (isMap || a == nil) && (alsoMap || b == nil):
		for _, key := range sets.List(sets.KeySet(mapA).Union(sets.KeySet(mapB))) {
			if at := Difference(mapA[key], mapB[key], strings.TrimPrefix(path+"."+key, ".")); at != "" {
				return at
			}
		}
	case len(listA) > 0 && len(listA) == len(listB):
		for i := range listA {
			if at := Difference(listA[i], listB[i], fmt.Sprintf("%s[%d]", path, i)); at != "" {
				return at
			}
		}
	case !reflect.DeepEqual(a, b) && (!Empty(a) || !Empty(b)):
		return path
	}
	return ""
}

// drift returns the path of the first field that want sets and live has otherwise, or "". The server fills in
// defaults, drops zero values and rewrites quantities.
func drift(want, live any, path string) string {
	switch w := want.(type) {
	case nil:
	case map[string]any:
		have, _ := live.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(w)) {
			if at := drift(w[key], have[key], path+"."+key); at != "" {
				return at
			}
		}
	case []any:
		have, _ := live.([]any)
		for i, item := range w {
			if slices.ContainsFunc(have, func(other any) bool { return drift(item, other, "") == "" }) {
				continue
			}
			if i < len(have) {
				return drift(item, have[i], fmt.Sprintf("%s[%d]", path, i))
			}
			return fmt.Sprintf("%s[%d]", path, i)
		}
	default:
		a, errA := resource.ParseQuantity(fmt.Sprint(w))
		b, errB := resource.ParseQuantity(fmt.Sprint(live))
		same := reflect.DeepEqual(w, live) || (errA == nil && errB == nil && a.Cmp(b) == 0)
		if !same && w != "" && (live != nil || !reflect.ValueOf(w).IsZero()) {
			return cmp.Or(path, ".")
		}
	}
	return ""
}

// Hooks returns the hooks that an upgrade runs, and those that its tests run.
func Hooks(hooks []*kube.Object, upgrade, test bool) (all []Effect) {
	for _, o := range hooks {
		events := strings.Fields(strings.ReplaceAll(o.GetAnnotations()["helm.sh/hook"], ",", " "))
		events = slices.DeleteFunc(events, func(event string) bool {
			onUpgrade := upgrade && strings.HasSuffix(event, "-upgrade")
			onTest := test && (event == "test" || event == "test-success")
			return !onUpgrade && !onTest
		})
		if len(events) > 0 {
			all = append(all, on(o, RunsHook, strings.Join(events, ", ")))
		}
	}
	return all
}

// Workloads names the objects whose live version Compare needs. An upgrade also undoes what was changed in them by hand.
func Workloads(objects []*kube.Object) (refs []kube.Ref) {
	for _, o := range objects {
		if r := ID(o); r.Group == "apps" && slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, r.Kind) {
			refs = append(refs, r)
		}
	}
	return refs
}
