package main

import (
	"io/fs"
	"os"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/testscript"
)

// sametree DIR DIR checks that two folders hold the same folders and files, byte for byte.
func sameTree(ts *testscript.TestScript, _ bool, args []string) {
	diff, err := diffTrees(ts.MkAbs(args[0]), ts.MkAbs(args[1]))
	ts.Check(err)
	if diff != "" {
		ts.Fatalf("the folders differ:\n%s", diff)
	}
}

func diffTrees(a, b string) (string, error) {
	left, err := readTree(a)
	if err != nil {
		return "", err
	}
	right, err := readTree(b)
	return cmp.Diff(left, right), err
}

// readTree returns each file's text, and "" under the name of each folder with a slash.
func readTree(dir string) (map[string]string, error) {
	all, root := map[string]string{}, os.DirFS(dir)
	return all, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			all[name+"/"] = ""
			return err
		}
		raw, err := fs.ReadFile(root, name)
		all[name] = string(raw)
		return err
	})
}
