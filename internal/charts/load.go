package charts

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/mute"
)

const (
	// maxArchive is twice what source-controller accepts.
	maxArchive = 20 << 20
	// maxUnpacked counts a chart with all the archives inside it. Helm's own limit holds for each of them alone.
	maxUnpacked = 100 << 20
	// maxDepth limits the nesting of archives, and of links to folders.
	maxDepth = 8
)

var errTooLarge = fmt.Errorf("it unpacks to more than the limit of %d MiB", maxUnpacked>>20)

func loadArchive(name string, raw []byte) (*chart.Chart, error) {
	if len(raw) > maxArchive {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, maxArchive>>20)
	}
	files, err := loader.LoadArchiveFiles(bytes.NewReader(raw))
	if err != nil {
		return nil, fmt.Errorf("%s cannot be unpacked: %w", name, err)
	}
	return loadFiles(name, files)
}

func loadFiles(name string, files []*loader.BufferedFile) (*chart.Chart, error) {
	defer mute.Log()() // Helm's warnings quote values.
	room := maxUnpacked
	if err := measure(files, &room, 0); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	c, err := loader.LoadFiles(files)
	if err != nil {
		// After its first words, the error may quote values.yaml.
		reason, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "validation: "), ": ")
		return nil, fmt.Errorf("%s is no valid chart: %s", name, reason)
	}
	sortDependencies(c)
	return c, nil
}

// sortDependencies undoes the random order in which Helm loads them.
func sortDependencies(c *chart.Chart) {
	slices.SortFunc(c.Dependencies(), func(a, b *chart.Chart) int {
		return cmp.Or(cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.Metadata.Version, b.Metadata.Version))
	})
	for _, d := range c.Dependencies() {
		sortDependencies(d)
	}
}

// parsedFiles are those that Helm reads as YAML when it loads a chart.
var parsedFiles = []string{"Chart.yaml", "Chart.lock", "requirements.yaml", "requirements.lock", "values.yaml"}

func measure(files []*loader.BufferedFile, room *int, depth int) error {
	if depth > maxDepth {
		return errors.New("its archives nest too deeply")
	}
	for _, f := range files {
		*room -= len(f.Data)
		if *room < 0 {
			return errTooLarge
		}
		if slices.Contains(parsedFiles, path.Base(f.Name)) && manifest.AliasesPassLimit(string(f.Data)) {
			return fmt.Errorf("the aliases in %s expand past the limit", f.Name)
		}
		if path.Ext(f.Name) != ".tgz" || !strings.HasPrefix(f.Name, "charts/") {
			continue
		}
		inner, err := loader.LoadArchiveFiles(bytes.NewReader(f.Data))
		if err != nil {
			return fmt.Errorf("%s cannot be unpacked: %w", f.Name, err)
		}
		if err := measure(inner, room, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// Load reads an archive as Helm does, within the limits that hold for every other chart. Its error quotes no value.
func Load(name string, raw []byte) (*chart.Chart, error) { return loadArchive(name, raw) }
