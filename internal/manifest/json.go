package manifest

import (
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/go-openapi/jsonpointer"
)

// unprintable are the characters that JSON allows in a string, and a YAML parser refuses or takes for a line break.
var unprintable = regexp.MustCompile(`[\x{7F}-\x{9F}\x{FEFF}\x{FFFE}\x{FFFF}]`)

// JSON encodes an object from a cluster so that a YAML parser reads the same data.
func JSON(object json.Marshaler) ([]byte, error) {
	raw, err := object.MarshalJSON()
	return unprintable.ReplaceAllFunc(raw, func(char []byte) []byte { return fmt.Appendf(nil, `\u%04x`, []rune(string(char))[0]) }), err
}

// Pointer returns the JSON pointer to a field, as a JSON patch names it.
func Pointer(keys ...string) (text string) {
	for _, key := range keys {
		text += "/" + jsonpointer.Escape(key)
	}
	return text
}
