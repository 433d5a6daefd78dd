package syncmodel

import (
	"reflect"
	"slices"
	"strings"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/kubetypes"
	"fluxmigrate/internal/manifest"
)

// checkApplying compares `kubectl apply` with server-side apply. fluxd passed over an object that was refused, where
// kustomize-controller applies none of a Kustomization's.
func (c *check) checkApplying(o *inventory.Object) {
	c.checkRepeats(o)
	c.checkTypes(o)
	metadata := manifest.Get(o.Node(), "metadata")
	if manifest.Str(metadata, "resourceVersion") != "" || len(manifest.Items(metadata, "managedFields")) > 0 {
		c.add(about(inventory.SyncWillFail, o, "it has the resourceVersion or managedFields of an object that was exported"),
			"Delete resourceVersion, uid and managedFields from its metadata.")
	}
	local := manifest.Get(metadata, "annotations", "config.kubernetes.io/local-config")
	if local != nil && local.Value != "false" && o.Overlay == nil && c.hadFluxd {
		c.add(about(inventory.SyncFileLeftOut, o, "Kustomize drops it for its annotation config.kubernetes.io/local-config"),
			"If it should be applied, delete the annotation.")
	}
}

func (c *check) checkRepeats(o *inventory.Object) {
	const remedy = "Delete the first of the two. Of two variables in `env`, the container gets the second."
	for _, built := range kubetypes.Repeats(o.Node()) {
		f := about(inventory.SyncWillFail, o, "its patches leave %s twice in %s, which server-side apply refuses", built.Key, built.List)
		for _, d := range o.Documents() {
			for _, written := range kubetypes.Repeats(d.Node) {
				if written.List == built.List && written.Key == built.Key && (o.Built != nil || written.Item == built.Item) {
					f = at(inventory.SyncWillFail, d, written.Item,
						"%s has %s a second time, which server-side apply refuses; delete the first, on line %d",
						written.List, written.Key, d.Line(written.First))
				}
			}
		}
		c.add(f, remedy)
	}
}

// mistake is a value that does not suit its field.
type mistake struct {
	node *manifest.Node
	path kubetypes.Path
	// expected is what the field takes. It is "" for a null in a map or a list.
	expected string
}

// checkTypes reports a mistake where it is written, unless a patch has corrected it.
func (c *check) checkTypes(o *inventory.Object) {
	built := mistakesIn(o.Node())
	if len(built) == 0 {
		return
	}
	for _, d := range o.Documents() {
		for _, m := range mistakesIn(d.Node) {
			remains := slices.ContainsFunc(built, func(other mistake) bool {
				return other.expected == m.expected && other.node.Value == m.node.Value && other.path[len(other.path)-1] == m.path[len(m.path)-1]
			})
			switch {
			case !remains:
			case m.expected != "":
				c.add(at(inventory.SyncWillFail, d, m.node, "%s must be %s", m.path, m.expected),
					"Correct the value. fluxd could not apply this object either, so check that it is still right for the cluster.")
			case c.hadFluxd && d.Patch == nil: // In a patch, a null deletes.
				c.add(at(changesObject, d, m.node, "fluxd's kubectl refused it for the null in %s; Flux v2 sends it, with an empty value", m.path),
					"Check that the manifest is still right for the cluster, and give the entry a value or delete it.")
			}
		}
	}
}

func mistakesIn(object *manifest.Node) (all []mistake) {
	kubetypes.Walk(object, func(v kubetypes.Value) {
		isNull := manifest.IsNull(v.Node)
		if expected := expectedInstead(v); expected != "" || (isNull && v.IsEntry) {
			all = append(all, mistake{v.Node, slices.Clone(v.Path), expected})
		}
	})
	return all
}

// expectedInstead returns the type that a scalar should have and does not, or "".
func expectedInstead(v kubetypes.Value) string {
	n := v.Node
	switch {
	case !manifest.IsScalar(n), manifest.IsOldBoolean(n): // checkMeaning has those words.
	case strings.Contains(n.Value, "$"): // A variable is filled in later.
	case len(v.Path) == 3 && v.Path[0] == "metadata": // The controller rewrites labels and annotations before it applies them.
	case v.Kind == reflect.String && n.Tag != "!!str" && n.Tag != "!!timestamp" && n.Tag != "!!binary":
		return "text, in quotes"
	case v.Kind == reflect.Bool && n.Tag != "!!bool":
		return "true or false, without quotes"
	case (v.Kind == reflect.Int32 || v.Kind == reflect.Int64) && n.Tag != "!!int" && n.Tag != "!!float":
		return "a number, without quotes"
	}
	return ""
}

// booleanFields returns the values that Kubernetes wants as booleans.
func booleanFields(object *manifest.Node) (all []*manifest.Node) {
	kubetypes.Walk(object, func(v kubetypes.Value) {
		if v.Kind == reflect.Bool {
			all = append(all, v.Node)
		}
	})
	return all
}
