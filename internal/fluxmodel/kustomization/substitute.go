package kustomization

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/images"
	"fluxmigrate/internal/manifest"
)

// substituteKey is the label or annotation with which an object opts out.
const substituteKey = fluxapi.KustomizeGroup + "/substitute"

var variableName = regexp.MustCompile(`^[_[:alpha:]][_[:alpha:][:digit:]]*$`)

// substitute fills in the postBuild variables. An object in which that fails stays as it was built.
func (j *job) substitute(outputs []output) {
	if !manifest.IsMap(manifest.Get(j.spec, "postBuild")) {
		return
	}
	v := j.variables(outputs)
	if len(v.byName)+len(v.unread) == 0 && manifest.Str(j.spec, "postBuild", "substituteStrategy") != "Always" {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(v.byName)) {
		if !variableName.MatchString(name) {
			j.fail("%q is no valid name for a variable", name)
		}
	}
	for i, out := range outputs {
		o := out.object
		optsOut := func(section string) bool {
			return manifest.Str(o.Node(), "metadata", section, substituteKey) == "disabled"
		}
		if optsOut("labels") || optsOut("annotations") {
			continue
		}
		n, hidden, err := j.substituteIn(o.Node(), v)
		if err != nil {
			file, line := o.Position()
			j.failAt(file, line, "in %s %s, %v", o.ID.Kind, o.ID, err)
		} else if n != o.Node() {
			setNode(o, n)
			outputs[i].hidden = hidden
		}
	}
}

func (j *job) substituteIn(n *manifest.Node, v variables) (*manifest.Node, []Hidden, error) {
	// The controller works on this text, so quotes that YAML does not need are gone before a value goes in.
	text, err := yaml.Marshal(manifest.Data(n))
	if err != nil || !strings.Contains(string(text), "$") {
		return n, nil, nil //nolint:nilerr // What JSON cannot hold is no fault of the variables.
	}
	filled, err := j.fill(string(text), v, true)
	if err != nil {
		return nil, nil, err
	}
	hidden := hiddenIn(n, v)
	if len(hidden) == 0 {
		return filled, nil, nil
	}
	masked, err := j.fill(string(text), v, false)
	if err != nil {
		return nil, nil, err
	}
	masked = manifest.Expand(masked)
	for i, h := range hidden {
		hidden[i].value = h.Path.In(filled)
		if at := h.Path.In(masked); j.live != nil && at != nil && hidden[i].mayHoldValue() {
			*at, hidden[i].Filled = *hidden[i].value, true
		}
	}
	return masked, hidden, nil
}

// fill returns the object that a text gives. A variable that is not known stays as ${NAME}, and so does a secret one
// unless it is asked for. No error shows a value.
func (j *job) fill(text string, v variables, withSecrets bool) (*manifest.Node, error) {
	text, err := envsubst.Eval(text, func(name string) (string, bool) {
		found, ok := v.lookup(name)
		if found.unknown || (found.secret && !withSecrets) {
			return "${" + name + "}", true
		}
		if found.secret && j.live != nil && !slices.Contains(j.secrets, found.value) {
			j.secrets = append(j.secrets, found.value)
		}
		return found.value, ok || !j.target.Has(fluxapi.StrictSubstitution)
	})
	if err != nil {
		return nil, err
	}
	raw, err := yaml.YAMLToJSON([]byte(text))
	if docs := manifest.Parse("", raw).Docs; err == nil && len(docs) == 1 {
		return docs[0], nil
	}
	return nil, errors.New("the values of the variables leave no valid YAML")
}

// hiddenIn finds the fields of an object that have secret or unknown variables, in their values or their keys.
func hiddenIn(object *manifest.Node, v variables) (all []Hidden) {
	images.Walk(object, nil, func(n *manifest.Node, at images.Path) bool {
		h := Hidden{text: n.Value}
		note := func(name string) (string, bool) {
			if found, _ := v.lookup(name); (found.secret || found.unknown) && !h.Unknown {
				h.Variable, h.From, h.Unknown = name, found.from, found.unknown
			}
			return "", true
		}
		for _, text := range append([]string{n.Value}, at[max(len(at)-1, 0):]...) {
			if strings.Contains(text, "${") {
				_, _ = envsubst.Eval(text, note) // The whole object has been evaluated, so no error here is new.
			}
		}
		if h.Variable != "" {
			h.Path = at.With()
			all = append(all, h)
		}
		return true
	})
	return all
}
