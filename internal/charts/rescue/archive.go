package rescue

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/charts"
	"fluxmigrate/internal/parallel"
)

// The files in which a chart names its dependencies and their versions.
const (
	requirementsFile = "requirements.yaml"
	requirementsLock = "requirements.lock"
	chartLock        = "Chart.lock"
)

// folder is a chart as it is packed, with its subcharts.
type folder struct {
	// metadata names no dependency that subcharts lacks.
	metadata chart.Metadata
	values   table
	// valuesText is nil unless values.yaml is known as its author wrote it.
	valuesText []byte
	// files are all but Chart.yaml, values.yaml and the subcharts.
	files     []*chart.File
	subcharts []*folder
	// leftOut names the dependencies that the release turns off, and that were not found.
	leftOut []string
}

// identity is equal for the copies of one chart, whichever Helm stored them. It ignores the lock files, which the
// operator wrote anew for each release.
func (f *folder) identity() string {
	var parts []string
	for _, file := range f.files {
		if !slices.Contains([]string{requirementsLock, chartLock}, file.Name) {
			parts = append(parts, fmt.Sprintf("%q %x", file.Name, sha256.Sum256(file.Data)))
		}
	}
	for _, sub := range f.subcharts {
		parts = append(parts, sub.identity())
	}
	slices.Sort(parts)
	metadata, _ := json.Marshal(f.metadata) // Both came from YAML or JSON.
	values, _ := json.Marshal(f.values)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %s %q", metadata, values, parts)))
}

// safeName is a name or a version that can be part of a file's name on any system.
var safeName = regexp.MustCompile(`^[\pL\pN][\pL\pN ._+-]{0,119}$`)

