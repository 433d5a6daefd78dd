package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/daemon"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
)

// declaredClusters returns one entry for each cluster of the configuration, with its patterns expanded and its paths
// resolved. A cluster that is written out takes the place of one that a pattern gives the same name.
func (r *Repository) declaredClusters() ([]config.Cluster, error) {
	var all, settings []config.Cluster
	writtenOut := map[string]bool{}
	for _, entry := range r.Config.Clusters {
		writtenOut[entry.Name] = writtenOut[entry.Name] || (len(entry.Paths) > 0 && !r.isPattern(entry))
	}
	for _, entry := range r.Config.Clusters {
		switch {
		case len(entry.Paths) == 0:
			settings = append(settings, entry)
		case r.isPattern(entry):
			matches, err := r.expand(entry)
			if err != nil {
				return nil, entryError(entry, "%w", err)
			}
			all = append(all, subset.Where(matches, func(c config.Cluster) bool { return !writtenOut[c.Name] })...)
		default:
			all = append(all, entry)
		}
	}
	for i, c := range all {
		if slices.ContainsFunc(all[:i], func(other config.Cluster) bool { return other.Name == c.Name }) {
			return nil, entryError(c, "two clusters are named %q; use each variable of the paths in the name", c.Name)
		}
		all[i].Paths = nil
		for _, name := range c.Paths {
			resolved := r.syncPath(name)
			if resolved == "" {
				return nil, fmt.Errorf("cluster %q syncs %s, which is not in the repository; "+
					"paths in %s and --sync-path count from its root", c.Name, name, config.FileName)
			}
			all[i].Paths = append(all[i].Paths, resolved)
		}
	}
	return all, addSettings(all, settings)
}

func entryError(entry config.Cluster, format string, args ...any) error {
	return fmt.Errorf("%s:%d: clusters: %w", config.FileName, entry.Line, fmt.Errorf(format, args...))
}

func addSettings(clusters, settings []config.Cluster) error {
	for _, entry := range settings {
		matched := false
		for i, c := range clusters {
			if (&Cluster{Name: c.Name}).Matches(entry.Name) {
				clusters[i], matched = c.With(entry), true
			}
		}
		if !matched {
			return entryError(entry, "%q has no paths, and matches no other cluster; give its paths", entry.Name)
		}
	}
	return nil
}

// isPattern reports whether an entry has variables. A folder may also have braces in its name.
func (r *Repository) isPattern(entry config.Cluster) bool {
	return slices.ContainsFunc(entry.Paths, func(name string) bool { return config.Variable.MatchString(name) && r.syncPath(name) == "" })
}

func variablesIn(texts ...string) (variables []string) {
	for _, variable := range config.Variable.FindAllString(strings.Join(texts, " "), -1) {
		if !slices.Contains(variables, variable) {
			variables = append(variables, variable)
		}
	}
	return variables
}

// expand returns a cluster for each folder that matches a path with all of a pattern's variables. A cluster goes without
// any other path with variables that the tree lacks.
func (r *Repository) expand(pattern config.Cluster) ([]config.Cluster, error) {
	variables := variablesIn(pattern.Paths...)
	deciding := subset.Where(pattern.Paths, func(name string) bool { return len(variablesIn(name)) == len(variables) })
	if len(deciding) == 0 {
		return nil, fmt.Errorf("no path has all of %s; one must, to tell which clusters there are", strings.Join(variables, ", "))
	}
	pattern.Name = cmp.Or(pattern.Name, strings.Join(variables, "-"))
	found := map[string][]string{}
	for _, name := range deciding {
		for _, pairs := range r.matchFolders(name, variables) {
			found[strings.Join(pairs, "/")] = pairs
		}
	}
	var clusters []config.Cluster
	used := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(found)) {
		c := pattern.Fill(strings.NewReplacer(found[key]...))
		if unknown := variablesIn(c.Name, c.Branch, c.GitSecret, c.DefaultNamespace); len(unknown) > 0 {
			return nil, fmt.Errorf("%s is in none of the paths; use %s", unknown[0], strings.Join(variables, ", "))
		}
		filled := c.Paths
		c.Paths = nil
		for i, name := range filled {
			if name == pattern.Paths[i] || r.syncPath(name) != "" {
				c.Paths, used[pattern.Paths[i]] = append(c.Paths, name), true
			}
		}
		clusters = append(clusters, c)
	}
	for _, name := range slices.Concat(deciding, pattern.Paths) {
		if !used[name] {
			return nil, fmt.Errorf("no folder matches %s; paths count from the repository's root", name)
		}
	}
	return clusters, nil
}

