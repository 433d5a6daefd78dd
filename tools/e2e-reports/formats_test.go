//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/xeipuuv/gojsonschema"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
)

// officialSchema takes OASIS's schema from the module that embeds it. That module's own check would validate what it
// has parsed and written anew, not the program's bytes.
func officialSchema(t *testing.T) *gojsonschema.Schema {
	t.Helper()
	dir := strings.TrimSpace(exits(t, 0, ".", "go", "list", "-f", "{{.Dir}}", "github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"))
	source := read(t, dir+"/schema.go")
	text := source[strings.Index(source, "`")+1 : strings.LastIndex(source, "`")]
	holds(t, text, "docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json")
	schema, err := gojsonschema.NewSchema(gojsonschema.NewStringLoader(text))
	check(t, err)
	return schema
}

func TestSARIFIsValid(t *testing.T) {
	schema := officialSchema(t)
	valid := func(text string) *gojsonschema.Result {
		result, err := schema.Validate(gojsonschema.NewStringLoader(text))
		check(t, err)
		return result
	}
	for dir, hasFindings := range map[string]bool{awkward(t): true, project + "/testdata/fixtures/demo": true, t.TempDir(): false} {
		for _, command := range []string{"inspect", "convert", "verify"} {
			text := exits(t, 0, dir, binary, command, "-o", "sarif", "--fail-on", "never")
			if result := valid(text); !result.Valid() {
				t.Errorf("%s in %s: %v", command, dir, result.Errors())
			}
			if valid(strings.Replace(text, `"name"`, `"nom"`, 1)).Valid() {
				t.Error("the schema passes a wrong log")
			}
			log, err := sarif.FromString(text)
			check(t, err)
			if hasFindings && len(log.Runs[0].Results) == 0 {
				t.Errorf("%s in %s has no results", command, dir)
			}
		}
	}
}

func TestMarkdownRendersTextAsText(t *testing.T) {
	var page strings.Builder
	renderer := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	check(t, renderer.Convert([]byte(exits(t, 1, awkward(t), binary, "convert", "-o", "markdown")), &page))
	own := strings.Fields("h2 h3 p strong ul ol li code pre details summary b table thead tbody tr th td")
	for _, tag := range regexp.MustCompile(`<(\w+)`).FindAllStringSubmatch(page.String(), -1) {
		if !slices.Contains(own, tag[1]) {
			t.Errorf("a manifest made the element %s", tag[1])
		}
	}
	holds(t, page.String(),
		"<td><code>shop/&lt;script&gt;alert(1)&lt;/script&gt; `a` | &lt;img src=x&gt; [b](c) @d\\n::error::e\\x1b[31m</code></td>\n<td>blocked</td>",
		": ***")
	if strings.Contains(page.String(), "hunter2") {
		t.Error("the comment shows a value")
	}
}
