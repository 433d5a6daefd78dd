package cutover

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fluxmigrate/internal/hazard"
)

// EffectKind is one thing that an upgrade can do.
type EffectKind string

// The kinds.
const (
	Restarts EffectKind = "restarts"
	Scales   EffectKind = "scales"
	RunsHook EffectKind = "runs-hook"
	Creates  EffectKind = "creates"
	Changes  EffectKind = "changes"
	Replaces EffectKind = "replaces"
	Deletes  EffectKind = "deletes"
	// Fails is on an immutable field, or on an API that the cluster has removed.
	Fails   EffectKind = "fails"
	Unknown EffectKind = "unknown"
)

func (k EffectKind) destructive() bool { return k == Deletes || k == Fails }

// Effect is what a first upgrade does to one object. It names fields, and never their values.
type Effect struct {
	Kind   EffectKind `json:"kind"`
	Object string     `json:"object,omitempty"`
	Detail string     `json:"detail,omitempty"`
}

func (e Effect) String() string {
	verb := cmp.Or(map[EffectKind]string{Restarts: "restarts the pods of", RunsHook: "runs the hook", Fails: "fails on", Unknown: "was not previewed:"}[e.Kind], string(e.Kind))
	if e.Object == "" || e.Detail == "" {
		return verb + " " + e.Object + e.Detail
	}
	return fmt.Sprintf("%s %s (%s)", verb, e.Object, e.Detail)
}

func objectsOf(data []map[string]any, namespace string) (all []*object) {
	for _, d := range data {
		o := &object{Object: d}
		o.SetNamespace(cmp.Or(o.GetNamespace(), namespace))
		all = append(all, o)
	}
	return all
}

// idOf is the same for an object under an old API and its successor.
func idOf(o *object) Ref {
	r := refOf(o)
	if served, _ := hazard.Successor(o.GetAPIVersion(), r.Kind, hazard.Newest); strings.Contains(served, "/") {
		r.Group, _, _ = strings.Cut(served, "/")
	}
	return r
}

func field(o *object, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	return value
}

// immutable adds to the fields that package hazard knows.
var immutable = map[string][]string{
	"StatefulSet":           {"spec.serviceName", "spec.podManagementPolicy"},
	"PersistentVolumeClaim": {"spec.storageClassName", "spec.accessModes", "spec.volumeMode", "spec.volumeName"},
	"Service":               {"spec.clusterIP"},
	"Secret":                {"type"},
	"RoleBinding":           {"roleRef"},
	"ClusterRoleBinding":    {"roleRef"},
	"StorageClass":          {"provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"},
	"Job":                   {"spec.completions"},
}

func immutableFields(o *object) [][]string {
	paths := hazard.ImmutableFields(o.GetKind(), field(o, "spec", "selector") != nil)
	for _, path := range immutable[o.GetKind()] {
		paths = append(paths, strings.Split(path, "."))
	}
	if isTrue(o, "immutable") {
		paths = append(paths, []string{"data"}, []string{"stringData"}, []string{"binaryData"})
	}
	return paths
}

// compare says what applying after in place of before does. live holds the workloads as they are.
func compare(before, after []*object, live map[Ref]*object, minor int) (effects []Effect) {
	add := func(kind EffectKind, o *object, detail string) {
		effects = append(effects, Effect{kind, o.GetKind() + " " + o.GetName(), detail})
	}
	removed := map[Ref]bool{}
	for _, o := range slices.Concat(before, after) {
		if _, in := hazard.Successor(o.GetAPIVersion(), o.GetKind(), minor); in != 0 && !removed[idOf(o)] {
			removed[idOf(o)] = true
			add(Fails, o, fmt.Sprintf("Kubernetes 1.%d removed %s", in, o.GetAPIVersion()))
		}
	}
	old := map[Ref]*object{}
	for _, o := range before {
		old[idOf(o)] = o
	}
	for _, o := range after {
		was, running := old[idOf(o)], live[idOf(o)]
		if delete(old, idOf(o)); was == nil {
			add(Creates, o, "")
			continue
		}
		count := len(effects)
		for _, path := range immutableFields(was) {
			from := field(was, path...)
			// What the old manifest left to the server's default may now be spelt out.
			if running != nil && (from == nil || field(was, "spec", "selector") == nil) && drift(field(o, path...), field(running, path...), "") == "" {
				continue
			}
			if at := difference(from, field(o, path...), strings.Join(path, ".")); at != "" && (from != nil || o.GetKind() != "Secret") {
				add(Fails, o, at+" is immutable")
			}
		}
		if field(o, "spec", "template", "spec", "containers") != nil && o.GetKind() != "Job" {
			template := field(o, "spec", "template")
			if at := difference(field(was, "spec", "template"), template, "spec.template"); at != "" {
				add(Restarts, o, at)
			} else if running != nil {
				if at := drift(template, field(running, "spec", "template"), "spec.template"); at != "" {
					add(Restarts, o, at+" was changed by hand")
				}
			}
		}
		if running != nil {
			want, have := field(o, "spec", "replicas"), field(running, "spec", "replicas")
			if want == nil && field(was, "spec", "replicas") != nil {
				want = 1
			}
			if drift(want, have, "replicas") != "" {
				add(Scales, o, fmt.Sprintf("from %v to %v", have, want))
			}
		}
		if at := difference(content(was), content(o), ""); at != "" && len(effects) == count {
			add(Changes, o, at)
		}
	}
	for _, o := range before {
		if old[idOf(o)] != nil && o.GetAnnotations()["helm.sh/resource-policy"] != "keep" {
			add(Deletes, o, "")
		}
	}
	return effects
}

// content leaves out what changes with every hand-over, or harms nobody.
func content(o *object) map[string]any {
	rest := maps.Clone(o.Object)
	delete(rest, "apiVersion")
	delete(rest, "metadata")
	return rest
}

func empty(value any) bool {
	v := reflect.ValueOf(value)
	return value == nil || ((v.Kind() == reflect.Map || v.Kind() == reflect.Slice || v.Kind() == reflect.String) && v.Len() == 0)
}

// difference returns the path of the first field that differs, or "".
func difference(a, b any, path string) string {
	mapA, isMap := a.(map[string]any)
	mapB, alsoMap := b.(map[string]any)
	listA, _ := a.([]any)
	listB, _ := b.([]any)
	switch {
	case (isMap || a == nil) && (alsoMap || b == nil):
		for _, key := range slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(mapA)), slices.Collect(maps.Keys(mapB))))) {
			if at := difference(mapA[key], mapB[key], strings.TrimPrefix(path+"."+key, ".")); at != "" {
				return at
			}
		}
	case len(listA) > 0 && len(listA) == len(listB):
		for i := range listA {
			if at := difference(listA[i], listB[i], fmt.Sprintf("%s[%d]", path, i)); at != "" {
				return at
			}
		}
	case !reflect.DeepEqual(a, b) && (!empty(a) || !empty(b)):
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

func hooks(all []*object, upgrade, test bool) (effects []Effect) {
	for _, o := range all {
		events := slices.DeleteFunc(strings.Fields(strings.ReplaceAll(o.GetAnnotations()["helm.sh/hook"], ",", " ")), func(event string) bool {
			return (!upgrade || !strings.HasSuffix(event, "-upgrade")) && (!test || (event != "test" && event != "test-success"))
		})
		if len(events) > 0 {
			effects = append(effects, Effect{RunsHook, o.GetKind() + " " + o.GetName(), strings.Join(events, ", ")})
		}
	}
	return effects
}
