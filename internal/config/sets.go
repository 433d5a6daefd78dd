package config

import (
	"reflect"
	"slices"
)

// Sets reports whether the option with a flag's name is set.
func (c Config) Sets(flag string) bool {
	return slices.ContainsFunc(c.options(), func(o option) bool { return o.flag == flag && !reflect.ValueOf(o.value).Elem().IsZero() })
}
