package kustomization

import (
	"encoding/base64"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// variable is one postBuild variable.
type variable struct {
	value string
	// from names the object that holds it, or that may do so.
	from            string
	secret, unknown bool
}

// variables are those of one Kustomization.
type variables struct {
	byName map[string]variable
	// unread names the objects that were not to be had. Any variable that no stronger source sets may be in them.
	unread []string
}

func (v variables) lookup(name string) (variable, bool) {
	if found, ok := v.byName[name]; ok || len(v.unread) == 0 {
		return found, ok
	}
	return variable{from: strings.Join(v.unread, " or "), unknown: true}, true
}

// VariableSources names the objects of a Kustomization's substituteFrom, weakest first.
func VariableSources(k *inventory.Object) (refs []fluxmodel.Reference) {
	for _, item := range manifest.Items(k.Read(), "spec", "postBuild", "substituteFrom") {
		kind, name := manifest.Str(item, "kind"), manifest.Str(item, "name")
		refs = append(refs, fluxmodel.Reference{Kind: kind, Namespace: k.Namespace(), Name: name})
	}
	return refs
}

// variables reads a Kustomization's. own are the objects that it builds itself, which may hold some.
func (j *job) variables(own []output) variables {
	v := variables{byName: map[string]variable{}}
	entries := manifest.Items(j.spec, "postBuild", "substituteFrom")
	for i, ref := range VariableSources(j.k.object) {
		n, hidden, known := j.variableSource(ref, own)
		switch {
		case !known:
			v.byName, v.unread = map[string]variable{}, append(v.unread, ref.String())
		case n == nil && !fluxmodel.IsTrue(entries[i], "optional"):
			j.fail("%s, which holds variables for it, does not exist", ref)
		case n != nil:
			j.readSource(v, ref, n, hidden)
		}
	}
	for _, f := range manifest.Fields(manifest.Get(j.spec, "postBuild", "substitute")) {
		if _, isString := manifest.Data(f.Value).(string); !isString {
			j.fail("the value of its variable %s is no string; put it in quotes", f.Key.Value)
		}
		j.set(v, j.k.hidden, variable{value: manifest.Str(f.Value)}, "spec", "postBuild", "substitute", f.Key.Value)
	}
	return v
}

// variableSource returns a ConfigMap or Secret as it will be once the sync has run. It is nil if known not to exist.
func (j *job) variableSource(ref fluxmodel.Reference, own []output) (n *manifest.Node, hidden []Hidden, known bool) {
	defined := j.sync.byName[ref]
	if i := slices.IndexFunc(own, func(out output) bool { return fluxmodel.ReferenceTo(out.object) == ref }); i >= 0 {
		defined = own[i]
	}
	if j.live != nil && (defined.object == nil || manifest.HasSOPS(defined.object.Node())) {
		n, known = j.live.Objects[ref]
		return n, nil, known
	}
	// fluxd or a person may apply it. Next to a whole sync, it would be another cluster's.
	if elsewhere := j.byName[ref]; defined.object == nil && len(elsewhere) == 1 && !j.sync.Whole {
		defined.object = elsewhere[0]
	}
	if defined.object == nil {
		return nil, nil, false
	}
	return defined.object.Node(), defined.hidden, true
}

// readSource takes the keys of an encrypted object too, as SOPS leaves those readable.
func (j *job) readSource(v variables, ref fluxmodel.Reference, n *manifest.Node, hidden []Hidden) {
	for _, section := range []string{"data", "stringData"} {
		for _, f := range manifest.Fields(manifest.Get(n, section)) {
			found := variable{value: manifest.Str(f.Value), from: ref.String()}
			found.secret, found.unknown = ref.Kind == fluxmodel.Secret, manifest.HasSOPS(n)
			if found.secret && section == "data" {
				raw, err := base64.StdEncoding.DecodeString(found.value)
				found.value, found.unknown = string(raw), found.unknown || err != nil
			}
			j.set(v, hidden, found, section, f.Key.Value)
		}
	}
}

// set adds the variable that an object holds at a path. If that field is hidden, so is the variable.
func (j *job) set(v variables, hidden []Hidden, found variable, field ...string) {
	for _, h := range hidden {
		if slices.Equal(h.Path, field) {
			found.from, found.secret, found.unknown = h.From, true, !h.Filled
		}
	}
	found.value = strings.ReplaceAll(found.value, "\n", "")
	v.byName[field[len(field)-1]] = found
}
