package manifest

import (
	"bytes"
	"errors"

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

func (f form) encode(text string) []byte {
	if f.wide != nil {
		text, _ = f.wide.NewEncoder().String(text) // It replaces what it cannot encode, and never fails.
	}
	return append(bytes.Clone(f.mark), text...)
}

// Text returns raw as UTF-8 with no byte order mark.
func Text(raw []byte) string {
	text, _, _ := decode(raw)
	return text
}
