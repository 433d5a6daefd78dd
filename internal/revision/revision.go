package revision

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"fluxmigrate/internal/tree"
)

// Entry is a file as Git keeps it. The zero value is no file.
type Entry struct{ Mode, Hash string }

const (
	plainMode     = "100644"
	linkMode      = "120000"
	submoduleMode = "160000"
)

// Snapshot is the files below the folder at one commit. They are read when first needed. Submodules are left out.
type Snapshot struct {
	*tree.Tree
	// Entries holds the regular files.
	Entries map[string]Entry
}

// Snapshot lists the files of a commit, which is given by its hash.
func (r *Repository) Snapshot(commit string) (*Snapshot, error) {
	out, err := r.git("ls-tree", "-r", "-z", commit, "--", "./"+r.prefix)
	if err != nil {
		return nil, fmt.Errorf("cannot list the files of commit %s: %w", commit, err)
	}
	all := map[string]Entry{}
	for _, record := range records(out) {
		facts, name, _ := strings.Cut(record, "\t")
		if words := strings.Fields(facts); words[0] != submoduleMode {
			all[strings.TrimPrefix(name, r.prefix)] = Entry{Mode: words[0], Hash: words[2]}
		}
	}
	if err := r.fetchMissing(commit, all); err != nil {
		return nil, fmt.Errorf("this partial clone lacks files of commit %s, and cannot fetch them: %w", commit, err)
	}
	files, links := map[string]func() ([]byte, error){}, map[string]string{}
	for name, e := range all {
		if e.Mode != linkMode {
			files[name] = func() ([]byte, error) { return r.Read(e) }
			continue
		}
		target, err := r.Read(e)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		links[name] = string(target)
		delete(all, name)
	}
	return &Snapshot{tree.Lazy(r.dir, files, links), all}, nil
}

// fetchMissing gets the manifests that a partial clone lacks, in one request. Git itself would make one for each file.
func (r *Repository) fetchMissing(commit string, files map[string]Entry) error {
	setting, _ := r.git("config", "--get-regexp", `^remote\..*\.promisor$`, "true")
	remote, _, isPartial := strings.Cut(strings.TrimPrefix(setting, "remote."), ".promisor")
	if !isPartial {
		return nil
	}
	objects, err := r.git("rev-list", "--objects", "--missing=print", commit+"^{tree}")
	if err != nil {
		return err
	}
	missing := map[string]bool{}
	for line := range strings.SplitSeq(objects, "\n") {
		missing[strings.TrimPrefix(line, "?")] = strings.HasPrefix(line, "?")
	}
	var wanted strings.Builder
	for name, e := range files {
		if ending := path.Ext(name); missing[e.Hash] && (ending == ".yaml" || ending == ".yml" || ending == ".json") {
			fmt.Fprintln(&wanted, e.Hash)
		}
	}
	if wanted.Len() > 0 {
		_, err = r.gitWith(wanted.String(), "-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet", "--no-tags", "--no-auto-gc",
			"--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none", "--stdin", "--", remote)
	}
	return err
}

// Load returns the files below a folder of a checkout, as they were at a revision such as "HEAD~1" or "main".
func Load(dir, revision string) (*tree.Tree, error) {
	r, err := Open(dir)
	if errors.Is(err, errNoRepository) {
		return nil, fmt.Errorf("%s %w; give the earlier state as a folder with --before", dir, errNoRepository)
	}
	if err != nil {
		return nil, err
	}
	commit, err := r.Commit(revision)
	if err != nil {
		return nil, err
	}
	files, err := r.Snapshot(commit)
	if err != nil {
		return nil, err
	}
	if r.prefix != "" && len(files.Entries) == 0 {
		return nil, fmt.Errorf("%s did not exist at %s; pass a --root that did", path.Clean(r.prefix), revision)
	}
	return files.Tree, nil
}
