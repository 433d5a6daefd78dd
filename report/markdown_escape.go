package report

import (
	"fmt"
	"regexp"
	"strings"
)

// maxInline bounds any one name or message in Markdown, so that it cannot crowd out the rest.
const maxInline = 600

// active matches the words that a code host would make a link, a mention, a reference or an emoji.
var active = regexp.MustCompile(`\S*(@|://|www\.|[#!~%&]\w|:[\w+-]+:|::)(\S*[^\s.,;])?`)

// entities writes every character that has a meaning in Markdown or HTML as a reference.
func entities(text, more string) string {
	var b strings.Builder
	for _, r := range text {
		if strings.ContainsRune("\\`*_[]<>&|~$"+more, r) {
			fmt.Fprintf(&b, "&#%d;", r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// code shows a text as it is, in a paragraph or a table cell.
func code(text string) string {
	text = clip(inert(text), maxInline)
	switch {
	case strings.TrimSpace(text) == "":
		return ""
	case strings.ContainsAny(text, "`|<\\"):
		return "<code>" + entities(text, ":.@") + "</code>"
	}
	return "`" + text + "`"
}

// plain shows a text as running words. It must not start a line.
func plain(text string) string {
	text = clip(inert(text), maxInline)
	var b strings.Builder
	done := 0
	for _, at := range active.FindAllStringIndex(text, -1) {
		b.WriteString(entities(text[done:at[0]], "") + code(text[at[0]:at[1]]))
		done = at[1]
	}
	return b.String() + entities(text[done:], "")
}

// prose is plain for a rule's own words, in which backticks mark code.
func prose(text string) string {
	parts := strings.Split(text, "`")
	if len(parts)%2 == 0 {
		return plain(text)
	}
	for i, part := range parts {
		if i%2 == 1 {
			parts[i] = code(part)
		} else {
			parts[i] = plain(part)
		}
	}
	return strings.Join(parts, "")
}

var commandStart = regexp.MustCompile(`^(flux|kubectl|helm|migrate|git) `)

// advice shows a remedy, which may be a command to copy.
func advice(text string) string {
	if commandStart.MatchString(text) {
		return code(text)
	}
	return prose(text)
}

var backticks = regexp.MustCompile("`+")

// fenced shows lines in a block that none of them can close.
func fenced(language, text string) string {
	longest := 2
	for _, run := range backticks.FindAllString(text, -1) {
		longest = max(longest, len(run))
	}
	fence := strings.Repeat("`", longest+1)
	return fence + language + "\n" + strings.TrimSuffix(inertLines(text), "\n") + "\n" + fence + "\n"
}

// openDetails starts a section that opens on a click. closeDetails ends it.
func openDetails(summary string) string { return "\n<details><summary>" + summary + "</summary>\n\n" }

const closeDetails = "\n</details>\n"
