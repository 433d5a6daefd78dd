//go:build peers

package oracle

import (
	"fmt"
	"math/rand/v2"
	"path"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
	"sigs.k8s.io/yaml"
)

// generator draws one case. Every case is one that the operator installs and the converter takes.
type generator struct {
	*rand.Rand
	header
	files []txtar.File
	// dir is the chart's folder among the files.
	dir          string
	helm2, inGit bool
	// subcharts are the keys of the subcharts' values.
	subcharts []string
	objects   []string
}

func generate(seed uint64) *txtar.Archive {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), dir: "chart"}
	g.helm2, g.inGit, g.Upgraded = g.chance(35), g.chance(70), g.chance(8)
	g.Helms, g.Spec, g.EditRelease, g.EditChart = []string{"v3"}, map[string]any{}, map[string]any{}, map[string]any{}
	if g.helm2 {
		g.Helms = []string{"v2"}
	}
	g.Convert = pick(g, conversion{}, conversion{}, conversion{WithoutCharts: true}, conversion{Defaults: "flux", ChartStyle: "inline"})
	if !g.inGit {
		g.dir = "published/app-1.2.3.tgz"
		g.Spec["chart"] = map[string]any{"name": "app", "version": "1.2.3"}
	}
	g.addMetadata(g.addSubcharts())
	g.addValues()
	g.addFiles()
	g.addTemplates()
	g.addEdits()
	if len(g.objects) > 0 {
		g.add("objects.yaml", strings.Join(g.objects, "---\n"))
	}
	return &txtar.Archive{Comment: []byte(toYAML(g.header)), Files: g.files}
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) add(name, content string) {
	g.files = append(g.files, txtar.File{Name: name, Data: []byte(content)})
}

func (g *generator) addToChart(name, content string) { g.add(g.dir+"/"+name, content) }

func toYAML(data any) string {
	text, err := yaml.Marshal(data)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// dependency is an entry of Chart.yaml, requirements.yaml or a lock file.
type dependency struct {
	Name         string           `json:"name"`
	Version      string           `json:"version"`
	Repository   string           `json:"repository"`
	Alias        string           `json:"alias,omitempty"`
	Condition    string           `json:"condition,omitempty"`
	ImportValues []map[string]any `json:"import-values,omitempty"`
}

// addSubcharts draws where each subchart comes from. Version 1.0.0 is the older of two that the range allows.
func (g *generator) addSubcharts() (declared []dependency) {
	updates := g.inGit && g.chance(85)
	if g.inGit && !updates {
		g.Spec["chart"] = map[string]any{"skipDepUpdate": true}
	}
	for _, name := range []string{"cache", "queue"}[:pick(g, 0, 0, 1, 1, 2)] {
		d := dependency{Name: name, Version: pick(g, "^1.0.0", "^1.0.0", "1.0.0"), Repository: "@CHARTS@"}
		older, newer := g.subchart(name, "1.0.0"), g.subchart(name, "1.1.0")
		place := func(dir string, files []txtar.File) {
			for _, file := range files {
				g.add(path.Join(dir, file.Name), string(file.Data))
			}
		}
		if g.chance(20) {
			place(g.dir+"/charts/"+name, older)
			g.subcharts = append(g.subcharts, name)
			continue
		}
		if updates && g.chance(35) {
			d.Repository = "file://../" + name
			place(name, older)
			older = g.subchart(name, "1.0.0") // What was vendored is out of date.
		} else {
			place("published/"+name+"-1.0.0.tgz", older)
			place("published/"+name+"-1.1.0.tgz", newer)
		}
		if !updates || g.chance(35) {
			place(g.dir+"/charts/"+name+"-1.0.0.tgz", older)
		}
		if g.chance(20) {
			name += "two"
			d.Alias = name
		}
		if g.chance(30) {
			d.Condition = name + ".enabled"
		}
		if g.chance(15) {
			d.ImportValues = []map[string]any{{"child": "shared", "parent": "imported"}}
		}
		g.subcharts, declared = append(g.subcharts, name), append(declared, d)
	}
	return declared
}

func (g *generator) subchart(name, version string) []txtar.File {
	values := g.tree(2)
	values["shared"] = g.tree(1)
	if g.chance(30) {
		values["global"] = g.tree(1)
	}
	return []txtar.File{
		{Name: "Chart.yaml", Data: fmt.Appendf(nil, "apiVersion: v1\nname: %s\nversion: %s\n", name, version)},
		{Name: "values.yaml", Data: []byte(toYAML(values))},
		{Name: "templates/values.yaml", Data: []byte(configMap("{{ .Chart.Name }}", "", g.printValues()))},
	}
}

func (g *generator) addMetadata(dependencies []dependency) {
	metadata := map[string]any{"apiVersion": "v1", "name": "app", "version": "1.2.3"}
	lock := "requirements.lock"
	switch {
	case !g.helm2 && g.chance(60):
		metadata["apiVersion"], metadata["dependencies"], lock = "v2", dependencies, "Chart.lock"
	case len(dependencies) > 0:
		g.addToChart("requirements.yaml", toYAML(map[string]any{"dependencies": dependencies}))
	}
	g.addToChart("Chart.yaml", toYAML(metadata))
	if len(dependencies) > 0 && g.chance(40) {
		var locked []dependency
		for _, d := range dependencies {
			locked = append(locked, dependency{Name: d.Name, Version: "1.0.0", Repository: d.Repository})
		}
		g.addToChart(lock, toYAML(map[string]any{"dependencies": locked, "digest": "sha256:0", "generated": "2020-01-01T00:00:00Z"}))
	}
}

// addFiles draws files that a template lists, and what keeps some of them out of the chart.
func (g *generator) addFiles() {
	if g.chance(50) {
		return
	}
	g.addToChart("templates/files.yaml", configMap("files", "",
		"  files: |\n    files\n{{- range $name, $data := .Files.Glob \"files/**\" }}\n"+
			"    {{ $name }} {{ toString $data | quote }}\n{{- end }}\n  end: files\n"))
	for name := range strings.FieldsSeq("motd.txt notes.md sql/init.sql logo.png theme.zip .github/owners .gitignore .travis.yml") {
		if g.chance(30) {
			g.addToChart("files/"+name, "text\n")
		}
	}
	if g.chance(25) {
		g.addToChart(".helmignore", pick(g, "*.md\n", "sql/\n", "files/*.png\n", "# none\n"))
	}
	if !g.inGit {
		return
	}
	if g.chance(30) {
		dir := pick(g, "", "chart/", "chart/files/")
		g.add(dir+".sourceignore", pick(g, "*.md\n", "sql/\n", "!*.png\n", "*.txt\n!motd.*\n", "/motd.txt\n"))
	}
	if g.chance(20) {
		g.add("shared/banner.txt", "shared\n")
		g.addToChart(pick(g, "files/banner.txt -> ../../shared/banner.txt", "files/shared -> ../../shared"), "")
	}
}
