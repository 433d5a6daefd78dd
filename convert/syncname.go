package convert

import (
	"cmp"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var sharedCluster = rules.Declare(rules.Rule{
	ID: "sync-several-fluxds", Severity: report.Note,
	Title:  "Several fluxds may run in one cluster",
	Why:    "Their sync objects and Secrets get different names, so that applying one file does not repoint another's.",
	Remedy: "Apply the file of each fluxd that the cluster runs.",
})

// syncSource names the GitRepository from which Flux v2 syncs a cluster, whether or not this run writes it. The name
// is the same in every cluster, so that a shared file can refer to it. It is not flux-system, which `flux bootstrap`
// would overwrite. A fluxd that runs beside others gets a name of its own.
func (p *planner) syncSource(c *inventory.Cluster) manifest.ID {
	return manifest.ID{
		APIVersion: p.target.APIVersion(fluxapi.GitRepository), Kind: fluxapi.GitRepository, Namespace: p.sourceNamespace, Name: "flux-sync" + p.syncSuffix(c),
	}
}

func confinement(c *inventory.Cluster) []string {
	return slices.Concat(c.Fluxd.List("k8s-allow-namespace"), c.Fluxd.List("k8s-namespace-whitelist"))
}

// syncSuffix tells a fluxd's objects from those of the others in its cluster. It is "" for the main one: the first that
// is not confined to a team's namespaces, with those in a namespace of Flux's ahead.
func (p *planner) syncSuffix(c *inventory.Cluster) string {
	others, confined := p.neighbours(c), confinement(c)
	rank := func(c *inventory.Cluster) string {
		if o := c.Fluxd.Object; strings.HasPrefix(o.Namespace(), "flux") {
			return "0" + o.Namespace() + " " + o.ID.Name
		}
		return "1" + c.Fluxd.Object.Key()
	}
	if len(confined) == 0 && !slices.ContainsFunc(others, func(other *inventory.Cluster) bool { return len(confinement(other)) == 0 && rank(other) < rank(c) }) {
		return ""
	}
	o := c.Fluxd.Object
	suffix := cmp.Or(o.ID.Namespace, append(confined, o.Namespace())[0])
	if slices.ContainsFunc(others, func(other *inventory.Cluster) bool { return other.Fluxd.Object.Namespace() == o.Namespace() }) {
		suffix += "-" + o.ID.Name
	}
	return "-" + strings.ToLower(suffix)
}

// neighbours returns the clusters whose fluxds may run beside this one's. Two of one name cannot.
func (p *planner) neighbours(c *inventory.Cluster) []*inventory.Cluster {
	holds := func(c, other *inventory.Cluster) bool {
		file, _ := other.Fluxd.Object.Position()
		return file != "" && tree.WithinAny(file, c.Paths)
	}
	return slices.DeleteFunc(slices.Clone(p.repo.Clusters), func(other *inventory.Cluster) bool {
		if c.Fluxd == nil || other.Fluxd == nil || c.Fluxd.Object.Key() == other.Fluxd.Object.Key() {
			return true
		}
		together := p.repo.Live.Is(c) && p.repo.Live.Is(other)
		return !together && !c.Fluxd.Object.SharesCluster(other.Fluxd.Object) && !holds(c, other) && !holds(other, c)
	})
}

// syncSecretName keeps apart the Secrets that fluxds had in their own namespaces, and Flux v2 has in one.
func (p *planner) syncSecretName(c *inventory.Cluster, name string) string {
	usual := slices.Contains([]string{defaultSSHSecret, loginName, signersSecret, sopsSecret}, name)
	if name == "" || (!usual && len(p.neighbours(c)) == 0) {
		return name
	}
	return name + p.syncSuffix(c)
}

// checkNeighbours says which fluxds share a cluster, and where this checkout cannot be the repository of them all.
func (s *sequel) checkNeighbours(c *inventory.Cluster, file string) {
	for _, other := range s.neighbours(c) {
		s.add(sharedCluster.At(file, 1, "fluxd %s becomes %s, and fluxd %s becomes %s",
			c.Fluxd.Object.Key(), s.syncSource(c).Name, other.Fluxd.Object.Key(), s.syncSource(other).Name))
		own, theirs := c.Fluxd.Flag("git-url"), other.Fluxd.Flag("git-url")
		if own != "" && theirs != "" && inventory.RepositoryKey(own) != inventory.RepositoryKey(theirs) {
			s.add(syncAssumed.At(file, 1, "this checkout is taken for %s, though fluxd %s syncs another repository, %s",
				rules.RedactURL(own), other.Fluxd.Object.Key(), rules.RedactURL(theirs))).Remedy =
				"Pass this checkout's --git-url, and write the other fluxd's objects from a checkout of its own repository."
		}
	}
}
