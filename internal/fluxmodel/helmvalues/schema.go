package helmvalues

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"helm.sh/helm/v3/pkg/chart"
)

// SchemaResult is what checking the values against each values.schema.json of a chart and its subcharts showed.
// It names keys, and quotes no value.
type SchemaResult struct {
	// Violations each make Helm refuse an install or upgrade.
	Violations []string
	// Unchecked says of each schema that could not be applied why not.
	Unchecked []string
}

// CheckSchemas validates resolved values as Helm 3 and 4 do. It reads no file and uses no network.
func (v Version) CheckSchemas(r Resolved) SchemaResult {
	s := schemaCheck{strict: v.AtLeast(strictSchemas), refusesRemote: v.AtLeast(remoteSchemasRefused)}
	s.chart(r.Chart, r.Values, "")
	slices.Sort(s.Violations)
	s.Violations = slices.Compact(s.Violations)
	return s.SchemaResult
}

type schemaCheck struct {
	SchemaResult
	strict, refusesRemote bool
}

// chart checks one chart and its subcharts. at is the JSON pointer of its values.
func (s *schemaCheck) chart(c *chart.Chart, values table, at string) {
	if c.Schema != nil {
		s.validate(c, values, at)
	}
	for _, sub := range c.Dependencies() {
		own, _ := values[sub.Name()].(table)
		s.chart(sub, own, at+"/"+sub.Name())
	}
}

func (s *schemaCheck) validate(c *chart.Chart, values table, at string) {
	name := "values.schema.json of " + c.Name()
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(c.Schema))
	if err != nil {
		s.Violations = append(s.Violations, name+" is not JSON")
		return
	}
	schema, err := s.compile(document)
	var remote *jsonschema.LoadURLError
	var violation *jsonschema.ValidationError
	switch {
	case errors.As(err, &remote) && s.refusesRemote && !strings.HasPrefix(remote.URL, "urn:"):
		s.Violations = append(s.Violations, name+" refers to another document, which this Helm refuses to load")
	case errors.As(err, &remote):
		s.Unchecked = append(s.Unchecked, name+" refers to another document, which is never fetched")
	case err != nil && s.strict:
		s.Violations = append(s.Violations, name+" is no valid JSON Schema")
	case err != nil:
		s.Unchecked = append(s.Unchecked, name+" is no valid JSON Schema, though this Helm may accept it")
	case errors.As(schema.Validate(values), &violation):
		s.Violations = append(s.Violations, describe(violation, at)...)
	}
}

var earlyDraft = regexp.MustCompile(`^https?://json-schema\.org/draft-0[467]/schema#?$`)

func (s *schemaCheck) compile(document any) (*jsonschema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // It knows no scheme, so it loads nothing.
	if !s.strict {
		// The earlier validator knew drafts 4 to 7, and read any other schema as a mix of them.
		compiler.DefaultDraft(jsonschema.Draft7)
		if root, ok := document.(table); ok && !earlyDraft.MatchString(fmt.Sprint(root["$schema"])) {
			delete(root, "$schema")
		}
	}
	const location = "file:///values.schema.json"
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	return compiler.Compile(location)
}

// describe words the causes of a failure itself, since the library's own words quote values.
func describe(e *jsonschema.ValidationError, at string) (texts []string) {
	where := strings.Join(append([]string{at}, e.InstanceLocation...), "/")
	subject := where
	if where == "" {
		subject = "/"
	}
	each := func(keys []string, problem string) []string {
		for _, key := range keys {
			texts = append(texts, where+"/"+key+" "+problem)
		}
		return texts
	}
	switch k := e.ErrorKind.(type) {
	case *kind.Type:
		return []string{fmt.Sprintf("%s has the type %s, not %s", subject, k.Got, strings.Join(k.Want, " or "))}
	case *kind.Required:
		return each(k.Missing, "is required")
	case *kind.AdditionalProperties:
		return each(k.Properties, "is not allowed")
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range e.Causes {
			texts = append(texts, describe(cause, at)...)
		}
		return texts
	}
	if keyword := e.ErrorKind.KeywordPath(); len(keyword) > 0 {
		return []string{fmt.Sprintf("%s fails the schema's %s", subject, keyword[0])}
	}
	return []string{subject + " is not allowed"}
}
