package edit

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
)

// MaxName is the limit of a label's value, and so of the name of an object that Flux v2 puts in one.
const MaxName = 63

// SourceNamespace is the namespace of the sources, image objects and sync objects that a plan writes.
func SourceNamespace(c config.Config) string { return cmp.Or(c.SourceNamespace, "flux-system") }

// Object returns a Flux v2 object in the API version of the target.
func Object(target fluxapi.Target, kind, namespace, name string, spec *manifest.Node) *manifest.Node {
	return manifest.Map(
		manifest.StringPair("apiVersion", target.APIVersion(kind)),
		manifest.StringPair("kind", kind),
		manifest.Pair("metadata", manifest.Map(manifest.StringPair("name", name), manifest.StringPair("namespace", namespace))),
		manifest.Pair("spec", spec),
	)
}

// NameRef returns a reference to an object by its name, such as a secretRef. It is nil if there is no name.
func NameRef(name string) *manifest.Node {
	if name == "" {
		return nil
	}
	return manifest.Map(manifest.StringPair("name", name))
}

// Duration spells an interval: 3m, where Go writes 3m0s.
func Duration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// Seconds spells a timeout, which takes no hours. It is "" for 0.
func Seconds(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return fmt.Sprintf("%gs", d.Seconds())
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Words splits a text into the parts that an object's name may have.
func Words(text string) []string {
	return strings.Fields(notInName.ReplaceAllString(strings.ToLower(text), " "))
}

// Name joins words into an object's name of at most some length.
func Name(words []string, limit int) string {
	text := cmp.Or(strings.Join(words, "-"), "source")
	return strings.TrimRight(text[:min(len(text), limit)], "-")
}

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellQuote makes a text one word of a command in a remedy.
func ShellQuote(text string) string {
	if shellSafe.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
