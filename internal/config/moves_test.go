package config

import (
	"reflect"
	"strings"
	"testing"

	"fluxmigrate/internal/manifest"
)

func parseMove(entry string) ([]Move, error) {
	c, err := Parse(manifest.Parse(FileName, []byte("version: 1\nmovedCharts:\n  - "+entry+"\n")))
	return c.Moves, err
}

func TestAPrintedMoveIsReadBack(t *testing.T) {
	want := Move{
		From:     Location{Repository: "https://old.example/a, b", Name: "true", Version: ">=1.10 <2"},
		To:       Location{Repository: "oci://localhost:5000/charts", Version: "1.10"},
		Releases: []string{"*/db"}, Secret: "login", Insecure: true, Line: 3,
	}
	for _, text := range []string{want.String(), strings.Join(want.Lines(), "\n    ")} {
		got, err := parseMove(text)
		if err != nil || !reflect.DeepEqual(got, []Move{want}) {
			t.Errorf("%s gives %+v, %v", text, got, err)
		}
	}
}

func TestAnUnclearMoveIsRefused(t *testing.T) {
	const to = ", to: {repository: https://new.example}}"
	for entry, want := range map[string]string{
		"https://old.example":                                            "needs the mappings from and to",
		"{from: https://old.example" + to:                                "needs the mappings from and to",
		"{form: {name: a}" + to:                                          `did you mean "from"`,
		"{from: {chart: a}" + to:                                         `"chart" is not a key`,
		"{from: {repository: https://old.example, name: }" + to:          "give name one value",
		"{releases: [], from: {name: a}" + to:                            "give a list of patterns",
		"{from: {version: 1.0.0}" + to:                                   "from needs a repository or a name",
		"{from: {name: a, path: b}" + to:                                 "do not mix",
		"{from: {path: a}" + to:                                          "to needs its name and version",
		"{from: {name: a}, to: {version: 1.0.0}}":                        "to needs a repository, git or a path",
		"{from: {name: a}, to: {path: a-1.0.0.tgz}}":                     "from needs name and version",
		"{from: {repository: https://old.example}, to: {path: a.tgz}}":   "to names one chart",
		"{from: {name: a, version: 1}, to: {git: h:r, path: a}}":         "to needs the ref",
		"{from: {name: a, version: 1}, to: {path: ../a.tgz}}":            "outside the repository",
		"{from: {name: a}, to: {repository: s3://b}}":                    "http, https or oci",
		"{from: {name: a}, to: {repository: http://b, insecure: true}}":  "insecure is for an oci://",
		"{from: {name: a}, to: {repository: oci://b, secretRef: A_key}}": "cannot be the name of a Secret",
	} {
		_, err := parseMove(entry)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "line 3") {
			t.Errorf("%s: got %v, want %q with its line", entry, err, want)
		}
	}
}
