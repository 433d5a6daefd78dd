package suggest

import "testing"

func TestHint(t *testing.T) {
	candidates := []string{"chart", "chartStyle", "values", "id"}
	for word, want := range map[string]string{
		"chrat":      ` (did you mean "chart"?)`,
		"CHARTSTILE": ` (did you mean "chartStyle"?)`,
		"value":      ` (did you mean "values"?)`,
		"timeout":    "",
		"x":          "", // Any short word is a few edits from another.
		"":           "",
	} {
		if got := Hint(word, candidates); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}
