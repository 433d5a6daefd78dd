package inventory

import (
	"fmt"
	"strings"
	"testing"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/tree"
)

func TestPatternsDeclareClusters(t *testing.T) {
	files := map[string][]byte{}
	const folders = "all env/dev/c-1 env/dev/c-2 env/dev/shared env/prod/c-1 env/.old/c-1 odd/{x} odd/y twin/a/a twin/a/b"
	for _, dir := range strings.Fields(folders) {
		files[dir+"/README"] = nil
	}
	for text, want := range map[string]string{
		"env/{env}/c-{n}": "dev-1 [env/dev/c-1] ; dev-2 [env/dev/c-2] ; prod-1 [env/prod/c-1] ",
		"[{name: '{env}', branch: 'to-{env}', paths: [all, 'env/{env}/shared', './env/{env}/c-1/']}]": "" +
			"dev [all env/dev/shared env/dev/c-1] to-dev; prod [all env/prod/c-1] to-prod",
		"['env/{e}/c-1', {name: 'p*', branch: live}]":    "dev [env/dev/c-1] ; prod [env/prod/c-1] live",
		"['env/{e}/c-1', {name: dev, paths: [all]}]":     "prod [env/prod/c-1] ; dev [all] ",
		"['twin/{a}/{a}']":                               "a [twin/a/a] ",
		"{braces: 'odd/{x}'}":                            "braces [odd/{x}] ",
		"['env/{e}/k-{n}']":                              ":1: clusters: no folder matches env/{e}/k-{n}",
		"[{paths: ['env/{e}/c-{n}', 'env/{e}/sharde']}]": "no folder matches env/{e}/sharde",
		"[{paths: ['env/{e}', 'odd/{o}']}]":              "no path has all of {e}, {o}",
		"{'{e}': 'env/{e}/c-{n}'}":                       `two clusters are named "dev"`,
		"{'{f}': 'env/{e}'}":                             "{f} is in none of the paths",
		"['env/{e}', {name: stage, prune: true}]":        `"stage" has no paths, and matches no other cluster`,
	} {
		c, err := config.Parse(manifest.Parse(config.FileName, []byte("clusters: "+text)))
		if err != nil {
			t.Fatal(err)
		}
		repo, err := New(tree.InMemory(files, nil), c, []string{"."})
		if err != nil {
			if !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %s", text, err, want)
			}
			continue
		}
		var got []string
		for _, c := range repo.Clusters {
			got = append(got, fmt.Sprint(c.Name, " ", c.Paths, " ", c.Fluxd.Flag("git-branch")))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s: got %q, want %s", text, got, want)
		}
	}
}
