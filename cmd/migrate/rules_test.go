package main

import (
	"go/ast"
	"go/build/constraint"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"fluxmigrate/internal/rules"
)

// TestEveryRuleIsRaised is here because the command links every rule. A rule counts as raised if a scenario has
// `raises ID`, or a test that a plain `go test` runs has rulestest.Raises("ID").
func TestEveryRuleIsRaised(t *testing.T) {
	raisedIn := map[string]string{}
	err := filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		var ids []string
		switch {
		case err != nil:
		case strings.HasSuffix(path, "_test.go"):
			ids, err = raisedByGoTest(path)
		case filepath.Ext(path) == ".txtar" && filepath.Base(filepath.Dir(path)) == "scenarios":
			ids, err = raisedByScenario(path)
		}
		for _, id := range ids {
			raisedIn[id] = path
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, rule := range rules.All() {
		if raisedIn[rule.ID] == "" {
			t.Errorf("no test raises %s", rule.ID)
		}
		delete(raisedIn, rule.ID)
	}
	for _, id := range slices.Sorted(maps.Keys(raisedIn)) {
		t.Errorf("%s expects %s, which is no rule", raisedIn[id], id)
	}
}

// raisesCommand matches neither `! raises` nor a command behind a condition, which may not run.
var raisesCommand = regexp.MustCompile(`(?m)^raises +(\S+)`)

func raisedByScenario(path string) ([]string, error) {
	archive, err := txtar.ParseFile(path)
	if err != nil {
		return nil, err
	}
	// A script may stop where it needs a program that is not installed.
	script, _, _ := strings.Cut(string(archive.Comment), "\n[!exec:")
	var ids []string
	for _, match := range raisesCommand.FindAllStringSubmatch(script, -1) {
		ids = append(ids, match[1])
	}
	return ids, nil
}

func raisedByGoTest(path string) ([]string, error) {
	source, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(strings.Split(string(source), "\n"), constraint.IsGoBuild) {
		return nil, nil
	}
	file, err := parser.ParseFile(token.NewFileSet(), path, source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	var ids []string
	for node := range ast.Preorder(file) {
		call, isCall := node.(*ast.CallExpr)
		if !isCall || types.ExprString(call.Fun) != "rulestest.Raises" {
			continue
		}
		// An argument that is not a literal names no rule that can be known here.
		id, err := strconv.Unquote(types.ExprString(call.Args[0]))
		if err == nil {
			ids = append(ids, id)
		}
	}
	return ids, nil
}
