package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// shape is one kind of repository, with the command that is timed on it.
type shape struct {
	name  string
	write func(g *generator, size int)
	// size is the larger of the two that are timed. It counts releases as they are deployed, or the items of a list.
	size int
	// command holds the arguments of migrate. It runs in the repository.
	command string
	// prepare, if set, brings the repository into the state that the command needs.
	prepare func(dir string) error
	// peer holds the arguments of each run of kustomize that does comparable work.
	peer []string
}

func overlays(count int) func(*generator, int) {
	return func(g *generator, releases int) { g.overlays(releases, count) }
}

func builds(count int) (commands []string) {
	for n := range count {
		commands = append(commands, "build "+overlayDir(n))
	}
	return commands
}

// The names of the shapes that a target speaks of.
const (
	plain          = "plain"
	twentyOverlays = "20 overlays"
)

var shapes = []shape{
	{name: plain, write: (*generator).plain, size: 10_000, command: "convert", peer: []string{"cfg cat ."}},
	{name: "one file", write: (*generator).oneFile, size: 10_000, command: "convert"},
	{name: twentyOverlays, write: overlays(20), size: 10_000, command: "convert", peer: builds(20)},
	{name: "one overlay", write: overlays(1), size: 10_000, command: "convert"},
	{name: "replacements", write: (*generator).replacements, size: 1000, command: "convert", peer: builds(1)},
	{name: "vars", write: (*generator).vars, size: 1000, command: "convert", peer: builds(1)},
	{name: "patches by pattern", write: (*generator).patterns, size: 1000, command: "convert"},
	{name: "tenants", write: (*generator).tenants, size: 1000, command: "convert"},
	{name: "one name", write: (*generator).sameName, size: 3000, command: "inspect"},
	{name: "one name", write: (*generator).sameName, size: 3000, command: "init"},
	{name: "long list", write: (*generator).longList, size: 20_000, command: "convert -o json"},
	{name: "images", write: (*generator).images, size: 1500, command: "convert --images"},
	{name: "built clusters", write: (*generator).builtClusters, size: 1000, command: "convert --images --sync"},
	{name: "plain clusters", write: (*generator).plainClusters, size: 1500, command: "plan"},
	{name: "plain clusters", write: (*generator).plainClusters, size: 3000, command: "charts check"},
	{name: "plain clusters", write: (*generator).plainClusters, size: 1500, command: "verify --before-ref HEAD", prepare: converted},
	{name: "merge", write: (*generator).plain, size: 1000, command: "resolve", prepare: merging},
}

// generate writes the repository into a folder of its own below root, and returns that.
func (s shape) generate(root string, size int) (string, error) {
	command, _, _ := strings.Cut(s.command, " ")
	g := &generator{dir: filepath.Join(root, fmt.Sprintf("%s-%s-%d", strings.ReplaceAll(s.name, " ", "-"), command, size))}
	g.write(".migrate.yaml", "version: 1\n")
	s.write(g, size)
	if g.err != nil || s.prepare == nil {
		return g.dir, g.err
	}
	return g.dir, s.prepare(g.dir)
}

// runAll runs lines that start with git or migrate in a folder.
func runAll(dir string, lines ...string) error {
	for _, line := range lines {
		args := strings.Fields(line)
		if args[0] == "migrate" {
			args[0] = *migrate
		}
		cmd := exec.Command(args[0], args[1:]...) //nolint:gosec // The lines are this program's own.
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", line, err, out)
		}
	}
	return nil
}

func committed(dir string) error {
	return runAll(dir, "git init -q -b main", "git config user.name benchmark", "git config user.email benchmark@example.com",
		"git config gc.auto 0", "git add .", "git commit -qm legacy", "git repack -qd")
}

// converted leaves a conversion in the working tree.
func converted(dir string) error {
	if err := committed(dir); err != nil {
		return err
	}
	return runAll(dir, "migrate convert --write --sync")
}

func changeOneRelease(dir string) error {
	g := &generator{dir: dir}
	g.write(releaseFile(1), release(1)+"    added: true\n")
	return g.err
}

// merging starts to merge a change of one legacy release into a converted branch.
func merging(dir string) error {
	for _, step := range []func() error{
		func() error { return committed(dir) },
		func() error {
			return runAll(dir, "git switch -qc migration", "migrate convert --write", "git add .",
				"git commit -qm converted", "git switch -q main")
		},
		func() error { return changeOneRelease(dir) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return runAll(dir, "git commit -qam changed", "git switch -q migration", "git merge -q --no-commit -X ours main")
}
