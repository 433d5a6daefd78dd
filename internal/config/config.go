// Package config holds the options that flags and .migrate.yaml share.
//
// [Parse] reads the file, and [Config.Over] lays the flags over it. Both check each value, so other packages may take a
// Config to be valid. To add an option, add a field to Config and a row to its options.
package config

import (
	"cmp"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"k8s.io/apimachinery/pkg/util/validation"

	"fluxmigrate/internal/fluxapi"
)

// FileName is the configuration file, which also marks the root of a repository.
const FileName = ".migrate.yaml"

// Config is every option. An empty field is unset.
type Config struct {
	FluxVersion, Defaults, ChartStyle string
	SourceNamespace, SourcesDir       string
	Select, Exclude                   []string
	// ForClusters holds patterns of the clusters that a command is limited to. Only flags set it.
	ForClusters []string

	// KubeVersion is the Kubernetes of each cluster that names none.
	KubeVersion  string
	KeepHeritage bool
	// ChartsDir and ChartCache are folders on disk. With ChartCache set, charts are downloaded. Only flags set them, so
	// that no repository can send a run to the network or outside itself.
	ChartsDir, ChartCache string
	// Inspecting is set by that command. A chart in a repository that is known to be closed then blocks its release.
	Inspecting bool

	// ReconcileStrategy is that of Git charts. Unset, it follows Defaults.
	ReconcileStrategy string

	LocalizeValues, DropValuesNamespace bool
	// Values holds what URLs serve. Only flags set it.
	Values map[string]Values

	// NoNewLegacy fails a run with --since that finds a new legacy release.
	NoNewLegacy bool
	// HandedOver holds patterns of the clusters whose releases Flux v2 has taken over. Unless it is nil, a run with
	// --since fails if the change converts a release of another cluster.
	HandedOver []string
	Accept     []Acceptance
	// ShowValues lets findings quote values. Only a flag sets it.
	ShowValues bool

	// Moves are the entries of movedCharts.
	Moves []Move

	Images     bool
	ImagePaths []ImagePaths
	// TagsFile is a file on disk, and CheckRegistry uses the network. Only flags set them.
	TagsFile      string
	CheckRegistry bool
	// Sync adds the objects that replace fluxd, and RemoveFluxV1 deletes Flux v1 from the tree.
	Sync, RemoveFluxV1 bool
	// EnablePruning turns pruning on in the sync objects, along with RemoveFluxV1.
	EnablePruning bool

	// These stand in for the settings of fluxd and the operator.
	GitURL, GitBranch, GitChartsPath, GitDefaultRef, GitSecret string
	HelmVersion, DefaultNamespace                              string
	Interval, GitPollInterval, GitTimeout                      time.Duration

	Clusters []Cluster
	// LeaveUndeployed keeps the releases that no declared cluster applies as they are.
	LeaveUndeployed bool
	Templates       []Templates
	// RemoteBasesWithoutReleases holds patterns of URLs.
	RemoteBasesWithoutReleases []string
}

// The values of Defaults and ChartStyle.
const (
	Preserve     = "preserve"
	FluxDefaults = "flux"
	ChartRef     = "chartref"
	Inline       = "inline"
)

// The values of ReconcileStrategy.
const (
	Revision     = "revision"
	ChartVersion = "chartversion"
)

// option is one key of the file, by its flag's name.
type option struct {
	flag string
	// value points to a string, a list of strings, a duration, a bool or a pointer to one.
	value any
	check func(string) error
}

func (c *Config) options() []option {
	return []option{
		{"flux-version", &c.FluxVersion, fluxVersion},
		{"defaults", &c.Defaults, oneOf(Preserve, FluxDefaults)},
		{"chart-style", &c.ChartStyle, oneOf(ChartRef, Inline)},
		{"source-namespace", &c.SourceNamespace, conforms(validation.IsDNS1123Label, "a namespace")},
		{"sources-dir", &c.SourcesDir, insideRepository},
		{"select", &c.Select, glob},
		{"exclude", &c.Exclude, glob},
		{"kube-version", &c.KubeVersion, kubernetesVersion},
		{"keep-heritage", &c.KeepHeritage, nil},
		{"localize-values", &c.LocalizeValues, nil},
		{"drop-values-namespace", &c.DropValuesNamespace, nil},
		{"reconcile-strategy", &c.ReconcileStrategy, oneOf(Revision, ChartVersion)},
		{"no-new-legacy", &c.NoNewLegacy, nil},
		{"images", &c.Images, nil},
		{"sync", &c.Sync, nil},
		{"remove-flux-v1", &c.RemoveFluxV1, nil},
		{"leave-undeployed", &c.LeaveUndeployed, nil},
		{"remote-bases-without-releases", &c.RemoteBasesWithoutReleases, glob},
		{"enable-pruning", &c.EnablePruning, nil},
		{"git-url", &c.GitURL, nil},
		{"git-branch", &c.GitBranch, nil},
		{"git-charts-path", &c.GitChartsPath, insideRepository},
		{"git-default-ref", &c.GitDefaultRef, nil},
		{"git-secret", &c.GitSecret, conforms(validation.IsDNS1123Subdomain, "the name of a Secret")},
		{"helm-version", &c.HelmVersion, oneOf("v2", "v3")},
		{"default-namespace", &c.DefaultNamespace, conforms(validation.IsDNS1123Label, "a namespace")},
		{"interval", &c.Interval, nil},
		{"git-poll-interval", &c.GitPollInterval, nil},
		{"git-timeout", &c.GitTimeout, nil},
	}
}

