package verify

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	helmv2beta1 "github.com/fluxcd/helm-controller/api/v2beta1" //nolint:staticcheck // Older targets serve it.
	helmv2beta2 "github.com/fluxcd/helm-controller/api/v2beta2"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	sourcev1beta1 "github.com/fluxcd/source-controller/api/v1beta1" //nolint:staticcheck // Older targets serve it.
	sourcev1beta2 "github.com/fluxcd/source-controller/api/v1beta2"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	strictjson "sigs.k8s.io/json"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/parallel"
)

// rejection is a reason for which Flux or Kubernetes refuses an object.
type rejection struct {
	field   []string
	message string
	// byTarget is true if another Flux than the target may accept it.
	byTarget bool
}

var fluxTypes = func() *runtime.Scheme {
	s := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(helmv2.AddToScheme, helmv2beta1.AddToScheme, helmv2beta2.AddToScheme,
		sourcev1.AddToScheme, sourcev1beta1.AddToScheme, sourcev1beta2.AddToScheme)
	if err := builder.AddToScheme(s); err != nil {
		panic(err)
	}
	return s
}()

// constraint is a rule of the schema that Go's types do not express.
type constraint struct {
	field    string
	required bool
	pattern  *regexp.Regexp
}

var (
	duration   = regexp.MustCompile(`^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$`)
	crdsPolicy = regexp.MustCompile(`^(Skip|Create|CreateReplace)$`)
	strategy   = regexp.MustCompile(`^(ChartVersion|Revision)$`)

	constraints = map[string][]constraint{
		fluxapi.HelmRelease: {
			{"interval", true, duration}, {"timeout", false, duration},
			{"rollback.timeout", false, duration}, {"test.timeout", false, duration},
			{"releaseName", false, regexp.MustCompile(`^.{1,53}$`)},
			{"targetNamespace", false, regexp.MustCompile(`^.{1,63}$`)}, {"storageNamespace", false, regexp.MustCompile(`^.{1,63}$`)},
			{"install.crds", false, crdsPolicy}, {"upgrade.crds", false, crdsPolicy}, {"chart.spec.reconcileStrategy", false, strategy},
		},
		fluxapi.HelmChart: {{"interval", true, duration}, {"reconcileStrategy", false, strategy}},
	}
)

func constraintsOf(kind string) []constraint {
	return slices.Concat(constraints[kind], sourceKinds[kind].constraints)
}

func (c *comparison) checkNewSources() {
	sources := only(c.added, fluxapi.IsSource)
	c.rejections = make(map[*inventory.Object][]rejection, len(sources))
	for i, rejections := range parallel.Map(sources, c.validate) {
		c.rejections[sources[i]] = rejections
	}
}

func unserved(o *inventory.Object, target fluxapi.Target) []rejection {
	if len(constraintsOf(o.ID.Kind)) == 0 || target.Serves(o.ID) {
		return nil
	}
	return []rejection{{[]string{"apiVersion"}, fmt.Sprintf("Flux %s does not serve %s", target.Name, o.ID.APIVersion), true}}
}