// addTo puts the chart's files below a folder of an archive.
func (f *folder) addTo(entries map[string][]byte, dir string) error {
	if !safeName.MatchString(f.metadata.Name) || !safeName.MatchString(f.metadata.Version) {
		return fmt.Errorf("the chart's name %q or its version %q cannot be part of a file's name", f.metadata.Name, f.metadata.Version)
	}
	generated, err := f.generatedFiles()
	if err != nil {
		return err
	}
	for _, file := range append(generated, f.files...) {
		name := path.Join(dir, file.Name)
		if _, isTaken := entries[name]; isTaken {
			return fmt.Errorf("the chart has the file %q twice", file.Name)
		}
		if !fs.ValidPath(file.Name) || file.Name == "." || !filepath.IsLocal(file.Name) || strings.Contains(file.Name, `\`) {
			return fmt.Errorf("the file %q leads out of the chart's folder", file.Name)
		}
		entries[name] = file.Data
	}
	taken := map[string]bool{}
	for _, sub := range f.subcharts {
		name := sub.metadata.Name
		if taken[name] { // Two aliases stand for two versions.
			name += "-" + sub.identity()[:digestLength]
		}
		taken[name] = true
		if err := sub.addTo(entries, path.Join(dir, chartutil.ChartsDir, name)); err != nil {
			return err
		}
	}
	return nil
}

// generatedFiles returns Chart.yaml and values.yaml.
func (f *folder) generatedFiles() ([]*chart.File, error) {
	metadata := f.metadata
	if slices.ContainsFunc(f.files, func(file *chart.File) bool { return file.Name == requirementsFile }) {
		metadata.Dependencies = nil
	}
	chartText, chartErr := yaml.Marshal(metadata)
	for _, name := range f.leftOut {
		chartText = fmt.Appendf(chartText, "# Rescued without the subchart %q, which its release had turned off.\n", name)
	}
	values, valuesErr := yaml.Marshal(f.values)
	if f.valuesText != nil {
		values = f.valuesText
	}
	if errors.Join(chartErr, valuesErr) != nil {
		return nil, errors.New("the chart's metadata or defaults cannot be written as YAML")
	}
	return []*chart.File{{Name: chartutil.ChartfileName, Data: chartText}, {Name: chartutil.ValuesfileName, Data: values}}, nil
}

// pack returns the archive. Helm's own packer writes the time into it.
func (f *folder) pack() ([]byte, error) {
	entries := map[string][]byte{}
	if err := f.addTo(entries, f.metadata.Name); err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	files := tar.NewWriter(zipped)
	// source-controller reads Chart.yaml by itself, and Helm puts it first.
	first := path.Join(f.metadata.Name, chartutil.ChartfileName)
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), func(name string) bool { return name == first })
	for _, name := range append([]string{first}, others...) {
		header := &tar.Header{Name: name, Mode: 0o644, Size: int64(len(entries[name])), ModTime: time.Unix(0, 0)}
		if err := files.WriteHeader(header); err != nil {
			return nil, fmt.Errorf("the file %q cannot be packed", name)
		}
		if _, err := files.Write(entries[name]); err != nil {
			return nil, err
		}
	}
	err := errors.Join(files.Close(), zipped.Close())
	return packed.Bytes(), err
}

// digestLength is how much of a digest tells two charts of one name and version apart.
const digestLength = 8

// archive is one rescued chart, with the releases that run it.
type archive struct {
	Chart
	data []byte
	// loaded is what Helm reads from data.
	loaded   *chart.Chart
	releases []*release
	// insecure is true if the registry answered over plain HTTP.
	insecure bool
}

func (a *archive) plainName() string { return a.Name + "-" + a.Version + ".tgz" }

func (a *archive) shortDigest() string { return strings.TrimPrefix(a.Digest, "sha256:")[:digestLength] }

// packAll makes one archive of each distinct chart, and gives each release its own.
func packAll(releases []*release) []*archive {
	byIdentity := map[string]*archive{}
	var all []*archive
	for _, r := range releases {
		if r.chart == nil {
			continue
		}
		identity := r.chart.identity()
		if byIdentity[identity] == nil {
			byIdentity[identity] = &archive{Chart: Chart{Name: r.chart.metadata.Name, Version: r.chart.metadata.Version}}
			all = append(all, byIdentity[identity])
		}
		byIdentity[identity].releases = append(byIdentity[identity].releases, r)
	}
	parallel.Map(all, (*archive).pack)
	return all
}

func (a *archive) pack() error {
	// Tiller's records keep the comments in values.yaml.
	best := slices.MaxFunc(a.releases, func(x, y *release) int { return cmp.Compare(len(x.chart.valuesText), len(y.chart.valuesText)) })
	var err error
	a.data, err = best.chart.pack()
	if err == nil {
		a.loaded, err = charts.Load(a.plainName(), a.data)
	}
	a.Digest, a.LeftOut = fmt.Sprintf("sha256:%x", sha256.Sum256(a.data)), best.chart.allLeftOut()
	for _, r := range a.releases {
		if err != nil {
			r.add(notRescued, "%v", err)
		} else {
			r.archive = a
		}
	}
	return err
}

// allLeftOut also names those of the subcharts, as parent/child.
func (f *folder) allLeftOut() []string {
	names := slices.Clone(f.leftOut)
	for _, sub := range f.subcharts {
		for _, name := range sub.allLeftOut() {
			names = append(names, sub.metadata.Name+"/"+name)
		}
	}
	return names
}

// withoutWithheld returns the archives that some release still has. Of several with one name, the most used is first.
func withoutWithheld(archives []*archive) []*archive {
	for _, a := range archives {
		a.releases = slices.DeleteFunc(a.releases, func(r *release) bool { return r.archive == nil })
	}
	archives = slices.DeleteFunc(archives, func(a *archive) bool { return len(a.releases) == 0 })
	slices.SortFunc(archives, func(a, b *archive) int {
		return cmp.Or(cmp.Compare(a.plainName(), b.plainName()), cmp.Compare(len(b.releases), len(a.releases)), cmp.Compare(a.Digest, b.Digest))
	})
	return archives
}
