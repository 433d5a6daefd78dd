package rescue

import (
	"cmp"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var entryAssumed = rules.Declare(rules.Rule{
	ID: "rescue-entry-assumed", Severity: report.Note,
	Title: "An entry of movedCharts was written without the release's legacy object",
	Why: "A record does not say where its chart came from. The entry selects releases that name the chart and its exact " +
		"version in a Helm repository.",
	Remedy: "For a chart in Git or a version range, add the legacy releases to the dump. Or write `from` as the release has it.",
})

var otherVersion = rules.Declare(rules.Rule{
	ID: "rescue-other-version", Severity: report.Warning,
	Title: "A release runs another version of its chart than it asks for",
	Why: "An upgrade has failed or was rolled back, so the archive is not the chart that the release names. The entry is " +
		"for the version that runs. Otherwise it would give the archive to every cluster that does run the other one.",
	Remedy: "Write the version that runs into the release, with the values that suit it. Only then does the entry select it.",
})

// user is a legacy release, or a Helm release that stands in for one that was not read.
type user struct {
	// key is the legacy release's namespace and name.
	key  string
	from config.Location
	// archive is nil unless the release is to be pointed at it.
	archive *archive
}

// addEntries writes the entries of movedCharts that point the releases at their archives.
func (r *Result) addEntries(archives []*archive, facts *cluster.Facts, opts Options) {
	users := r.usersOf(archives, facts)
	root := rootOf(opts.Dir)
	var moves []config.Move
	for _, u := range users {
		if u.archive == nil {
			continue
		}
		if asked := u.from.Version; asked != "" && asked != u.archive.Version && !chartutil.IsCompatibleRange(asked, u.archive.Version) {
			f := otherVersion.At("", 0, "it asks for %s %s, and runs %s", u.from.Name, asked, u.archive.Version)
			f.Release, u.from.Version = u.key, u.archive.Version
			r.Findings = append(r.Findings, f)
		}
		move := moveTo(u, root)
		// Only an exact version names one chart, here and in the other clusters that the repository serves.
		isAmbiguous := u.from.IsInGit() || packing.IsRange(u.from.Version) || u.archive.isPartial() ||
			slices.ContainsFunc(users, func(other user) bool { return selects(u.from, other.from) && other.archive != u.archive })
		i := slices.IndexFunc(moves, func(other config.Move) bool { return other.From == move.From && other.To == move.To })
		if i < 0 {
			i, moves = len(moves), append(moves, move)
		}
		if isAmbiguous && !slices.Contains(moves[i].Releases, u.key) {
			moves[i].Releases = append(moves[i].Releases, u.key)
		}
	}
	for _, move := range moves {
		r.MovedCharts += "  - " + strings.Join(move.Lines(), "\n    ") + "\n"
	}
	if len(moves) > 0 {
		r.MovedCharts = config.MovedChartsKey + ":\n" + r.MovedCharts
	}
	r.NextSteps = nextSteps(r, opts, root != "")
}

// isPartial reports whether an archive lacks a subchart or a default that its own releases do without. Another may not.
func (a *archive) isPartial() bool {
	lostDefaults := func(r *release) bool {
		return slices.ContainsFunc(r.findings, func(f report.Finding) bool { return f.Rule == defaultsLost.ID })
	}
	return len(a.LeftOut) > 0 || slices.ContainsFunc(a.releases, lostDefaults)
}

// selects reports whether an entry that is written for one location would also move another.
func selects(from, other config.Location) bool {
	return from.Name == other.Name && from.Version == other.Version &&
		(from.Repository == "" || other.Repository == "" || from.Repository == other.Repository)
}

// usersOf lists every legacy release, and each rescued release that has none.
func (r *Result) usersOf(archives []*archive, facts *cluster.Facts) (users []user) {
	byRelease := map[string][]int{}
	for i, legacy := range facts.Legacy {
		users = append(users, user{key: legacy.GetNamespace() + "/" + legacy.GetName(), from: locationOf(legacy)})
		use := cluster.UseOf(legacy, facts.Operators)
		key := use.Namespace + "/" + use.Names[len(use.Names)-1]
		byRelease[key] = append(byRelease[key], i)
	}
	archiveOf := map[string]*archive{}
	for _, a := range archives {
		for _, release := range a.releases {
			if !rules.Blocks(release.findings) {
				archiveOf[release.key()] = a
			}
		}
	}
	var assumed []string
	for _, release := range slices.Concat(facts.V2, facts.V3) {
		key := release.Namespace + "/" + release.Name
		a := archiveOf[key]
		for _, i := range byRelease[key] {
			users[i].archive = a
		}
		isOlderCopy := a != nil && (a.Name != release.Chart || a.Version != release.ChartVersion)
		if len(byRelease[key]) > 0 || release.Deployed == 0 || isOlderCopy {
			continue
		}
		// The operator puts the namespace before a release's name, unless it is given one.
		name := strings.TrimPrefix(release.Name, release.Namespace+"-")
		users = append(users, user{release.Namespace + "/" + name, config.Location{Name: release.Chart, Version: release.ChartVersion}, a})
		if a != nil && !slices.Contains(assumed, key) {
			assumed = append(assumed, key)
		}
	}
	if len(assumed) > 0 {
		r.Findings = append(r.Findings, entryAssumed.At("", 0, "none was read for %s", rules.Abridge(assumed, mostListed)))
	}
	slices.SortStableFunc(users, func(a, b user) int {
		return cmp.Or(cmp.Compare(a.from.Name+a.from.Path, b.from.Name+b.from.Path), cmp.Compare(a.key, b.key))
	})
	return users
}

// locationOf returns where a legacy release has its chart, without any credentials.
func locationOf(legacy *unstructured.Unstructured) config.Location {
	text := func(field ...string) string {
		value, _, _ := unstructured.NestedString(legacy.Object, append([]string{"spec"}, field...)...)
		return value
	}
	switch {
	case text("chartGitPath") != "":
		return config.Location{Path: path.Join("charts", text("chartGitPath"))}
	case text("chart", "git") != "" && text("chart", "path") != "":
		return config.Location{Git: withoutLogin(text("chart", "git")), Ref: text("chart", "ref"), Path: text("chart", "path")}
	}
	repository := strings.TrimRight(withoutLogin(text("chart", "repository")), "/")
	return config.Location{Repository: repository, Name: text("chart", "name"), Version: text("chart", "version")}
}

func withoutLogin(address string) string {
	u, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(u.Scheme, "http") {
		return rules.RedactURL(address)
	}
	u.User, u.RawQuery = nil, ""
	return u.String()
}

// moveTo prefers the registry to the file.
func moveTo(u user, root string) config.Move {
	move, a := config.Move{From: u.from}, u.archive
	if a.Pushed == nil {
		move.To.Path = path.Join(DefaultDir, filepath.Base(a.File))
		file, _ := filepath.Abs(a.File) // If it fails, so does the next call.
		if relative, err := filepath.Rel(root, file); root != "" && err == nil {
			move.To.Path = filepath.ToSlash(relative)
		}
		return move
	}
	move.To.Repository, move.Insecure = a.Pushed.Repository, a.insecure
	if a.Pushed.Name != u.from.Name {
		move.To.Name = a.Pushed.Name
	}
	if a.Pushed.Version != u.from.Version {
		move.To.Version = a.Pushed.Version
	}
	return move
}

// rootOf returns the root of the repository that a folder is in, or "".
func rootOf(dir string) string {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return ""
	}
	return tree.FindUp(absolute, config.FileName, ".git")
}

func nextSteps(r *Result, opts Options, inRepository bool) (steps []string) {
	if r.MovedCharts == "" {
		return nil
	}
	if !opts.Write {
		steps = append(steps, "Run the command again with --write.")
	}
	switch {
	case opts.Registry != nil:
		steps = append(steps, "If the registry is private, add `secretRef: NAME` to each entry's `to`.")
	case inRepository:
		steps = append(steps, "Commit the archives to the branch that fluxd syncs, and push. Flux v1 ignores them.")
	default:
		steps = append(steps, "Copy the archives into the folder "+DefaultDir+" of your repository. Commit them to the branch "+
			"that fluxd syncs, and push.")
	}
	return append(steps, "Add to "+config.FileName+" the entries of the charts that are gone, and run `migrate convert`.")
}
