package daemon

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Flags holds the values of each flag in order, by its name without the dashes. A nil Flags has none.
type Flags map[string][]string

// switches are the boolean flags that this project reads, of fluxd and then of helm-controller. A boolean flag takes a
// value only after "=", so `--sops false` turns it on.
var switches = []string{
	"git-ci-skip", "git-readonly", "git-secret", "git-verify-signatures", "manifest-generation",
	"registry-disable-scanning", "sops", "sync-garbage-collection", "sync-garbage-collection-dry",
	"no-cross-namespace-refs", "watch-all-namespaces",
}

// parse adds the flags of a command line, and returns the words that belong to none. A flag has one dash or two. Its
// value follows "=", or is the next word; with neither, it is "true".
func (f Flags) parse(words []string) (operands []string) {
	for i := 0; i < len(words); i++ {
		name, value, assigned := strings.Cut(strings.TrimLeft(words[i], "-"), "=")
		switch {
		case !strings.HasPrefix(words[i], "-") || name == "":
			operands = append(operands, words[i])
			continue
		case assigned:
		case i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") && !slices.Contains(switches, name):
			i++
			value = words[i]
		default:
			value = "true"
		}
		f[name] = append(f[name], value)
	}
	return operands
}

// variableCredentials matches the user and password of a URL where a variable gives some of them.
var variableCredentials = regexp.MustCompile(`://[^/\s]*\$[({\w][^/\s]*@`)

func hasVariable(value string) bool {
	return strings.Contains(value, "$(") || strings.Contains(value, "${")
}

// Has reports whether a flag is given.
func (f Flags) Has(name string) bool { return len(f[name]) > 0 }

// Last returns a flag's last value, which is the one that counts, with any variable still in it.
func (f Flags) Last(name string) string {
	if !f.Has(name) {
		return ""
	}
	return f[name][len(f[name])-1]
}

// Value is Last, but a flag that a variable decides counts as unset.
func (f Flags) Value(name string) string {
	value := variableCredentials.ReplaceAllString(f.Last(name), "://")
	if hasVariable(value) {
		return ""
	}
	return value
}

// List returns the items of a flag that takes a list, which add up over commas and repeats.
func (f Flags) List(name string) []string {
	return strings.FieldsFunc(strings.Join(f[name], ","), func(r rune) bool { return r == ',' })
}

// Bool returns the value of a boolean flag, or its default if it is not set.
func (f Flags) Bool(name string, byDefault bool) bool {
	on, err := strconv.ParseBool(f.Value(name))
	return on || (err != nil && byDefault)
}

// Duration returns a flag's value, or 0.
func (f Flags) Duration(name string) time.Duration {
	duration, _ := time.ParseDuration(f.Value(name))
	return max(duration, 0)
}
