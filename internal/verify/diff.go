package verify

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-cmp/cmp"
)

// maxChanges keeps the report on one object short.
const maxChanges = 6

// change is one field that differs.
type change struct {
	// field is the path of keys, up to the first list.
	field []string
	text  string
}

// Diff describes the fields in which two decoded objects differ, with secret values masked.
func Diff(before, after any, secret bool) []string {
	var texts []string
	for _, c := range diff(nil, before, after, secret) {
		texts = append(texts, c.text)
	}
	return texts
}

// diff compares decoded YAML below a path. With secret set, it shows no value at all.
func diff(root []string, before, after any, secret bool) []change {
	r := &reporter{root: root, secret: secret}
	cmp.Equal(before, after, quotedTag, cmp.Reporter(r))
	if r.more > 0 {
		text := fmt.Sprintf("%s differs in %d more fields", strings.Join(root, "."), r.more)
		r.changes = append(r.changes, change{root, strings.TrimSpace(text)})
	}
	return r.changes
}

// quotedTag lets an image's tag go from a number to the same text, as it must for Flux to update it.
var quotedTag = cmp.FilterPath(func(p cmp.Path) bool {
	step, ok := p.Last().(cmp.MapIndex)
	if !ok || !strings.HasSuffix(strings.ToLower(step.Key().String()), "tag") {
		return false
	}
	before, after := step.Values()
	if !before.IsValid() || !after.IsValid() {
		return false
	}
	number, isNumber := before.Interface().(float64)
	return isNumber && after.Interface() == fmt.Sprint(number)
}, cmp.Ignore())

type reporter struct {
	root    []string
	secret  bool
	path    cmp.Path
	changes []change
	more    int
}

func (r *reporter) PushStep(step cmp.PathStep) { r.path = append(r.path, step) }
func (r *reporter) PopStep()                   { r.path = r.path[:len(r.path)-1] }

func (r *reporter) Report(result cmp.Result) {
	if result.Equal() {
		return
	}
	if len(r.changes) == maxChanges {
		r.more++
		return
	}
	field, name, key, inList := slices.Clone(r.root), strings.Join(r.root, "."), "", false
	for _, step := range r.path {
		switch s := step.(type) {
		case cmp.MapIndex:
			key = s.Key().String()
			name = strings.TrimPrefix(name+"."+key, ".")
			if !inList {
				field = append(field, key)
			}
		case cmp.SliceIndex:
			left, right := s.SplitKeys()
			name, inList = fmt.Sprintf("%s[%d]", name, max(left, right)), true
		}
	}
	before, after := r.path.Last().Values()
	secret := r.secret || secretName.MatchString(name)
	was, is := show(before, key, secret), show(after, key, secret)
	text := fmt.Sprintf("%s: was %s, is %s", name, was, is)
	if was == is {
		text = fmt.Sprintf("%s: %s changed", name, was)
	}
	r.changes = append(r.changes, change{field, text})
}

var (
	secretName = regexp.MustCompile(`(?i)pass|pwd|secret|token|key|credential|auth|private|cert|salt|dsn|licen[sc]e|\bpin\b`)
	// A secret can stand under any name, so a string is shown only under one that is known to hold none.
	plainName = regexp.MustCompile(`(?i)(^|[./_-])(tag|image|repository|registry|version|chart|name|namespace|app|kind|apiVersion|type|` +
		`host|hosts|hostname|cpu|memory|size|storage|storageClass|storageClassName|pullPolicy|imagePullPolicy|replicas|replicaCount|` +
		`port|enabled|schedule|tier|team|environment|heritage|release|ignore|interval|timeout|branch|logLevel)$`)
	plainText = regexp.MustCompile(`^[\w .:/*+~^<>-]{0,80}$`)
	// These are what the two dialects of YAML read differently.
	dialectText = regexp.MustCompile(`(?i)^(|y|n|yes|no|on|off|true|false|null)$`)
)

// IsSecretName reports whether the key of a value suggests a secret.
func IsSecretName(key string) bool { return secretName.MatchString(key) }

func show(v reflect.Value, key string, secret bool) string {
	if !v.IsValid() {
		return "unset"
	}
	switch value := v.Interface().(type) {
	case nil:
		return "null"
	case bool:
		return strconv.FormatBool(value)
	case map[string]any:
		return "a map"
	case []any:
		return "a list"
	case float64:
		// A long number may be a PIN or an account.
		if text := strconv.FormatFloat(value, 'f', -1, 64); !secret && (len(text) < 4 || plainName.MatchString(key)) {
			return text
		}
		return "a number (masked)"
	case string:
		if !secret && (dialectText.MatchString(value) || (plainName.MatchString(key) && plainText.MatchString(value))) {
			return strconv.Quote(value)
		}
	}
	return "a string (masked)"
}
