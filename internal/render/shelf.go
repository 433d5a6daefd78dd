package render

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v3/pkg/chart"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/tree"
)

// shelf is a folder of charts: archives as `helm pull` names them, unpacked charts, or checkouts of Git repositories.
type shelf struct {
	folders *folders
	// charts holds the path of each archive or folder, by name and version.
	charts map[string]map[string]string
	dirs   []string
	loaded once[string, *chart.Chart]
}

var archiveName = regexp.MustCompile(`^(.+?)-(v?\d+\.\d+.*)\.(?:tgz|tar\.gz)$`)

// openShelf lists the charts below a folder.
func openShelf(dir string) (*shelf, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if info, statErr := os.Stat(resolved); err != nil || statErr != nil || !info.IsDir() {
		return nil, fmt.Errorf("--charts %s is not a folder; give one that holds charts", dir)
	}
	t, err := tree.Load(resolved)
	if err != nil {
		return nil, err
	}
	s := &shelf{folders: newFolders(t), charts: map[string]map[string]string{}}
	add := func(name, version, file string) {
		if s.charts[name] == nil {
			s.charts[name] = map[string]string{}
		}
		if known, ok := s.charts[name][version]; !ok || len(file) < len(known) {
			s.charts[name][version] = file
		}
	}
	for _, file := range t.Files() {
		if m := archiveName.FindStringSubmatch(path.Base(file)); m != nil {
			add(m[1], m[2], file)
		} else if path.Base(file) == "Chart.yaml" && len(t.Parse(file).Docs) > 0 {
			doc := t.Parse(file).Docs[0]
			add(manifest.Str(doc, "name"), manifest.Str(doc, "version"), path.Dir(file))
			s.dirs = append(s.dirs, path.Dir(file))
		}
	}
	return s, nil
}

// find returns the archive or folder of a chart, or "".
func (s *shelf) find(name, version string) string {
	if best, ok := pick(slices.Collect(maps.Keys(s.charts[name])), version); ok {
		return s.charts[name][best]
	}
	return ""
}

// checkout returns the folder that has a Git chart's path, or else the only one that ends in it or has its name.
func (s *shelf) checkout(name string) string {
	if s == nil {
		return ""
	}
	for _, fits := range []func(string) bool{
		func(dir string) bool { return dir == name },
		func(dir string) bool { return len(dir) > len(name) && dir[len(dir)-len(name)-1:] == "/"+name },
		func(dir string) bool { return path.Base(dir) == path.Base(name) },
	} {
		if found := slices.DeleteFunc(slices.Clone(s.dirs), func(dir string) bool { return !fits(dir) }); len(found) == 1 {
			return found[0]
		}
	}
	return ""
}

func (s *shelf) archive(file string) (*chart.Chart, error) {
	return s.loaded.get(file, func() (*chart.Chart, error) {
		raw, err := s.folders.read(file)
		if err != nil {
			return nil, fmt.Errorf("%s cannot be read: %w", file, err)
		}
		return loadArchive(file, raw)
	})
}

// pick chooses as both controllers do: the exact text first, then the highest version in the range.
func pick(versions []string, wanted string) (string, bool) {
	if slices.Contains(versions, wanted) {
		return wanted, true
	}
	if wanted == "" {
		wanted = "*"
	}
	allowed, err := semver.NewConstraint(wanted)
	if err != nil {
		return "", false
	}
	var best *semver.Version
	for _, text := range slices.Sorted(slices.Values(versions)) {
		if v, err := semver.NewVersion(text); err == nil && allowed.Check(v) && (best == nil || v.GreaterThan(best)) {
			best = v
		}
	}
	if best == nil {
		return "", false
	}
	return best.Original(), true
}
