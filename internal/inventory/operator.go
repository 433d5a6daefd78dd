package inventory

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"fluxmigrate/internal/subset"
)

// Operator is how the Helm Operator treated a release: flags first, then the tree's settings, then its defaults.
type Operator struct {
	// Daemon is nil if the tree holds none for the release.
	Daemon *Daemon
	// Ignores is true if every operator of the cluster is confined to another namespace.
	Ignores bool

	// HelmVersion applies to a release that names none. It is "" where no setting says, and then Helm 2 is the default.
	HelmVersion string
	// DefaultRef is "" where no setting says, and then master is the default.
	DefaultRef string
	// GitURL, GitBranch and ChartsPath locate the first generation's charts. GitURL may be "".
	GitURL, GitBranch, ChartsPath string
	// GitURLFrom says where GitURL is from.
	GitURLFrom string
	// SSHSecret may be "".
	SSHSecret string
	// GitTimeout is 0 where no setting says.
	Interval, GitInterval, GitTimeout time.Duration

	// Conflicts names the flags on which the release's clusters disagree.
	Conflicts []string

	// daemons are the operators of all those clusters.
	daemons []*Daemon
}

// The operator's own intervals, for charts and for Git.
const (
	DefaultInterval    = 3 * time.Minute
	DefaultGitInterval = 5 * time.Minute
)

// operatorsOf returns the operators that a cluster applies, else the ones nearest to its fluxd, else all of the tree's.
func (r *Repository) operatorsOf(c *Cluster) []*Daemon {
	if r.Live.Is(c) && len(r.Live.Operators) > 0 {
		return r.Live.Operators
	}
	for _, belongs := range []func(*Daemon) bool{
		func(d *Daemon) bool {
			if d.Object.Overlay != nil { // By folder, as a later state of the tree has other objects.
				return slices.ContainsFunc(c.Overlays, func(o *Overlay) bool { return o.Root.Dir == d.Object.Overlay.Root.Dir })
			}
			return r.applies(c, d.Object)
		},
		func(d *Daemon) bool { return c.Fluxd != nil && d.Object.Folder() == c.Fluxd.Object.Folder() },
		func(d *Daemon) bool {
			return c.Fluxd != nil && path.Dir(d.Object.Folder()) == path.Dir(c.Fluxd.Object.Folder())
		},
	} {
		if found := subset.Where(r.operators, belongs); len(found) > 0 {
			return found
		}
	}
	return r.operators
}

// OperatorOf returns the settings that a release ran with.
func (r *Repository) OperatorOf(o *Object) Operator {
	var op Operator
	var daemons []*Daemon
	for _, c := range o.Clusters {
		serving := subset.Where(c.operators, func(d *Daemon) bool { return cmp.Or(d.Flag("allow-namespace"), o.Namespace()) == o.Namespace() })
		op.Ignores = op.Ignores || (len(serving) == 0 && len(c.operators) > 0)
		daemons = append(daemons, serving...)
	}
	fluxds := fluxdsOf(o.Clusters)
	if len(fluxds) == 0 {
		fluxds = fluxdsOf(r.Clusters)
	}
	if len(daemons) > 0 {
		op.Daemon, op.daemons = daemons[0], daemons
	}
	// agreed returns the option if it is set, else the one value that the daemons have.
	agreed := func(flag, option string, from []*Daemon, read func(*Daemon) string) string {
		if option != "" || len(from) == 0 {
			return option
		}
		if slices.ContainsFunc(from, func(d *Daemon) bool { return read(d) != read(from[0]) }) {
			op.Conflicts = append(op.Conflicts, flag)
			return ""
		}
		return read(from[0])
	}
	flag := func(name, fallback string) func(*Daemon) string {
		return func(d *Daemon) string {
			if d.Incomplete {
				return d.Flag(name)
			}
			return cmp.Or(d.Flag(name), fallback)
		}
	}
	c := r.Config
	op.HelmVersion = agreed("helm-version", strings.ToLower(c.HelmVersion), daemons, firstHelmVersion)
	op.DefaultRef = agreed("git-default-ref", c.GitDefaultRef, daemons, flag("git-default-ref", "master"))
	op.SSHSecret = agreed("git-secret", c.GitSecret, daemons, func(d *Daemon) string { return d.SSHSecret })
	op.ChartsPath = cmp.Or(agreed("git-charts-path", c.GitChartsPath, daemons, flag("git-charts-path", "charts")), "charts")

	from := daemons
	op.GitURLFrom = "the operator's settings"
	if !slices.ContainsFunc(daemons, func(d *Daemon) bool { return d.Flag("git-url") != "" }) {
		from, op.GitURLFrom = fluxds, "fluxd's settings"
	}
	if c.GitURL != "" {
		op.GitURLFrom = "--git-url"
	}
	op.GitURL = agreed("git-url", c.GitURL, from, flag("git-url", ""))
	op.GitBranch = cmp.Or(agreed("git-branch", c.GitBranch, from, flag("git-branch", "master")), "master")

	op.Interval = cmp.Or(c.Interval, shortest(daemons, "charts-sync-interval", DefaultInterval))
	op.GitInterval = cmp.Or(c.GitPollInterval, shortest(daemons, "git-poll-interval", DefaultGitInterval))
	op.GitTimeout = c.GitTimeout
	for _, d := range daemons {
		op.GitTimeout = cmp.Or(c.GitTimeout, max(op.GitTimeout, d.Duration("git-timeout")))
	}
	return op
}

func fluxdsOf(clusters []*Cluster) (fluxds []*Daemon) {
	for _, c := range clusters {
		if c.Fluxd != nil {
			fluxds = append(fluxds, c.Fluxd)
		}
	}
	return fluxds
}

func firstHelmVersion(d *Daemon) string {
	if len(d.HelmVersions) > 0 {
		return d.HelmVersions[0]
	}
	if d.Incomplete {
		return ""
	}
	return "v2"
}

func shortest(daemons []*Daemon, flag string, fallback time.Duration) time.Duration {
	if len(daemons) == 0 {
		return fallback
	}
	var all []time.Duration
	for _, d := range daemons {
		all = append(all, cmp.Or(d.Duration(flag), fallback))
	}
	return slices.Min(all)
}
