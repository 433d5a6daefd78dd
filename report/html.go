package report

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
	"slices"
	"strings"
)

//go:embed page
var pageParts embed.FS

// pageScripts are joined into one script, in this order.
var pageScripts = []string{"address.js", "filter.js", "elements.js", "findings.js", "releases.js", "sections.js", "main.js"}

// page is what the template shows: all that no filter changes. The script draws the lists from Data, and the content of
// an entry only when it is opened, which keeps the page quick with thousands of releases.
type page struct {
	Title, Headline, Source, WorkTitle string
	Facts                              []fact
	Unseen, NextSteps                  []string
	Plan                               *planView
	// Agenda is for a browser that runs no script.
	Agenda []*item

	Policy       string
	Style        template.CSS
	Script, Data template.JS
}

func writeHTML(w io.Writer, r *Report) error {
	todo := r.agenda()
	data, err := encodeJSON(r.pageData(todo), "")
	if err != nil {
		return err
	}
	style, script := pageText("page.css"), pageText(pageScripts...)
	p := page{
		Title: r.title(), Headline: r.headline(), Unseen: r.unseen(), NextSteps: r.NextSteps, Plan: r.planView(),
		Agenda:    slices.Concat(todo.Decisions, todo.First, todo.Later, todo.Last),
		WorkTitle: todo.laterTitle(),
		Policy: "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; " +
			"style-src " + digest(style) + "; script-src " + digest(script),
		//nolint:gosec // Two constants, and JSON without < > &.
		Style: template.CSS(style), Script: template.JS(script), Data: template.JS(data),
	}
	for _, f := range r.overview() {
		switch f.Label {
		case sourceLabel:
			p.Source = f.Text
		case effortLabel: // The script counts this, for the releases that the filter lets through.
		default:
			p.Facts = append(p.Facts, f)
		}
	}
	t, err := template.New("page").Funcs(template.FuncMap{
		"text":  inert,
		"parts": func(text string) []string { return strings.Split(inert(text), "`") },
		"odd":   func(i int) bool { return i%2 == 1 },
	}).Parse(pageText("page.html"))
	if err != nil {
		return err
	}
	var b strings.Builder
	if err := t.Execute(&b, p); err != nil {
		return err
	}
	_, err = bracketedXML.WriteString(w, b.String())
	return err
}

// pageText joins some parts of the page. A browser reads CRLF as LF before it checks a hash, and a checkout on Windows
// may have either.
func pageText(names ...string) string {
	texts := each(names, func(name string) string {
		raw, _ := pageParts.ReadFile("page/" + name) // They are in the binary.
		return string(raw)
	})
	return strings.ReplaceAll(strings.Join(texts, "\n"), "\r", "")
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
