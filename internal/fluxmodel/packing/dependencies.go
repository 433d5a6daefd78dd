package packing

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"fluxmigrate/internal/rules"
)

// Subcharts is what a packer does about the dependencies of a chart's folder. No packer goes on to those of a subchart.
type Subcharts struct {
	// Kept are the committed ones that stay.
	Kept []*chart.Chart
	// Wanted are fetched, and get their alias as their name if they have one here.
	Wanted []chart.Dependency
}

// Subcharts decides for a chart as it was loaded from its folder.
func (p Packer) Subcharts(c *chart.Chart) Subcharts {
	switch {
	case p.IsFlux():
		return Subcharts{Kept: c.Dependencies(), Wanted: missing(c)}
	case p.Refresh == NoRefresh || c.Metadata.Dependencies == nil:
		return Subcharts{Kept: c.Dependencies()}
	}
	listed := listedIn(c.Metadata.Dependencies)
	if p.Refresh == Build {
		listed = locked(c)
	}
	var s Subcharts
	for _, d := range listed {
		if d.Repository != "" {
			s.Wanted = append(s.Wanted, chart.Dependency{Name: d.Name, Version: d.Version, Repository: d.Repository})
		}
	}
	prunes := p.PrunesArchives && (!p.Helm2ByDefault || c.Metadata.APIVersion == chart.APIVersionV2)
	for _, sub := range c.Dependencies() {
		isNamed := func(d chart.Dependency) bool { return d.Name == sub.Name() }
		deleted := slices.ContainsFunc(s.Wanted, isNamed) || (prunes && !slices.ContainsFunc(listed, isNamed))
		if !deleted || isFolder(c, sub) {
			s.Kept = append(s.Kept, sub)
		}
	}
	return s
}

// Published returns the subcharts that a chart's folder lacks to stand for the archive in its Helm repository.
func Published(c *chart.Chart) Subcharts {
	s := Subcharts{Kept: c.Dependencies()}
	for _, d := range locked(c) {
		if committed(c, d.Name) == nil {
			s.Wanted = append(s.Wanted, chart.Dependency{Name: d.Name, Version: d.Version, Repository: d.Repository})
		}
	}
	return s
}

// missing follows source-controller, which compares no versions, and not even names if the numbers agree.
func missing(c *chart.Chart) (wanted []chart.Dependency) {
	listed := locked(c)
	if len(listed) == len(c.Dependencies()) {
		return nil
	}
	for _, d := range listed {
		name := cmp.Or(d.Alias, d.Name)
		// A lock file has no aliases, so of two versions of one chart only the last is fetched.
		wanted = slices.DeleteFunc(wanted, func(earlier chart.Dependency) bool { return cmp.Or(earlier.Alias, earlier.Name) == name })
		if committed(c, name) == nil {
			wanted = append(wanted, d)
		}
	}
	return wanted
}

// locked returns the dependencies of the lock file, or the chart's own if there is none.
func locked(c *chart.Chart) []chart.Dependency {
	if c.Lock != nil {
		return listedIn(c.Lock.Dependencies)
	}
	return listedIn(c.Metadata.Dependencies)
}

func listedIn(list []*chart.Dependency) (all []chart.Dependency) {
	for _, d := range list {
		if d != nil {
			all = append(all, *d)
		}
	}
	return all
}

func committed(c *chart.Chart, name string) *chart.Chart {
	for _, sub := range c.Dependencies() {
		if sub.Name() == name {
			return sub
		}
	}
	return nil
}

// isFolder tells a subchart that is committed unpacked from one in an archive.
func isFolder(c, sub *chart.Chart) bool {
	own := slices.IndexFunc(sub.Raw, func(f *chart.File) bool { return f.Name == chartutil.ChartfileName })
	return own >= 0 && slices.ContainsFunc(c.Raw, func(f *chart.File) bool {
		matches, _ := path.Match("charts/*/"+chartutil.ChartfileName, f.Name) // The pattern is valid.
		return matches && bytes.Equal(f.Data, sub.Raw[own].Data)
	})
}

// LocalPath returns the folder of a dependency that is in the chart's own repository, counted from the chart.
func LocalPath(d chart.Dependency) (string, bool) {
	if d.Repository == "" {
		return path.Join("charts", d.Name), true
	}
	return strings.CutPrefix(d.Repository, "file://")
}

// IsFetchable reports whether source-controller takes an address for that of a Helm repository.
func IsFetchable(address string) bool {
	scheme, _, _ := strings.Cut(strings.TrimSpace(address), "://")
	return slices.Contains([]string{"http", "https", "oci"}, scheme)
}

// Refuses returns a Failure if the packer cannot get a dependency from its Helm repository, whatever that holds.
func (p Packer) Refuses(d chart.Dependency) error {
	if !p.IsFlux() || IsFetchable(d.Repository) {
		return nil
	}
	return &Failure{
		Cause:  fmt.Sprintf("its dependency %s comes from %s, which is no http, https or oci URL", d.Name, rules.RedactURL(d.Repository)),
		Remedy: "Write the repository's URL in the chart's dependencies and in its lock file, or commit the subchart in charts/.",
	}
}

// Accepts returns a Failure if a dependency's folder holds a version that the packer does not take.
func (p Packer) Accepts(d chart.Dependency, sub *chart.Chart) error {
	if !p.IsFlux() || chartutil.IsCompatibleRange(d.Version, sub.Metadata.Version) {
		return nil
	}
	return &Failure{
		Cause:  fmt.Sprintf("it asks for %s %q, and %s holds %s", d.Name, d.Version, d.Repository, sub.Metadata.Version),
		Remedy: "Run `helm dependency update` in the chart's folder and commit the lock file, or delete that file.",
	}
}

// Unlike says how source-controller treats the dependencies of a chart's folder otherwise than this operator, also
// where both get the same today.
func (p Packer) Unlike(c *chart.Chart) (texts []string) {
	fetched := missing(c)
	for _, d := range p.Subcharts(c).Wanted {
		_, isLocal := LocalPath(d)
		i := slices.IndexFunc(fetched, func(f chart.Dependency) bool { return f.Name == d.Name })
		switch copied := committed(c, d.Name); {
		case i < 0 && copied != nil && (isLocal || IsRange(d.Version)):
			texts = append(texts, fmt.Sprintf("the committed %s %s counts in place of %s", d.Name, copied.Metadata.Version, origin(d)))
		case i >= 0 && fetched[i].Version != d.Version:
			texts = append(texts, fmt.Sprintf("the locked %s %s counts in place of %s", d.Name, fetched[i].Version, origin(d)))
		}
	}
	return slices.Compact(texts)
}

func origin(d chart.Dependency) string {
	if _, isLocal := LocalPath(d); isLocal {
		return "whatever " + d.Repository + " holds"
	}
	if IsRange(d.Version) {
		return "the newest in " + cmp.Or(d.Version, "*")
	}
	return d.Version
}