// validate returns what the target Flux would refuse in a new object.
func (c *comparison) validate(o *inventory.Object) []rejection {
	n, target, rejections := c.withoutHidden(o), c.target, unserved(o, c.target)
	spec := manifest.Get(n, "spec")
	add := func(field []string, format string, args ...any) {
		rejections = append(rejections, rejection{field: field, message: fmt.Sprintf(format, args...)})
	}
	written := n
	if o.Overlay == nil { // The build of a Flux Kustomization has let such keys pass.
		written = o.Origin.Node
	}
	if key := refusedKey(written); key != nil {
		add(nil, "Kustomize refuses the key %q, which is repeated or no string", key.Value)
	}
	for _, problem := range decodeStrictly(o.ID, n) {
		add(nil, "it is no valid %s: %s", o.ID.Kind, problem)
	}
	if len(validation.IsDNS1123Subdomain(o.ID.Name)) > 0 {
		add([]string{"metadata", "name"}, "%q is no valid name", o.ID.Name)
	}
	for _, field := range target.LaterFields(o.ID.Kind) {
		if !manifest.IsNull(manifest.Get(n, specField(field.Path)...)) {
			add(specField(field.Path), "Flux %s has no spec.%s, which came with %s", target.Name, field.Path, field.Since)
			rejections[len(rejections)-1].byTarget = true
		}
	}
	for _, c := range constraintsOf(o.ID.Kind) {
		required := c.required || (c.field == "interval" && !target.Has(fluxapi.OptionalInterval))
		switch value := getDotted(spec, c.field); {
		case manifest.IsNull(value) && required:
			add(specField(c.field), "spec.%s is missing", c.field)
		case manifest.IsScalar(value) && !c.pattern.MatchString(value.Value):
			add(specField(c.field), "spec.%s does not match %s", c.field, c.pattern)
		}
	}
	for _, field := range requiredFields(o.ID.Kind, spec) {
		if manifest.IsNull(getDotted(spec, field)) {
			add(specField(field), "spec.%s is missing", field)
			break // What lies below it is missing too.
		}
	}
	if !fluxapi.IsRelease(o.ID) {
		return rejections
	}
	if manifest.IsMap(manifest.Get(spec, "chart", "spec")) == manifest.IsMap(manifest.Get(spec, "chartRef")) {
		add([]string{"spec"}, "it must have exactly one of spec.chart.spec and spec.chartRef")
	}
	if values := manifest.Get(spec, "values"); !manifest.IsNull(values) && !manifest.IsMap(values) {
		add(specField("values"), "spec.values is no map")
	}
	if len(o.ID.Name) > validation.LabelValueMaxLength {
		add([]string{"metadata", "name"}, "its name becomes a label on every object, and is longer than 63 characters")
	}
	return rejections
}

func getDotted(n *manifest.Node, dotted string) *manifest.Node {
	for key := range strings.SplitSeq(dotted, ".") {
		n = manifest.Get(n, key)
	}
	return n
}

// requiredFields returns those that name an object's chart.
func requiredFields(kind string, spec *manifest.Node) []string {
	switch {
	case kind == fluxapi.HelmChart:
		return []string{"chart", "sourceRef", "sourceRef.kind", "sourceRef.name"}
	case manifest.IsMap(manifest.Get(spec, "chartRef")):
		return []string{"chartRef.kind", "chartRef.name"}
	case manifest.IsMap(manifest.Get(spec, "chart", "spec")):
		return []string{"chart.spec.chart", "chart.spec.sourceRef", "chart.spec.sourceRef.kind", "chart.spec.sourceRef.name"}
	}
	return nil
}

// refusedKey returns a key at which kustomize-controller's build would stop, or nil.
func refusedKey(root *manifest.Node) *manifest.Node {
	key := manifest.RepeatedKey(root)
	manifest.Walk(root, func(m *manifest.Node) {
		for i := 0; key == nil && m.Alias == nil && manifest.IsMap(m) && i < len(m.Content); i += 2 {
			if tag := m.Content[i].Tag; tag == "!!int" || tag == "!!float" || tag == "!!bool" {
				key = m.Content[i]
			}
		}
	})
	return key
}

// decodeStrictly returns what Flux's own type of an object refuses. It shows no value.
func decodeStrictly(id manifest.ID, n *manifest.Node) (problems []string) {
	typed, err := fluxTypes.New(schema.FromAPIVersionAndKind(id.APIVersion, id.Kind))
	if err != nil {
		return []string{id.APIVersion + " has no such kind"}
	}
	var values manifest.Field
	if fluxapi.IsRelease(id) { // They have no schema, and are most of a release.
		values = manifest.Lookup(n, "spec", "values")
	}
	raw, err := appendJSON(make([]byte, 0, 1024), n, values)
	if err != nil {
		return []string{"JSON cannot hold one of its values"}
	}
	unknownFields, err := strictjson.UnmarshalStrict(raw, typed)
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		given, _, _ := strings.Cut(wrongType.Value, " ") // A number's digits follow.
		return []string{fmt.Sprintf("%s cannot be this %s", cmp.Or(wrongType.Field, "a duration"), given)}
	} else if err != nil { // The error quotes the value.
		return []string{"a duration or a time cannot be read"}
	}
	for _, err := range unknownFields {
		problems = append(problems, err.Error())
	}
	return problems
}
