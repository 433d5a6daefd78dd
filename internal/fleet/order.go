package fleet

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/waves"
	"fluxmigrate/report"
)

// risk is how much depends on a cluster, as far as its name tells.
type risk int

const (
	sandbox risk = iota
	development
	staging
	unknownRisk
	production
)

// riskWords are tried in order, so that "pre-prod" is not taken for production, nor "prod-test" for a test.
var riskWords = []struct {
	risk
	words *regexp.Regexp
}{
	{staging, words(`(pre|non)[-_]?pro?d`)},
	{production, words(`prod|prd|production|live`)},
	{staging, words(`stage|staging|stg|uat|aat|acc|acceptance|demo|perf|perftest|canary`)},
	{development, words(`dev|develop|development|test|testing|tst|qa|ci|int|integration|preview`)},
	{sandbox, words(`sandbox|sbox|sbx|lab|playground|scratch`)},
}

func words(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)(^|[^a-z])(` + pattern + `)($|[^a-z])`)
}

func riskOf(c *inventory.Cluster) risk {
	for _, row := range riskWords {
		if row.words.MatchString(c.Name) {
			return row.risk
		}
	}
	return unknownRisk
}

// group is clusters that move together, with the work that they have left.
type group struct {
	waves.Group
	risk              risk
	releases, blocked int
}

// planWaves starts with one pilot, unless one has moved: the smallest group of the least risk. Each level of risk is then
// a wave, and the first group in production goes alone too.
func planWaves(repo *inventory.Repository, clusters []*inventory.Cluster, r *report.Report) (all []report.Wave, done []string) {
	// A cluster with no release still has a fluxd to replace.
	created := map[string]bool{}
	for _, change := range r.Changes {
		created[change.File] = change.Action == "create"
	}
	lacksSync := func(c *inventory.Cluster) bool { return c.IsKnown() && created[repo.SyncFile(c)] }
	rows := map[string][]int{}
	for i, row := range r.Releases {
		for _, name := range row.Clusters {
			rows[name] = append(rows[name], i)
		}
	}
	var groups []group
	for _, together := range waves.Groups(repo) {
		if !slices.ContainsFunc(together.Clusters, func(c *inventory.Cluster) bool { return slices.Contains(clusters, c) }) {
			continue
		}
		g := measure(together, r, rows)
		if g.releases > 0 || slices.ContainsFunc(g.Clusters, lacksSync) {
			groups = append(groups, g)
		} else {
			done = append(done, inventory.Names(g.Clusters)...)
		}
	}
	slices.SortStableFunc(groups, func(a, b group) int {
		return cmp.Or(
			cmp.Compare(a.risk, b.risk),
			min(a.blocked, 1)-min(b.blocked, 1),   // One that is ready goes ahead.
			min(b.releases, 1)-min(a.releases, 1), // One with no release would be no trial.
			len(a.Clusters)-len(b.Clusters),
			a.releases-b.releases,
		)
	})
	goesAlone := func(i int) bool {
		if i == 0 {
			return !waves.Begun(repo.Tree) || groups[0].risk == production
		}
		return groups[i].risk == production && groups[i-1].risk != production
	}
	for i, g := range groups {
		if i == 0 || goesAlone(i) || goesAlone(i-1) || g.risk != groups[i-1].risk {
			all = append(all, report.Wave{})
		}
		wave, names := &all[len(all)-1], inventory.Names(g.Clusters)
		wave.Clusters, wave.Releases, wave.Blocked = append(wave.Clusters, names...), wave.Releases+g.releases, wave.Blocked+g.blocked
		if len(names) > 1 {
			wave.Together = append(wave.Together, report.Together{Clusters: names, Folders: g.Shared})
		}
	}
	for i := range all {
		slices.Sort(all[i].Clusters)
		all[i].Command = "migrate convert --write" + conversionFlags(repo, r)
		if len(all) > 1 || len(repo.Config.ForClusters) > 0 {
			all[i].Command += forClusters(repo, all[i].Clusters)
		}
	}
	return all, done
}

// measure leaves out the releases that stay until the end, which are Flux v1's own. rows holds the indexes of each
// cluster's releases.
func measure(together waves.Group, r *report.Report, rows map[string][]int) group {
	g, own := group{Group: together}, map[int]bool{}
	for _, c := range together.Clusters {
		g.risk = max(g.risk, riskOf(c))
		for _, i := range rows[c.Name] {
			own[i] = true
		}
	}
	staysUntilLast := func(id string) bool {
		return slices.ContainsFunc(r.Rules, func(rule report.Rule) bool { return rule.ID == id && rule.Last })
	}
	for i := range own {
		row := r.Releases[i]
		if row.Status == report.Migrated || slices.ContainsFunc(row.BlockedBy, staysUntilLast) {
			continue
		}
		g.releases++
		if row.Status == report.Blocked {
			g.blocked++
		}
	}
	return g
}

// conversionFlags are those with which a conversion writes all that the checklist prepares for.
func conversionFlags(repo *inventory.Repository, r *report.Report) (flags string) {
	if len(repo.KnownClusters()) > 0 {
		flags += " --sync"
	}
	if slices.ContainsFunc(r.Findings, func(f report.Finding) bool { return f.Rule == "image-automated" }) {
		flags += " --images"
	}
	if slices.ContainsFunc(r.Findings, releases.ValuesCopyNeeded.Raised) {
		flags += " --drop-values-namespace"
	}
	return flags
}

// forClusters names some clusters, with a pattern for each folder of names that they fill.
func forClusters(repo *inventory.Repository, names []string) (flags string) {
	var patterns []string
	filled := map[string]bool{}
	for _, name := range names {
		i := strings.LastIndexAny(name, "/-")
		pattern := name[:i+1] + "*"
		if _, known := filled[pattern]; !known && i > 0 {
			matched := inventory.Names(subset.Where(repo.Clusters, func(c *inventory.Cluster) bool { return c.Matches(pattern) }))
			isOther := func(name string) bool { return !slices.Contains(names, name) }
			filled[pattern] = len(matched) > 1 && !slices.ContainsFunc(matched, isOther)
		}
		if !filled[pattern] {
			pattern = name
		}
		patterns = append(patterns, pattern)
	}
	for _, pattern := range subset.SortedSet(patterns) {
		flags += " --for-cluster " + edit.ShellQuote(pattern)
	}
	return flags
}
