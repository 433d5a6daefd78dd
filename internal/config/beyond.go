package config

import (
	"reflect"
	"time"

	"fluxmigrate/internal/manifest"
)

// Beyond returns the options that c sets otherwise than base, as the text of a file that Parse reads. The text is the
// same for the same options, and empty if there are none.
func (c Config) Beyond(base Config) string {
	others := base.options()
	var fields []manifest.Field
	for i, o := range c.options() {
		if !reflect.DeepEqual(o.value, others[i].value) {
			fields = append(fields, manifest.Pair(camel(o.flag), o.node()))
		}
	}
	if len(fields) == 0 {
		return ""
	}
	return manifest.Encode(manifest.Map(fields...))
}

func (o option) node() *manifest.Node {
	switch value := o.value.(type) {
	case *string:
		return manifest.String(*value)
	case *bool:
		return manifest.Bool(*value)
	case *time.Duration:
		return manifest.String(value.String())
	case *[]string:
		list := manifest.Seq()
		for _, item := range *value {
			list.Content = append(list.Content, manifest.String(item))
		}
		return list
	}
	return manifest.Null()
}

// WithOptions returns c with each option that both a flag and the file can set taken from other.
func (c Config) WithOptions(other Config) Config {
	others := other.options()
	for i, o := range c.options() {
		reflect.ValueOf(o.value).Elem().Set(reflect.ValueOf(others[i].value).Elem())
	}
	return c
}