// matchFolders returns, for each folder that matches a path, each of the variables followed by its value.
func (r *Repository) matchFolders(name string, variables []string) (matches [][]string) {
	name = r.fromRoot(name)
	literals := config.Variable.Split(name, -1)
	for i, literal := range literals {
		literals[i] = regexp.QuoteMeta(literal)
	}
	// As in a shell, a variable does not match a hidden folder.
	expression := regexp.MustCompile("^" + strings.Join(literals, `([^/.][^/]*)`) + "$")
	inOrder := config.Variable.FindAllString(name, -1)
	for _, dir := range r.Tree.Dirs() {
		values := expression.FindStringSubmatch(dir)
		if values == nil || r.Excludes(dir) {
			continue
		}
		var pairs []string
		for _, variable := range variables {
			pairs = append(pairs, variable, values[1+slices.Index(inOrder, variable)])
		}
		if strings.NewReplacer(pairs...).Replace(name) == dir { // A variable that stands twice has one value.
			matches = append(matches, pairs)
		}
	}
	return matches
}

// fromRoot turns a path that counts from the Git root or the tree's into one that counts from the tree's.
func (r *Repository) fromRoot(name string) string {
	name = path.Clean(strings.TrimLeft(strings.TrimSpace(name), "/"))
	switch prefix := r.Tree.GitPrefix(); {
	case prefix != "." && tree.Within(name, prefix):
		return tree.Rel(prefix, name)
	case prefix != "." && tree.Within(prefix, name):
		return "."
	}
	return name
}

// describedFluxd lays an entry's settings over the fluxd that the tree holds for it, which may be nil.
func (r *Repository) describedFluxd(entry config.Cluster, found *Daemon) *Daemon {
	if !entry.DescribesFluxd() {
		return found
	}
	d := Daemon{Object: entryObject(entry), Settings: daemon.Settings{Incomplete: true}, Described: true}
	if found != nil {
		d = *found
	}
	d.Incomplete = d.Incomplete && entry.FluxdArgs == nil
	args := slices.Clone(entry.FluxdArgs)
	for flag, value := range map[string]string{
		"git-url": entry.GitURL, "git-branch": entry.Branch, "k8s-secret-name": entry.GitSecret,
		"k8s-default-namespace": entry.DefaultNamespace,
	} {
		if value != "" {
			args = append(args, "--"+flag+"="+value)
		}
	}
	if entry.Prune != nil {
		args = append(args, "--sync-garbage-collection="+strconv.FormatBool(*entry.Prune))
	}
	d.Settings = d.With(args)
	return &d
}

// entryObject stands in for the manifest of a fluxd that only the configuration describes, so that findings point there.
func entryObject(entry config.Cluster) *Object {
	n := manifest.Map()
	n.Line = entry.Line
	return &Object{
		ID: manifest.ID{Name: "flux"}, Origin: manifest.Object{File: manifest.Parse(config.FileName, nil), Node: n},
		Clusters: []*Cluster{{Assumed: true}},
	}
}

// oldestFlux returns the oldest Flux that a cluster is declared to run, or "".
func (r *Repository) oldestFlux() string {
	for _, target := range fluxapi.Targets() {
		if slices.ContainsFunc(r.Clusters, func(c *Cluster) bool { return c.FluxVersion == target.Name }) {
			return target.Name
		}
	}
	return ""
}

// KubeVersionOf returns the Kubernetes that a cluster is known to run, or "".
func (r *Repository) KubeVersionOf(c *Cluster) string {
	return cmp.Or(c.KubeVersion, r.Config.KubeVersion)
}
