package fluxmodel

import (
	"cmp"
	"fmt"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// Chart says where a chart comes from. What depends on the kind of source is worked out in this file, once.
type Chart struct {
	// Kind is that of the Flux v2 source. It is "" if there is none.
	Kind, URL string
	// WrittenURL is the URL in a legacy release if the operator's SSH configuration has changed it, and otherwise "".
	WrittenURL string
	// Name is an entry of a Helm repository, or a path from the root of a Git repository.
	Name, Version string
	// Dir is the chart's folder in the source's artifact. It is "" for a packaged chart, which is the artifact.
	Dir string
	// Ref is a Git revision.
	Ref string
	// FollowsCommits is true if a commit upgrades the release. Flux v2 then adds the commit to the chart's version.
	FollowsCommits bool
	// ReplacesDefaults is true if the files among the layers stand in for the chart's values.yaml.
	ReplacesDefaults bool
	// Secret holds the credentials for the source. Its name is "" if there are none.
	Secret Reference
	// Insecure is true if a registry is reached over plain HTTP.
	Insecure bool
	// Packer makes the chart of what the source holds.
	Packer packing.Packer
}

func gitChart(url, dir, ref string, followsCommits bool) Chart {
	return Chart{Kind: fluxapi.GitRepository, URL: url, Name: dir, Dir: dir, Ref: ref, FollowsCommits: followsCommits}
}

func packagedChart(url, name, version string) Chart {
	return Chart{Kind: fluxapi.HelmRepository, URL: url, Name: name, Version: version}
}

// readChart reads the spec of a HelmChart, and its source, as source-controller does.
func readChart(spec *manifest.Node, source *inventory.Object, target fluxapi.Target) (c Chart, err error) {
	sourceSpec := manifest.Get(source.Read(), "spec")
	url, name := manifest.Str(sourceSpec, "url"), manifest.Str(spec, "chart")
	switch source.ID.Kind {
	case fluxapi.GitRepository:
		followsCommits := manifest.Str(spec, "reconcileStrategy") == "Revision"
		c = gitChart(url, RootedPath(name), GitRef(manifest.Get(sourceSpec, "ref")), followsCommits)
	case fluxapi.HelmRepository:
		c = packagedChart(url, name, cmp.Or(manifest.Str(spec, "version"), "*"))
		c.Insecure = IsTrue(sourceSpec, "insecure")
	default:
		c, err = Chart{Kind: source.ID.Kind, URL: url}, fmt.Errorf("a %s is no known kind of chart source", source.ID.Kind)
	}
	if secret := manifest.Str(sourceSpec, "secretRef", "name"); secret != "" {
		c.Secret = Reference{Secret, source.Namespace(), secret}
	}
	settings, _ := manifest.Data(sourceSpec).(map[string]any)
	c.Packer = packing.SourceController(target, settings)
	return c, err
}

// GitRef returns the one revision that source-controller checks out.
func GitRef(ref *manifest.Node) string {
	for _, kind := range []struct{ field, prefix string }{
		{"commit", ""}, {"name", ""}, {"tag", "refs/tags/"}, {"semver", "the newest tag in "}, {"branch", "refs/heads/"},
	} {
		if value := manifest.Str(ref, kind.field); value != "" {
			return kind.prefix + value
		}
	}
	return "refs/heads/master"
}

// SampleCommit stands for the start of the hash that source-controller adds to a version.
const SampleCommit = "0123456789ab"

// BuildMetadata returns what source-controller adds to the chart's version after a +, or "": the commit for a chart that
// follows commits, and the HelmChart's generation for one with values files.
func (c Chart) BuildMetadata() string {
	var parts []string
	if c.FollowsCommits {
		parts = append(parts, SampleCommit)
	}
	if c.ReplacesDefaults {
		parts = append(parts, "1")
	}
	return strings.Join(parts, ".")
}
