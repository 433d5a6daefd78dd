package fluxsync

import (
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var sharedCluster = rules.Declare(rules.Rule{
	ID: "sync-several-fluxds", Severity: report.Note, Scope: report.ScopeCluster,
	Title:  "Several fluxds may run in one cluster",
	Why:    "Their sync objects and Secrets get different names, so that applying one file does not repoint another's.",
	Remedy: "Apply the file of each fluxd that the cluster runs.",
})

// secretName keeps apart the Secrets that fluxds had in their own namespaces, and Flux v2 has in one.
func secretName(repo *inventory.Repository, c *inventory.Cluster, name string) string {
	usual := slices.Contains([]string{releases.DefaultSSHSecret, loginName, signersSecret, sopsSecret}, name)
	if name == "" || (!usual && len(repo.Neighbours(c)) == 0) {
		return name
	}
	return name + repo.SyncSuffix(c)
}

// checkNeighbours says which fluxds share a cluster, and where this checkout cannot be the repository of them all.
func (s *clusterSync) checkNeighbours() {
	for _, other := range s.repo.Neighbours(s.Cluster) {
		s.add(sharedCluster.At(s.file, 1, "fluxd %s becomes %s, and fluxd %s becomes %s",
			s.Fluxd.Object.Key(), s.repo.SyncName(s.Cluster), other.Fluxd.Object.Key(), s.repo.SyncName(other)))
		own, theirs := s.Fluxd.Flag("git-url"), other.Fluxd.Flag("git-url")
		if own != "" && theirs != "" && inventory.RepositoryKey(own) != inventory.RepositoryKey(theirs) {
			s.add(syncAssumed.At(s.file, 1, "this checkout is taken for %s, though fluxd %s syncs another repository, %s",
				rules.RedactURL(own), other.Fluxd.Object.Key(), rules.RedactURL(theirs))).Remedy =
				"Pass this checkout's --git-url, and write the other fluxd's objects from a checkout of its own repository."
		}
	}
}
