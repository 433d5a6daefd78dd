package fluxsync

import (
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/subset"
	"fluxmigrate/report"
)

// Preview returns, for a readiness report without --sync, the files that fluxd applies and Flux v2 will leave out or refuse.
// It reads each folder that a known cluster takes as plain manifests once, however many clusters share it.
func Preview(repo *inventory.Repository) []report.Finding {
	if repo.Config.Sync || repo.Stream {
		return nil
	}
	s, seen := &pathReader{repo: repo, previews: true}, map[string]bool{}
	for _, c := range repo.KnownClusters() {
		for _, dir := range c.Scanned {
			switch {
			case seen[dir] || c.OnlySynced || !repo.IsFor(c) || !repo.Tree.IsDir(dir):
				continue
			case repo.Graph.At(dir) != nil:
				s.checkUnlisted(dir)
			default:
				s.scan(dir, c.Overlays)
			}
			seen[dir] = true
		}
	}
	return subset.Where(s.findings, func(f report.Finding) bool { return repo.Selects(f.File) && !repo.Excludes(f.File) })
}
