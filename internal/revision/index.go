package revision

import (
	"cmp"
	"fmt"
	"strings"
)

// IndexEntry is what Git's index says of one path.
type IndexEntry struct {
	// Entry is zero while the path is unmerged.
	Entry
	Unmerged bool
	// Settled is true if it was unmerged, and someone has added or removed it since.
	Settled bool
	// Sparse is true if a sparse checkout keeps it off the disk.
	Sparse bool
}

// Index returns the index below the folder.
func (r *Repository) Index() (map[string]IndexEntry, error) {
	// Both lists have a tag, a mode, a hash and a stage on each record.
	out, err := r.git("ls-files", "-z", "-t", "--stage", "--resolve-undo", "--", "./"+r.prefix)
	if err != nil {
		return nil, fmt.Errorf("cannot read Git's index: %w", err)
	}
	index := map[string]IndexEntry{}
	for _, record := range records(out) {
		facts, name, _ := strings.Cut(record, "\t")
		name = strings.TrimPrefix(name, r.prefix)
		e := index[name]
		switch words := strings.Fields(facts); {
		case words[0] == "U":
			e.Settled = true
		case words[3] != "0":
			e.Unmerged = true
		default:
			e.Entry, e.Sparse = Entry{Mode: words[1], Hash: words[2]}, words[0] == "S"
		}
		index[name] = e
	}
	return index, nil
}

// Update is a new state for a path of the index. A content is nil where there is no such file.
type Update struct {
	Path string
	// Mode is "" for a plain file.
	Mode string
	// Contents holds the merged file alone, or else the base, ours and theirs of a conflict.
	Contents [][]byte
}

// Staging is some updates whose objects have been stored.
type Staging struct {
	repository *Repository
	records    string
}

// Prepare stores the contents of some updates, and does not touch the index. It refuses a path that Git would pass
// through a filter, as that may be what encrypts it.
func (r *Repository) Prepare(updates []Update) (*Staging, error) {
	if err := r.checkNoFilter(updates); err != nil {
		return nil, err
	}
	head, err := r.Commit("HEAD")
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	for _, u := range updates {
		fmt.Fprintf(&text, "0 %s\t%s\x00", strings.Repeat("0", len(head)), r.prefix+u.Path) // This removes all its stages.
		for stage, content := range u.Contents {
			if len(u.Contents) > 1 {
				stage++
			}
			if content == nil {
				continue
			}
			hash, err := r.gitWith(string(content), "hash-object", "-w", "--no-filters", "--stdin")
			if err != nil {
				return nil, fmt.Errorf("cannot store %s in Git: %w", u.Path, err)
			}
			fmt.Fprintf(&text, "%s %s %d\t%s\x00", cmp.Or(u.Mode, plainMode), hash, stage, r.prefix+u.Path)
		}
	}
	return &Staging{r, text.String()}, nil
}

func (r *Repository) checkNoFilter(updates []Update) error {
	var paths strings.Builder
	for _, u := range updates {
		paths.WriteString(r.prefix + u.Path + "\x00")
	}
	out, err := r.gitWith(paths.String(), "check-attr", "-z", "--stdin", "filter")
	for rest := strings.Split(out, "\x00"); len(rest) >= 3; rest = rest[3:] {
		if name, filter := rest[0], rest[2]; filter != "unspecified" && filter != "unset" {
			return fmt.Errorf("%s goes through Git's filter %q, which migrate does not run; settle it by hand, or --exclude it",
				name, filter)
		}
	}
	return err
}

// Apply writes the index. The files on disk should be written first, so that Git finds them unchanged.
func (s *Staging) Apply() error {
	// Git runs a filter to compare any file of the index whose time has changed.
	var args []string
	filters, _ := s.repository.git("config", "-z", "--name-only", "--get-regexp", `^filter\..*\.(clean|process|required)$`)
	for _, key := range records(filters) {
		args = append(args, "-c", key+"=")
	}
	args = append(args, "update-index")
	if _, err := s.repository.gitWith(s.records, append(args, "-z", "--index-info")...); err != nil {
		return fmt.Errorf("cannot write Git's index: %w", err)
	}
	_, _ = s.repository.git(append(args, "-q", "--unmerged", "--refresh")...) // It only spares the next command the work.
	return nil
}
