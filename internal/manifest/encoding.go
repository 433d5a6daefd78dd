package manifest

import (
	"bytes"
	"errors"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// form is how a file's text is stored.
type form struct {
	mark []byte
	wide encoding.Encoding // nil for UTF-8
}

var markedForms = []form{
	{mark: []byte{0xEF, 0xBB, 0xBF}},
	{mark: []byte{0xFF, 0xFE}, wide: unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
	{mark: []byte{0xFE, 0xFF}, wide: unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
}

// decode returns the text as UTF-8 with no byte order mark, and the form that restores the bytes.
func decode(raw []byte) (string, form, error) {
	if isUnmarkedWide(raw) { // What is left of it still shows whether it holds a release.
		err := errors.New("it is UTF-32, or UTF-16 with no byte order mark; save it as UTF-8")
		return strings.ReplaceAll(string(raw), "\x00", ""), form{}, err
	}
	for _, f := range markedForms {
		body, ok := bytes.CutPrefix(raw, f.mark)
		if !ok {
			continue
		}
		if f.wide == nil {
			return string(body), f, nil
		}
		text, err := f.wide.NewDecoder().Bytes(body)
		if err != nil || !bytes.Equal(f.encode(string(text)), raw) {
			return string(text), f, errors.New("it is not valid UTF-16")
		}
		return string(text), f, nil
	}
	return string(raw), form{}, nil
}

// isUnmarkedWide reports whether a text starts as one in a wide encoding that neither Flux reads.
func isUnmarkedWide(raw []byte) bool {
	return len(raw) >= 4 && ((raw[0] == 0 && raw[2] == 0) || (raw[1] == 0 && raw[3] == 0) ||
		bytes.HasPrefix(raw, []byte{0xFF, 0xFE, 0, 0}) || bytes.HasPrefix(raw, []byte{0, 0, 0xFE, 0xFF}))
}

// strayMark refuses a byte order mark at the start of a line. The parser would take it for a part of a key, or drop the
// first character of the lines that follow.
func strayMark(text string) *SyntaxError {
	line := 1
	if before, _, found := strings.Cut(text, "\n\ufeff"); found {
		line = 2 + strings.Count(before, "\n")
	} else if !strings.HasPrefix(text, "\ufeff") {
		return nil
	}
	return &SyntaxError{line, "this line starts with a stray byte order mark, as when files are joined; remove it"}
}

func (f form) encode(text string) []byte {
	if f.wide != nil {
		text, _ = f.wide.NewEncoder().String(text) // It replaces what it cannot encode, and never fails.
	}
	return append(bytes.Clone(f.mark), text...)
}

// ExactText returns raw as UTF-8 with no byte order mark, or fails if that would lose something.
func ExactText(raw []byte) (string, error) {
	text, _, err := decode(raw)
	return text, err
}

// Text is ExactText for a search or a display, where a part is better than nothing.
func Text(raw []byte) string {
	text, _, _ := decode(raw)
	return text
}
