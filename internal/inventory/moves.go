package inventory

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/charts/repourl"
	"fluxmigrate/internal/config"
)

// Destination is where an entry of movedCharts puts the chart of one release.
type Destination struct {
	// Location is whole, and its Path counts from the Git root. Only an Own one may lack Git or Ref: no setting gives
	// them, or the release's clusters disagree.
	config.Location
	// Move is the entry, and Index its place in the list.
	Move  config.Move
	Index int
	// Own is true if the chart is in the repository that is migrated. Fluxd then syncs it, and may be nil.
	Own   bool
	Fluxd *Daemon
}

// DestinationOf returns where the first entry that selects a legacy release puts its chart, or nil. The caller reads
// from the release where the operator found that chart.
func (r *Repository) DestinationOf(o *Object, was config.Location) *Destination {
	i := slices.IndexFunc(r.Config.Moves, func(m config.Move) bool {
		return selectsChart(m.From, was) && (len(m.Releases) == 0 || slices.ContainsFunc(m.Releases, o.Matches))
	})
	if i < 0 {
		return nil
	}
	move := r.Config.Moves[i]
	d := &Destination{Location: move.To, Move: move, Index: i}
	switch {
	case d.Repository != "":
		d.Name, d.Version = cmp.Or(d.Name, was.Name), cmp.Or(d.Version, was.Version)
	case d.Git != "":
		d.Ref, d.Path = cmp.Or(d.Ref, was.Ref), cleanPath(cmp.Or(d.Path, was.Path))
	default:
		r.placeInOwn(o, d)
	}
	return d
}

func selectsChart(from, was config.Location) bool {
	fits := func(wanted, actual string, spelling func(string) string) bool {
		return wanted == "" || (actual != "" && spelling(wanted) == spelling(actual))
	}
	// An entry need not repeat a token that a URL holds.
	helm := func(address string) string {
		address, _, _ = strings.Cut(address, "?")
		return repourl.Helm(address)
	}
	return fits(from.Repository, was.Repository, helm) && fits(from.Git, was.Git, RepositoryKey) && fits(from.Path, was.Path, cleanPath) &&
		fits(from.Name, was.Name, strings.TrimSpace) && fits(from.Version, was.Version, strings.TrimSpace) &&
		fits(from.Ref, was.Ref, strings.TrimSpace)
}

func cleanPath(name string) string { return path.Join(".", path.Join("/", name)) }

// placeInOwn completes a destination with the URL and the branch that the release's clusters sync.
func (r *Repository) placeInOwn(o *Object, d *Destination) {
	d.Own, d.Path = true, path.Join(r.Tree.GitPrefix(), d.Path)
	fluxds := fluxdsOf(o.Clusters)
	if len(fluxds) == 0 {
		fluxds = fluxdsOf(r.Clusters)
	}
	if len(fluxds) == 0 {
		fluxds = []*Daemon{nil}
	}
	address := func(fluxd *Daemon) string { return cmp.Or(fluxd.Flag("git-url"), r.Config.GitURL) }
	branch := func(fluxd *Daemon) string {
		isVariable := fluxd.Flag("git-branch") == "" && len(fluxd.List("git-branch")) > 0
		if isVariable {
			return r.Config.GitBranch
		}
		return cmp.Or(fluxd.Flag("git-branch"), r.Config.GitBranch, "master")
	}
	agreed := func(setting func(*Daemon) string) string {
		if slices.ContainsFunc(fluxds, func(other *Daemon) bool { return setting(other) != setting(fluxds[0]) }) {
			return ""
		}
		return setting(fluxds[0])
	}
	d.Fluxd, d.Git = fluxds[0], agreed(address)
	if synced := agreed(branch); d.Ref == "" && synced != "" {
		d.Ref = "refs/heads/" + synced
	}
}

// WithoutLogin returns the Git URL without the credentials that fluxd has in it, and whether there are any.
func (d *Destination) WithoutLogin() (address string, hasLogin bool) {
	u, err := url.Parse(d.Git)
	if !d.Own || err != nil || !strings.HasPrefix(u.Scheme, "http") {
		return d.Git, false
	}
	hasLogin = u.User != nil || u.RawQuery != "" || d.Fluxd.HasLogin()
	u.User, u.RawQuery = nil, ""
	return u.String(), hasLogin
}
