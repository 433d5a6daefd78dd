//go:build corpus

package convert

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"fluxmigrate/inspect"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// specSchemas compiles the spec of each kind and version that some CRDs serve. They refuse unknown fields.
func specSchemas(t *testing.T, dir string) map[manifest.ID]*jsonschema.Schema {
	t.Helper()
	schemas := map[manifest.ID]*jsonschema.Schema{}
	names, _ := filepath.Glob(filepath.Join(dir, "*.yaml"))
	for _, name := range names {
		raw, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		crd := manifest.Get(manifest.Parse(name, raw).Objects()[0].Node, "spec")
		for _, version := range manifest.Items(crd, "versions") {
			spec := manifest.Expand(manifest.Get(version, "schema", "openAPIV3Schema", "properties", "spec"))
			manifest.Walk(spec, func(n *manifest.Node) {
				if manifest.Str(n, "type") == "object" && manifest.Get(n, "properties") != nil {
					manifest.Set(n, "additionalProperties", manifest.Bool(false))
				}
			})
			compiler := jsonschema.NewCompiler()
			compiler.DefaultDraft(jsonschema.Draft4)
			if err := compiler.AddResource("spec.json", manifest.Data(spec)); err != nil {
				t.Fatal(err)
			}
			api := manifest.Str(crd, "group") + "/" + manifest.Str(version, "name")
			id := manifest.ID{APIVersion: api, Kind: manifest.Str(crd, "names", "kind")}
			schemas[id] = compiler.MustCompile("spec.json")
		}
	}
	return schemas
}

// TestSchemasCorpus checks every new object, as it is built, against the CRDs of three Flux versions.
func TestSchemasCorpus(t *testing.T) {
	root := os.Getenv("MIGRATE_CORPUS")
	trees, _ := filepath.Glob(filepath.Join(root, "corpus", "*", "LICENSE"))
	cases, _ := filepath.Glob(filepath.Join(root, "cases", "*", "input", "."))
	for _, version := range []string{"0.41", "2.3", "2.9"} {
		schemas, checked := specSchemas(t, filepath.Join(root, "flux-crds", version)), 0
		for i, dir := range append(trees, cases...) {
			if i < len(trees) {
				dir = filepath.Dir(dir)
			}
			inv, err := inspect.Load(nil, inspect.Options{Root: dir, GitURL: "git@git.example.com:team/config"})
			if err != nil {
				t.Fatal(err)
			}
			plan, err := NewPlan(inv, Options{FluxVersion: version})
			if err != nil {
				t.Fatal(err)
			}
			old := map[manifest.ID]bool{}
			for _, o := range plan.repo.Objects {
				old[o.ID] = true
			}
			for _, o := range inventory.Unwrap((*inventory.Handle)(plan.Result())).Objects {
				if old[o.ID] {
					continue
				}
				checked++
				schema := schemas[manifest.ID{APIVersion: o.ID.APIVersion, Kind: o.ID.Kind}]
				if schema == nil {
					t.Errorf("%s: Flux %s does not serve %s %s", dir, version, o.ID.APIVersion, o.ID.Kind)
				} else if err := schema.Validate(manifest.Data(manifest.Get(o.Read(), "spec"))); err != nil {
					t.Errorf("%s: Flux %s: %s %s: %v", dir, version, o.ID.Kind, o.ID, err)
				}
			}
		}
		if t.Logf("Flux %s: %d objects are valid", version, checked); checked == 0 {
			t.Error("set MIGRATE_CORPUS to a folder with corpus/, cases/ and flux-crds/")
		}
	}
}
