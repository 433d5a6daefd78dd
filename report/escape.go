package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// isControl reports whether a character moves the cursor, starts an escape or reorders the text around it.
func isControl(r rune) bool {
	return unicode.IsControl(r) || (r >= utf8.RuneSelf && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp))
}

// inert spells out line breaks, terminal escapes and other controls, so that a name in a manifest stays a name.
func inert(text string) string {
	var b strings.Builder
	for _, r := range text {
		if isControl(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// inertLines is inert for a text whose lines and tabs are to be kept.
func inertLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	for i, line := range lines {
		lines[i] = inert(strings.ReplaceAll(line, "\t", "    "))
	}
	return strings.Join(lines, "\n")
}

// A CI runner obeys "::" at the start of a line of its log, after any space, and "##[" or "##vso[" anywhere.
var (
	leadingCommand = regexp.MustCompile(`(?m)^([\t\pZ]*)::`)
	bracketed      = strings.NewReplacer("##[", `##\x5b`, "##vso[", `##vso\x5b`)
	bracketedJSON  = strings.NewReplacer("##[", `##\u005b`, "##vso[", `##vso\u005b`)
	bracketedXML   = strings.NewReplacer("##[", "##&#91;", "##vso[", "##vso&#91;")
)

// escapeCICommands keeps a text from giving commands to the CI runner that logs it.
func escapeCICommands(text string) string {
	return bracketed.Replace(leadingCommand.ReplaceAllString(text, `$1\x3a:`))
}

// encodeJSON returns JSON that is safe in a terminal, a CI log and a script element, and decodes to the exact text.
func encodeJSON[T any](value T, indent string) (string, error) {
	var raw bytes.Buffer
	enc := json.NewEncoder(&raw)
	enc.SetIndent("", indent)
	if err := enc.Encode(value); err != nil {
		return "", err
	}
	var b strings.Builder
	b.Grow(raw.Len())
	for _, r := range raw.String() {
		if r > '~' && isControl(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return bracketedJSON.Replace(b.String()), nil
}

// clip shortens a text to at most some characters.
func clip(text string, limit int) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	return string([]rune(text)[:limit-1]) + "…"
}
