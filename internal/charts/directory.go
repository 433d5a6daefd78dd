package charts

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"

	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
)

// directory is the folder of --charts: archives as `helm pull` names them, unpacked charts, or checkouts of Git repositories.
type directory struct {
	folders *folders
	// charts holds the path of each archive or folder, by name and version.
	charts map[string]map[string]string
	dirs   []string
	loaded once[string, *chart.Chart]
}

var archiveName = regexp.MustCompile(`^(.+?)-(v?\d+\.\d+.*)\.(?:tgz|tar\.gz)$`)

// openDirectory lists the charts below a folder.
func openDirectory(dir string) (*directory, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if info, statErr := os.Stat(resolved); err != nil || statErr != nil || !info.IsDir() {
		return nil, fmt.Errorf("--charts %s is not a folder; give one that holds charts", dir)
	}
	t, err := tree.Load(resolved)
	if err != nil {
		return nil, err
	}
	d := &directory{folders: newFolders(t), charts: map[string]map[string]string{}}
	add := func(name, version, file string) {
		if d.charts[name] == nil {
			d.charts[name] = map[string]string{}
		}
		if known, ok := d.charts[name][version]; !ok || len(file) < len(known) {
			d.charts[name][version] = file
		}
	}
	for _, file := range t.Files() {
		if m := archiveName.FindStringSubmatch(path.Base(file)); m != nil {
			add(m[1], m[2], file)
		} else if path.Base(file) == "Chart.yaml" && len(t.Parse(file).Docs) > 0 {
			doc := t.Parse(file).Docs[0]
			add(manifest.Str(doc, "name"), manifest.Str(doc, "version"), path.Dir(file))
			d.dirs = append(d.dirs, path.Dir(file))
		}
	}
	return d, nil
}

// find returns the archive or folder of a chart, or "".
func (d *directory) find(name, version string, ranges packing.Ranges) string {
	if best, ok := ranges.Pick(slices.Collect(maps.Keys(d.charts[name])), version); ok {
		return d.charts[name][best]
	}
	return ""
}

// gitChart returns the folder that has a Git chart's path, or else the only one that ends in it or has its name.
func (d *directory) gitChart(name string) string {
	if d == nil {
		return ""
	}
	for _, fits := range []func(string) bool{
		func(dir string) bool { return dir == name },
		func(dir string) bool { return strings.HasSuffix(dir, "/"+name) },
		func(dir string) bool { return path.Base(dir) == path.Base(name) },
	} {
		if found := subset.Where(d.dirs, fits); len(found) == 1 {
			return found[0]
		}
	}
	return ""
}

func (d *directory) archive(file string) (*chart.Chart, error) {
	return d.loaded.get(file, func() (*chart.Chart, error) {
		raw, err := d.folders.read(file)
		if err != nil {
			return nil, fmt.Errorf("%s cannot be read: %w", file, err)
		}
		return loadArchive(file, raw)
	})
}
