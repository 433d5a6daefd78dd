package fleet

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
)

// entryOf returns a cluster's entry for .migrate.yaml. Unless whole is set, it leaves to fluxd's manifest in the
// repository all but the branch and the pruning.
func entryOf(c *inventory.Cluster, whole bool) config.Cluster {
	entry, d := config.Cluster{Name: c.Name, Paths: c.Paths}, c.Fluxd
	if d == nil {
		return entry
	}
	entry.Branch = d.Flag("git-branch")
	if !d.Incomplete && !d.Flags.Has("git-branch") {
		entry.Branch = "master"
	}
	if d.KnowsPruning() {
		entry.Prune = new(d.Prunes())
	}
	if !whole {
		return entry
	}
	entry.GitURL, entry.DefaultNamespace = withoutLogin(d.Flag("git-url"), d.HasLogin()), c.DefaultNamespace
	entry.GitSecret = cmp.Or(d.SSHSecret, d.Flag("k8s-secret-name"))
	if !d.Incomplete {
		entry.FluxdArgs = otherArguments(d)
	}
	return entry
}

var httpLogin = regexp.MustCompile(`^(https?://)([^/]*@)?([^?]*)(\?.*)?$`)

// withoutLogin returns a Git URL with a variable in the place of its credentials, which still says that it needs some.
func withoutLogin(address string, hasLogin bool) string {
	if m := httpLogin.FindStringSubmatch(address); m != nil && (hasLogin || m[2]+m[4] != "") {
		return m[1] + "$(LOGIN)@" + m[3]
	}
	return sshPassword.ReplaceAllString(address, "$1@")
}

var sshPassword = regexp.MustCompile(`^(\w+://[^/:@]*):[^/]*@`)

// otherArguments returns fluxd's arguments that have no key, without a secret or what a variable decides.
func otherArguments(d *inventory.Daemon) []string {
	args := []string{}
	for _, flag := range slices.Sorted(maps.Keys(d.Flags)) {
		if config.FluxdKeys[flag] != "" || (d.Flag(flag) == "" && d.Flags.Last(flag) != "") {
			continue
		}
		for _, value := range d.Flags[flag] {
			if value == "true" || flag == "token" {
				args = append(args, "--"+flag)
			} else {
				args = append(args, "--"+flag+"="+rules.RedactURL(value))
			}
		}
	}
	return args
}

// runningEntries returns those of the running cluster: one for each fluxd that syncs the repository.
func runningEntries(repo *inventory.Repository, running Running) (entries []config.Cluster) {
	clusters := subset.Where(repo.Clusters, func(c *inventory.Cluster) bool { return c.IsKnown() && repo.Live.Is(c) })
	for _, c := range clusters {
		entry := entryOf(c, true)
		entry.KubeVersion, entry.FluxVersion = running.KubeVersion, running.FluxVersion
		switch {
		case running.Name != "" && len(clusters) == 1:
			entry.Name = running.Name
		case running.Name != "":
			entry.Name = running.Name + "-" + strings.TrimPrefix(c.Name, "live-")
		case c.Name == "live":
			entry.Name = cmp.Or(strings.Trim(path.Base(c.Paths[len(c.Paths)-1]), "."), onlyCluster)
		}
		entries = append(entries, entry)
	}
	return entries
}

func entryNode(c config.Cluster) *manifest.Node {
	n := manifest.Map(manifest.StringPair("name", c.Name), manifest.Pair("paths", listNode(c.Paths)))
	for _, f := range [][2]string{
		{"gitURL", c.GitURL}, {"branch", c.Branch}, {"gitSecret", c.GitSecret}, {"defaultNamespace", c.DefaultNamespace},
		{"kubeVersion", c.KubeVersion}, {"fluxVersion", c.FluxVersion},
	} {
		if f[1] != "" {
			manifest.Set(n, f[0], manifest.String(f[1]))
		}
	}
	if c.Prune != nil {
		manifest.Set(n, "prune", manifest.Bool(*c.Prune))
	}
	if c.FluxdArgs != nil {
		manifest.Set(n, "fluxdArgs", listNode(c.FluxdArgs))
	}
	return n
}

func listNode(texts []string) *manifest.Node {
	list := manifest.Seq()
	for _, text := range texts {
		list.Content = append(list.Content, manifest.String(text))
	}
	return list
}
