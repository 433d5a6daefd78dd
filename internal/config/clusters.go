package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/suggest"
)

// Cluster is one entry of `clusters:`. It is a cluster, or a pattern for many if its paths hold variables such as {env}.
// An entry with no paths adds settings to the clusters that its name matches. An empty field is unset.
type Cluster struct {
	Name  string
	Paths []string
	// Line is where the file has the entry. It is 0 for the cluster of --sync-path.
	Line int

	// KubeVersion and FluxVersion are the Kubernetes and the Flux v2 that it runs at its hand-over.
	KubeVersion, FluxVersion string

	// The rest are settings of its fluxd.
	GitURL, Branch, GitSecret, DefaultNamespace string
	Prune                                       *bool
	// FluxdArgs are all the other arguments of fluxd. It is nil if they are not known, and empty if there are none.
	FluxdArgs []string
}

func (c *Cluster) options() []option {
	return []option{
		{"name", &c.Name, nil},
		{"paths", &c.Paths, nil},
		{"kube-version", &c.KubeVersion, kubernetesVersion},
		{"flux-version", &c.FluxVersion, fluxVersion},
		{"git-url", &c.GitURL, nil},
		{"branch", &c.Branch, nil},
		{"git-secret", &c.GitSecret, orVariable(conforms(validation.IsDNS1123Subdomain, "the name of a Secret"))},
		{"default-namespace", &c.DefaultNamespace, orVariable(conforms(validation.IsDNS1123Label, "a namespace"))},
		{"prune", &c.Prune, nil},
		{"fluxd-args", &c.FluxdArgs, fluxdArgument},
	}
}

// Variable matches a part of a pattern that stands for the name of a folder, or for some of it.
var Variable = regexp.MustCompile(`\{[A-Za-z]\w*\}`)

func orVariable(check func(string) error) func(string) error {
	return func(s string) error { return check(Variable.ReplaceAllString(s, "x")) }
}

// FluxdKeys holds the flags of fluxd that a key of a cluster sets.
var FluxdKeys = map[string]string{
	"git-path": "paths", "git-url": "gitURL", "git-branch": "branch", "k8s-secret-name": "gitSecret",
	"k8s-default-namespace": "defaultNamespace", "sync-garbage-collection": "prune",
}

func fluxdArgument(argument string) error {
	flag, value, _ := strings.Cut(strings.TrimPrefix(argument, "--"), "=")
	switch {
	case !strings.HasPrefix(argument, "--") || strings.Contains(flag, " "):
		return errors.New("write each as --flag or --flag=value")
	case FluxdKeys[flag] != "":
		return fmt.Errorf("--%s has a key of its own; use %s", flag, FluxdKeys[flag])
	case strings.HasSuffix(flag, "-interval"), strings.HasSuffix(flag, "-timeout"):
		_, err := duration(value)
		return err
	}
	return nil
}

// With returns c with each setting that another entry has.
func (c Cluster) With(other Cluster) Cluster {
	other.Name, other.Paths = c.Name, c.Paths
	fillUnset(other.options(), c.options())
	other.Line = c.Line
	return other
}

// Fill returns the cluster that a pattern gives for some values of its variables.
func (c Cluster) Fill(values *strings.Replacer) Cluster {
	for _, o := range c.options() {
		switch value := o.value.(type) {
		case *string:
			*value = values.Replace(*value)
		case *[]string:
			*value = slices.Clone(*value)
			for i, text := range *value {
				(*value)[i] = values.Replace(text)
			}
		}
	}
	return c
}

// DescribesFluxd reports whether the entry has a setting of fluxd other than its paths.
func (c Cluster) DescribesFluxd() bool {
	return c.GitURL+c.Branch+c.GitSecret+c.DefaultNamespace != "" || c.Prune != nil || c.FluxdArgs != nil
}

// DeclaresClusters reports whether the file lists the clusters. Those are then all that there are, whereas --sync-path
// says nothing of other clusters.
func (c Config) DeclaresClusters() bool { return len(c.Clusters) > 0 && c.Clusters[0].Line > 0 }

// SetSyncPaths declares one cluster with these paths, if there are any.
func (c *Config) SetSyncPaths(paths []string) {
	if len(paths) > 0 {
		c.Clusters = []Cluster{{Name: "default", Paths: paths}}
	}
}

var errClusters = errors.New("clusters: give a list such as `- {name: prod, paths: [base, clusters/prod]}`")

// readClusters takes a list of entries, or a mapping from each name to its entry. Paths alone can stand for an entry.
func (c *Config) readClusters(n *manifest.Node) error {
	entries := manifest.Fields(n)
	items := manifest.Items(n)
	if manifest.IsScalar(n) {
		items = []*manifest.Node{n}
	}
	for _, item := range items {
		entry := manifest.Pair(manifest.Str(item, "name"), item)
		entry.Key.Line = item.Line
		entries = append(entries, entry)
	}
	for _, entry := range entries {
		cluster, err := readCluster(entry)
		if err != nil {
			return err
		}
		isNamesake := func(other Cluster) bool { return other.Name == cluster.Name && len(other.Paths) > 0 }
		if len(cluster.Paths) > 0 && !cluster.HasVariables() && slices.ContainsFunc(c.Clusters, isNamesake) {
			return lineError{cluster.Line, fmt.Errorf("clusters: two are named %q; rename one", cluster.Name)}
		}
		c.Clusters = append(c.Clusters, cluster)
	}
	return nil
}

// HasVariables reports whether the entry's paths look like a pattern.
func (c Cluster) HasVariables() bool { return slices.ContainsFunc(c.Paths, Variable.MatchString) }

func readCluster(entry manifest.Field) (Cluster, error) {
	c, n := Cluster{Line: entry.Key.Line}, manifest.Resolve(entry.Value)
	var err error
	if manifest.IsMap(n) {
		err = readEntry(n, "clusters", "a cluster", c.options())
	} else if c.Paths, err = texts(n); err != nil {
		err = lineError{c.Line, errClusters}
	}
	if err != nil {
		return c, err
	}
	if entry.Key.Value != "" {
		c.Name = entry.Key.Value
	}
	onlySettings := manifest.Get(n, "paths") == nil && (c.DescribesFluxd() || c.KubeVersion+c.FluxVersion != "")
	if (c.Name == "" && !c.HasVariables()) || (len(c.Paths) == 0 && !onlySettings) {
		return c, lineError{c.Line, errClusters}
	}
	return c, nil
}

// readEntry reads a mapping in the list under a key of the file.
func readEntry(n *manifest.Node, list, what string, options []option) error {
	var known []string
	for _, o := range options {
		known = append(known, camel(o.flag))
	}
	seen := map[int]bool{}
	for _, f := range manifest.Fields(n) {
		key := f.Key.Value
		i := slices.IndexFunc(options, func(o option) bool { return fold(o.flag) == fold(key) })
		var err error
		switch {
		case i < 0:
			err = fmt.Errorf("%q is not a key of %s%s; use %s", key, what, suggest.Hint(key, known), strings.Join(known, ", "))
		case seen[i]:
			err = fmt.Errorf("%s is set twice; keep one", key)
		default:
			seen[i] = true
			err = options[i].set(key, manifest.Resolve(f.Value))
		}
		if err != nil {
			return lineError{f.Key.Line, fmt.Errorf("%s: %w", list, err)}
		}
	}
	return nil
}
