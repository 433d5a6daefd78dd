package storage

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"helm.sh/helm/v3/pkg/helmpath"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	ruleHomeConflict = rules.Declare(rules.Rule{
		ID: "helm-home-conflict", Severity: report.Warning, Scope: report.ScopeRepository,
		Title:  "Helm v3 has a different repository or starter of that name",
		Why:    "Helm v3's is kept, and Helm v2's is not carried over.",
		Remedy: "If you need both, add Helm v2's under another name.",
	})
	ruleHomePlugin = rules.Declare(rules.Rule{
		ID: "helm2-plugin", Severity: report.Note, Scope: report.ScopeRepository,
		Title:  "A Helm v2 plugin is not carried over",
		Why:    "A plugin that was built for Helm v2 may call Tiller, or read Helm v2's home.",
		Remedy: "If you still need it, install its current version with `helm plugin install`.",
	})
)

// Homes are the places of both Helms' local configuration.
type Homes struct {
	// V2 is Helm v2's home.
	V2 string
	// Repositories is Helm v3's file of repositories, and Starters its folder of starters.
	Repositories, Starters string
}

// DefaultHomes follows helm-2to3's variables, then Helm v3's own.
func DefaultHomes() Homes {
	user, _ := os.UserHomeDir()
	h := Homes{
		V2:           cmp.Or(os.Getenv("HELM_V2_HOME"), filepath.Join(user, ".helm")),
		Repositories: cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml")),
		Starters:     filepath.Join(cmp.Or(os.Getenv("HELM_V3_DATA"), helmpath.DataPath()), "starters"),
	}
	if config := os.Getenv("HELM_V3_CONFIG"); config != "" {
		h.Repositories = filepath.Join(config, "repositories.yaml")
	}
	return h
}

// MoveConfig adds Helm v2's repositories and starters to Helm v3's, and lists its plugins. It overwrites nothing, and
// leaves Helm v2's home as it is.
func MoveConfig(homes Homes, write bool) (*Result, error) {
	if info, err := os.Stat(homes.V2); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a Helm v2 home; set HELM_V2_HOME to the folder that `helm home` prints", homes.V2)
	}
	r := &Result{Command: "storage move-config", Write: write}
	repositories, err := r.mergeRepositories(homes)
	if err != nil {
		return nil, err
	}
	starters, err := r.findStarters(homes)
	if err != nil {
		return nil, err
	}
	if err := r.listPlugins(homes); err != nil {
		return nil, err
	}
	if !write {
		if len(r.Actions) > 0 {
			r.NextSteps = []string{"Run the command again with --write."}
		}
		return r, nil
	}
	for _, name := range starters {
		err := replaceWith(filepath.Join(homes.Starters, name), func(temporary string) error {
			return os.CopyFS(temporary, os.DirFS(filepath.Join(homes.V2, "starters", name)))
		})
		if err != nil {
			return nil, err
		}
	}
	if repositories == nil {
		return r, nil
	}
	r.NextSteps = []string{"Run `helm repo update` with Helm v3."}
	// People keep this file among their dotfiles, behind a link.
	path, _ := filepath.EvalSymlinks(homes.Repositories)
	create := func(temporary string) error { return os.WriteFile(temporary, repositories, 0o600) }
	return r, replaceWith(cmp.Or(path, homes.Repositories), create)
}

// replaceWith lets create make a file or folder beside path, and then renames it, so that none is ever half there.
func replaceWith(path string, create func(temporary string) error) error {
	err := os.MkdirAll(filepath.Dir(path), 0o750)
	var scratch string
	if err == nil {
		scratch, err = os.MkdirTemp(filepath.Dir(path), ".migrate")
	}
	if err == nil {
		defer os.RemoveAll(scratch)
		if err = create(filepath.Join(scratch, "new")); err == nil {
			err = os.Rename(filepath.Join(scratch, "new"), path)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w; remove the cause, and run the command again", path, err)
	}
	return nil
}

// folders lists the folders in dir, and the links to folders.
func folders(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if info, err := os.Stat(filepath.Join(dir, entry.Name())); err == nil && info.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func (r *Result) findStarters(homes Homes) ([]string, error) {
	names, err := folders(filepath.Join(homes.V2, "starters"))
	var absent []string
	for _, name := range names {
		from, to := filepath.Join(homes.V2, "starters", name), filepath.Join(homes.Starters, name)
		if _, err := os.Lstat(to); errors.Is(err, fs.ErrNotExist) {
			absent = append(absent, name)
			r.Actions = append(r.Actions, fmt.Sprintf("copy starter %s to %s", name, homes.Starters))
		} else if !contains(os.DirFS(to), os.DirFS(from)) {
			r.Findings = append(r.Findings, ruleHomeConflict.At(from, 0, "starter %s has other contents in %s", name, homes.Starters))
		}
	}
	return absent, err
}

// contains reports whether tree has every regular file of part, with the same contents.
func contains(tree, part fs.FS) bool {
	return fs.WalkDir(part, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		want, wantErr := fs.ReadFile(part, path)
		got, gotErr := fs.ReadFile(tree, path)
		if !bytes.Equal(got, want) {
			return fs.ErrExist
		}
		return errors.Join(wantErr, gotErr)
	}) == nil
}

func (r *Result) listPlugins(homes Homes) error {
	names, err := folders(filepath.Join(homes.V2, "plugins"))
	for _, name := range names {
		path := filepath.Join(homes.V2, "plugins", name, "plugin.yaml")
		plugin := struct{ Name, Version string }{Name: name}
		// Without a readable plugin.yaml, the folder's name has to do.
		if data, err := os.ReadFile(path); err == nil {
			_ = yaml.Unmarshal(data, &plugin)
		}
		r.Findings = append(r.Findings, ruleHomePlugin.At(path, 0, "%s", strings.TrimSpace("plugin "+plugin.Name+" "+plugin.Version)))
	}
	return err
}