// Over returns c with each unset option taken from base. It fails if one of c's own is not valid.
func (c Config) Over(base Config) (Config, error) {
	for _, o := range c.options() {
		if err := o.validate(); err != nil {
			return c, fmt.Errorf("--%s: %w", o.flag, err)
		}
	}
	fillUnset(c.options(), base.options())
	c.Inspecting, c.ShowValues = c.Inspecting || base.Inspecting, c.ShowValues || base.ShowValues
	c.ChartsDir, c.ChartCache = cmp.Or(c.ChartsDir, base.ChartsDir), cmp.Or(c.ChartCache, base.ChartCache)
	c.TagsFile, c.CheckRegistry = cmp.Or(c.TagsFile, base.TagsFile), c.CheckRegistry || base.CheckRegistry
	if len(c.ForClusters) == 0 {
		c.ForClusters = base.ForClusters
	}
	if c.Values == nil {
		c.Values = base.Values
	}
	if len(c.Accept) == 0 {
		c.Accept = base.Accept
	}
	if c.HandedOver == nil {
		c.HandedOver = base.HandedOver
	}
	if len(c.Moves) == 0 {
		c.Moves = base.Moves
	}
	if len(c.ImagePaths) == 0 {
		c.ImagePaths = base.ImagePaths
	}
	if len(c.Templates) == 0 {
		c.Templates = base.Templates
	}
	if len(c.Clusters) == 0 {
		c.Clusters = base.Clusters
	}
	return c, nil
}

// fillUnset gives each unset option the value of the fallback at the same index.
func fillUnset(options, fallbacks []option) {
	for i, o := range options {
		own, fallback := reflect.ValueOf(o.value).Elem(), reflect.ValueOf(fallbacks[i].value).Elem()
		if !fallback.IsZero() && (own.IsZero() || (own.Kind() == reflect.Slice && own.Len() == 0)) {
			own.Set(fallback)
		}
	}
}

func (o option) validate() error {
	var texts []string
	switch value := o.value.(type) {
	case *string:
		texts = []string{*value}
	case *[]string:
		texts = *value
	case *time.Duration:
		if *value < 0 {
			return fmt.Errorf("%s is negative", *value)
		}
	}
	for _, text := range texts {
		if text != "" && o.check != nil {
			if err := o.check(text); err != nil {
				return err
			}
		}
	}
	return nil
}

func fluxVersion(s string) error {
	_, err := fluxapi.ParseTarget(s)
	return err
}

func kubernetesVersion(s string) error {
	_, err := fluxapi.ParseKubernetes(s)
	return err
}

func oneOf(words ...string) func(string) error {
	return func(s string) error {
		if !slices.Contains(words, strings.ToLower(s)) {
			return fmt.Errorf("%q is not one of %s", s, strings.Join(words, ", "))
		}
		return nil
	}
}

func conforms(problems func(string) []string, what string) func(string) error {
	return func(s string) error {
		if len(problems(s)) > 0 {
			return fmt.Errorf("%q cannot be %s; use lower-case letters, digits and dashes", s, what)
		}
		return nil
	}
}

func insideRepository(s string) error {
	if clean := path.Clean(s); path.IsAbs(s) || clean == ".." || strings.HasPrefix(clean, "../") {
		return fmt.Errorf("%q is outside the repository; give a path that counts from its root", s)
	}
	return nil
}

func glob(s string) error {
	if !doublestar.ValidatePattern(s) {
		return fmt.Errorf("%q is not a valid pattern; check its brackets", s)
	}
	return nil
}
