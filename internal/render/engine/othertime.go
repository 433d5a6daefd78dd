package engine

import (
	"regexp"

	"helm.sh/helm/v3/pkg/chart"
)

// otherTime is fixed, so that what still differs between two renderings is random. No release is that old.
const otherTime = `(toDate "2006-01-02T15:04:05" "2003-11-29T03:47:53")`

var (
	present       = regexp.MustCompile(`^(?:now|[\w.$]*\.Release\.Time)(\.\w+)?$`)
	tillersNumber = regexp.MustCompile(`\.Release\.Time\.(Seconds|Nanos)$`)
)

// useOtherTime rewrites the templates of a chart that the caller owns, since Helm's engine takes no other clock.
func useOtherTime(c *chart.Chart) {
	replaceWord := func(word []byte) []byte {
		if tillersNumber.Match(word) {
			return []byte("987654321")
		}
		return present.ReplaceAll(word, []byte(otherTime+"$1"))
	}
	inAction := func(action []byte) []byte { return stringOrWord.ReplaceAllFunc(action, replaceWord) }
	var templates []*chart.File
	for _, f := range c.Templates {
		templates = append(templates, &chart.File{Name: f.Name, Data: templateAction.ReplaceAllFunc(f.Data, inAction)})
	}
	c.Templates = templates
	for _, sub := range c.Dependencies() {
		useOtherTime(sub)
	}
}
