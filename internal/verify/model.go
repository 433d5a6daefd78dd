package verify

import (
	"path"
	"time"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// Release is what a controller asks Helm to deploy.
type Release struct {
	Object *inventory.Object
	// Name, Namespace and Storage are its identity for Helm.
	Name, Namespace, Storage string
	// Helm is "v2" or "v3" for a legacy release, or "" if nothing says which ran.
	Helm  string
	Chart Chart
	// Layers are the sources of values, weakest first. The inline values follow them.
	Layers []Layer
}

// Chart says where a chart comes from.
type Chart struct {
	// Kind is that of the Flux v2 source. It is "" if there is none.
	Kind, URL string
	// Name is an entry of a Helm repository, or a path from the root of a Git repository.
	Name, Version string
	// Ref is a Git revision.
	Ref string
	// FollowsCommits is true if a commit upgrades the release. Flux v2 then adds the commit to the chart's version.
	FollowsCommits bool
	// ReplacesDefaults is true if the files among the layers stand in for the chart's values.yaml.
	ReplacesDefaults bool

	secret reference
}

// The kinds of Layer.
const (
	ConfigMap = "ConfigMap"
	Secret    = "Secret"
	ChartFile = "file"
	URL       = "URL"
)

// Layer is one source of values.
type Layer struct {
	Kind, Namespace string
	// Name is a path for a ChartFile: from the root of a Git repository, or of a packaged chart.
	Name, Key string
	// TargetPath is the one value that the layer sets, or "".
	TargetPath string
	Optional   bool
}

// reference names an object within a cluster.
type reference struct{ kind, namespace, name string }

func referenceTo(o *inventory.Object) reference {
	return reference{o.ID.Kind, o.Namespace(), o.ID.Name}
}

func (r reference) String() string { return r.kind + " " + r.namespace + "/" + r.name }

// Values returns the inline values. They are read on each call, so that no copy stays in memory.
func (r Release) Values() *manifest.Node { return inlineValues(r.Object, r.Object.Read()) }

func inlineValues(o *inventory.Object, n *manifest.Node) *manifest.Node {
	values := manifest.Get(n, "spec", "values")
	switch {
	case manifest.IsNull(values):
		return manifest.Map()
	case manifest.IsSeq(values) && fluxapi.Generation(o.ID) == 1:
		return listedValues(values)
	}
	return values
}

// conduct is how a controller runs Helm.
type conduct struct {
	timeout                 time.Duration
	history                 int64
	install, upgrade, undo  action
	installCRDs, updateCRDs string
	reusesValues            bool
	takesOwnership          bool

	rollsBack, recreates bool
	retries              int64
	rollbackTimeout      time.Duration

	tests, ignoresTestFailures bool
	testTimeout                time.Duration
}

// action is an install, an upgrade or a rollback.
type action struct{ waits, waitsForJobs, forces, skipsHooks, skipsValidation bool }

const (
	defaultTimeout = 5 * time.Minute
	defaultsFile   = "values.yaml"
)

// rooted cleans a path that counts from the root of a repository.
func rooted(parts ...string) string {
	return path.Join(".", path.Join(append([]string{"/"}, parts...)...))
}

func boolAt(n *manifest.Node, field ...string) bool { return boolOr(false, n, field...) }

func boolOr(fallback bool, n *manifest.Node, field ...string) bool {
	if b, ok := manifest.Data(manifest.Get(n, field...)).(bool); ok {
		return b
	}
	return fallback
}

func intOr(fallback int64, n *manifest.Node, field ...string) int64 {
	if f, ok := manifest.Data(manifest.Get(n, field...)).(float64); ok {
		return int64(f)
	}
	return fallback
}
