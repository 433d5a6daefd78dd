package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	hapi "k8s.io/helm/pkg/proto/hapi/release"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/tiller"
	"fluxmigrate/internal/tiller/tillertest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"migrate": main}) }

// TestScenarios runs each script in testdata/fixtures/scenarios. Besides testscript's own commands, a script has those
// below and `raises`, and $DEMO names the demo repository. UPDATE=1 rewrites the files that `cmp` finds to differ.
func TestScenarios(t *testing.T) {
	fixtures, err := filepath.Abs("../../testdata/fixtures")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:           filepath.Join(fixtures, "scenarios"),
		UpdateScripts: os.Getenv("UPDATE") != "",
		Setup: func(env *testscript.Env) error {
			env.Setenv("DEMO", filepath.Join(fixtures, "demo"))
			env.Setenv("GIT_CONFIG_NOSYSTEM", "1")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "raises": raises, "build": build, "has": has, "record": record,
			"chartserver": chartServer, "copytree": copyTree, "sametree": sameTree, "unescape": unescape, "replace": replace,
		},
	})
}

// exits CODE ARG... runs migrate and checks its exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	var exit *exec.ExitError
	if err := ts.Exec("migrate", args[1:]...); errors.As(err, &exit) {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// build DIR FILE has Kustomize build a folder on disk, and saves the result.
func build(ts *testscript.TestScript, _ bool, args []string) {
	building.Lock()
	defer building.Unlock()
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), ts.MkAbs(args[0]))
	ts.Check(err)
	text, err := built.AsYaml()
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), text, 0o600))
}

var building sync.Mutex

// has FILE Kind/name CHECK... finds the one such object in a file, which may be stdout. A check is a.b.0.c=text for a
// scalar, or !a.b for a field that must be unset. `! has FILE Kind/name` checks that there is no such object.
func has(ts *testscript.TestScript, negated bool, args []string) {
	f := manifest.Parse(args[0], []byte(ts.ReadFile(args[0])))
	if f.Err != nil {
		ts.Fatalf("%s: %v", args[0], f.Err)
	}
	var found []*manifest.Node
	for _, o := range f.Objects() {
		if id := manifest.IDOf(o.Node); id.Kind+"/"+id.Name == args[1] || id.Kind+"/"+id.String() == args[1] {
			found = append(found, o.Node)
		}
	}
	want := 1
	if negated {
		want = 0
	}
	if len(found) != want {
		ts.Fatalf("%d objects are %s, want %d, in\n%s", len(found), args[1], want, f.Text())
	}
	for _, check := range args[2:] {
		path, want, isValue := strings.Cut(check, "=")
		n := found[0]
		for key := range strings.SplitSeq(strings.ReplaceAll(strings.TrimPrefix(path, "!"), `\.`, "\x00"), ".") {
			if i, err := strconv.Atoi(key); err == nil && i < len(manifest.Items(n)) {
				n = manifest.Items(n)[i]
			} else {
				n = manifest.Get(n, strings.ReplaceAll(key, "\x00", "."))
			}
		}
		if (isValue && (n == nil || n.Value != want)) || (!isValue && n != nil) {
			ts.Fatalf("%s does not hold in\n%s", check, manifest.Encode(found[0]))
		}
	}
}

// record FILE HOLDER NAMESPACE/NAME REVISION adds a deployed revision to a dump. HOLDER is "helm" for Helm v3, or else
// the namespace of a Tiller. The revision has one value, `build`, which is its number.
func record(ts *testscript.TestScript, _ bool, args []string) {
	namespace, name, _ := strings.Cut(args[2], "/")
	number, err := strconv.ParseInt(args[3], 10, 32)
	ts.Check(err)
	revision := tillertest.Revision(namespace, name, int32(number), hapi.Status_DEPLOYED)
	object := tillertest.ConfigMap(args[1], revision)
	if args[1] == "helm" {
		converted, err := tiller.Decode([]byte(object.Data["release"]))
		ts.Check(err)
		payload, err := json.Marshal(converted)
		ts.Check(err)
		object.Namespace, object.Name = namespace, "sh.helm.release.v1."+object.Name
		object.Labels = map[string]string{"owner": "helm", "name": name, "version": args[3], "status": "deployed"}
		object.Data["release"] = tillertest.Pack(payload)
	}
	text, err := yaml.Marshal(object)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(ts.ReadFile(args[0])+"---\n"+string(text)), 0o600))
}

// copytree FROM TO copies a folder.
func copyTree(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.CopyFS(ts.MkAbs(args[1]), os.DirFS(ts.MkAbs(args[0]))))
}

// unescape FILE... turns <CR>, <NL>, <BOM>, <NUL> and <SPACE> into those characters, and cuts a file at <EOF>.
func unescape(ts *testscript.TestScript, _ bool, args []string) {
	characters := strings.NewReplacer("<CR>", "\r", "<NL>", "\n", "<BOM>", "\ufeff", "<NUL>", "\x00", "<SPACE>", " ")
	for _, name := range args {
		text, _, _ := strings.Cut(characters.Replace(ts.ReadFile(name)), "<EOF>")
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(text), 0o600))
	}
}

// replace FILE OLD NEW changes a text that the file must hold.
func replace(ts *testscript.TestScript, _ bool, args []string) {
	before, after, found := strings.Cut(ts.ReadFile(args[0]), args[1])
	if !found {
		ts.Fatalf("%s does not hold %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(before+args[2]+after), 0o600))
}
