package manifest

import (
	"strings"
	"testing"
)

func TestARefusalNamesItsCause(t *testing.T) {
	aliases := "a: &a [" + strings.Repeat("1,", 499) + "]\nb: [" + strings.Repeat("*a,", 499) + "]\n---\n"
	for name, c := range map[string]struct{ text, want string }{
		"aliases in many documents": {strings.Repeat(aliases, 5), "line 13: the aliases of its documents together expand past the limit"},
		"aliases of a long text":    {"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 20) + "]", "line 2: its aliases expand past the limit"},
		"two marks":                 {"\ufeff\ufeffa: 1\n", "line 1: this line starts with a stray byte order mark"},
		"a tab":                     {"a:\n\tb: 1\n", "line 2: found character that cannot start any token; indent with spaces"},
		"a no-break space":          {"a:\u00a01\nb: 2\n", "line 2: mapping values are not allowed in this context; line 1 has a no-break space"},
		"Latin-1":                   {"a: 1\n# f\xfcr\n", "line 2: it is not UTF-8"},
		"UTF-16 with no mark":       {"a\x00:\x00", "line 1: it is UTF-32, or UTF-16 with no byte order mark"},
		"UTF-32":                    {"\xff\xfe\x00\x00a\x00\x00\x00", "line 1: it is UTF-32"},
		"a surrogate pair":          {`{"a": "\ud83d\ude00"}`, "line 1: a string has an escape that Kustomize refuses"},
		"YAML 1.2":                  {"%YAML 1.2\n---\na: 1\n", "line 1: Kustomize refuses this %YAML directive"},
	} {
		if err := Parse("", []byte(c.text)).Err; err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
	if err := Parse("", []byte(strings.Repeat(aliases, 4))).Err; err != nil {
		t.Errorf("within the limit: %v", err)
	}
	if text := Text([]byte("\x00a\x00:")); text != "a:" {
		t.Errorf("UTF-16 with no mark can be searched as %q", text)
	}
}
