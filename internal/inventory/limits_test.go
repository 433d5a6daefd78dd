package inventory

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/tree"
)

func TestAliasesAreLimitedAcrossFiles(t *testing.T) {
	files := map[string][]byte{}
	for i := range 5 {
		files[fmt.Sprint(i, ".yaml")] = []byte("a: &a [" + strings.Repeat("1,", 499) + "]\nb: [" + strings.Repeat("*a,", 490+i) + "]\n")
	}
	_, err := New(tree.InMemory(files, nil), config.Config{}, []string{"."})
	if err == nil || !strings.Contains(err.Error(), "most of all in 4.yaml") {
		t.Errorf("got %v", err)
	}
	if _, err := New(tree.InMemory(files, nil), config.Config{Exclude: []string{"4.yaml"}}, []string{"."}); err != nil {
		t.Error(err)
	}
}

func TestOverlaysAreLimited(t *testing.T) {
	const object = "---\n{kind: ConfigMap, metadata: {name: a}}\n"
	for want, c := range map[string]struct{ levels, width, objects int }{
		"its bases nest deeper than the limit of 64":                                {65, 1, 1},
		"it includes bases more often than the limit of 50000 times":                {16, 2, 0},
		"it includes 11/kustomization.yaml more often than the limit of 2000 times": {11, 2, 1},
		"it builds more than the limit of 250000 objects":                           {9, 2, 500},
	} {
		files := map[string][]byte{"objects.yaml": []byte(strings.Repeat(object, c.objects))}
		for i := range c.levels {
			files[fmt.Sprint(i, "/kustomization.yaml")] = []byte("resources:\n" + strings.Repeat(fmt.Sprintf("- ../%d\n", i+1), c.width))
		}
		files[fmt.Sprint(c.levels, "/kustomization.yaml")] = []byte("resources: [../objects.yaml]\n")
		r, err := New(tree.InMemory(files, nil), config.Config{}, []string{"."})
		if err != nil {
			t.Fatal(err)
		}
		if err := r.Overlays[0].Err; err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestATemplateThatCannotBeReadIsNamed(t *testing.T) {
	fail := func() ([]byte, error) { return nil, errors.New("it is too large") }
	r, err := New(tree.Lazy("", map[string]func() ([]byte, error){"a.json": fail, "b.jsonnet": fail, "c.png": fail}, nil), config.Config{}, []string{"."})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, f := range r.Findings {
		got = append(got, f.File+": "+f.Message)
	}
	if want := "a.json: it is too large; b.jsonnet: it is too large"; strings.Join(got, "; ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
