package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/live"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/report"
)

// liveFlags make a command read a cluster, or dumps of one, beside the repository.
type liveFlags struct {
	cmd        *cobra.Command
	on         bool
	from       []string
	connection *cluster.Flags

	// cluster is set once it is read, and exported if its own objects stand in for a repository.
	cluster  *live.Cluster
	exported bool
}

func addLiveFlags(cmd *cobra.Command) *liveFlags {
	l := &liveFlags{cmd: cmd}
	cmd.Flags().BoolVar(&l.on, "cluster", false, "also read the live cluster, and use its facts in place of assumptions")
	cmd.Flags().StringArrayVar(&l.from, "from", nil, "the same from this `dump` of kubectl get -o yaml; - is stdin; may be repeated")
	l.connection = cluster.AddFlags(cmd.Flags())
	return l
}

func (l *liveFlags) check(args []string) (err error) {
	l.cmd.Flags().Visit(func(flag *pflag.Flag) {
		if l.connection.Has(flag.Name) && !l.on {
			err = fmt.Errorf("--%s has no effect without --cluster; add that, or leave it out", flag.Name)
		}
	})
	switch {
	case l.on && len(l.from) > 0:
		return errors.New("give either --cluster or --from, not both")
	case isStream(args) && slices.Contains(l.from, "-"):
		return errors.New("standard input can hold the manifests or the dump, not both; give a file for one")
	}
	return err
}

// source returns the cluster or the dumps, and what reports call them.
func (l *liveFlags) source() (src cluster.Source, name string, err error) {
	if !l.on {
		src, err = cluster.OpenDumps(l.from, l.cmd.InOrStdin())
		var names []string
		for _, path := range l.from {
			names = append(names, cluster.DumpName(path))
		}
		return src, strings.Join(names, ", "), err
	}
	klog.SetLogger(logr.Discard()) // client-go logs errors that it also returns.
	connected, err := l.connection.Connect(l.cmd.Context())
	if err != nil {
		return nil, "", err
	}
	return connected, rules.RedactURL(connected.Config().Host), nil
}

func (l *liveFlags) read(repo *inventory.Repository) error {
	src, name, err := l.source()
	if err != nil {
		return err
	}
	l.cluster, err = live.Read(l.cmd.Context(), src, name, repo)
	return err
}

// open reads the repository, joined with the cluster if a flag asks for one.
func (l *liveFlags) open(flags *repositoryFlags, args []string) (*inventory.Repository, error) {
	if err := l.check(args); err != nil {
		return nil, err
	}
	repo, err := flags.open(args)
	if err != nil || (!l.on && len(l.from) == 0) {
		return repo, err
	}
	if err := l.read(repo); err != nil {
		return nil, err
	}
	return live.Join(repo, l.cluster)
}

// openOrExport is open, but for --cluster with no PATH, which stands for the cluster's own objects.
func (l *liveFlags) openOrExport(flags *repositoryFlags, args []string, write bool) (*inventory.Repository, error) {
	l.exported = l.on && len(args) == 0
	if !l.exported {
		return l.open(flags, args)
	}
	if write {
		return nil, errors.New("--cluster with no PATH prints the live objects converted; " +
			"to edit the repository, give its PATH, such as a dot")
	}
	if err := cmp.Or(l.check(args), flags.settle()); err != nil {
		return nil, err
	}
	empty, err := inventory.OpenStream(strings.NewReader(""), flags.root, flags.config)
	if err == nil {
		err = l.read(nil)
	}
	if err != nil {
		return nil, err
	}
	// Printing nothing, or a part, must not pass for all that there is.
	for _, gap := range l.cluster.Gaps {
		if gap.Topic == cluster.TopicLegacy {
			return nil, fmt.Errorf("cannot read the legacy releases: %s; get it, "+
				"or pipe those that you may read to `migrate convert -`", gap.Reason)
		}
	}
	return l.cluster.Export(empty.Config)
}

// complete adds the legacy releases that only the cluster has. With all unset, it adds only that they are there.
func (l *liveFlags) complete(repo *inventory.Repository, r *report.Report, all bool) error {
	if l.cluster == nil {
		return nil
	}
	if l.exported {
		live.Unplace(r)
		return nil
	}
	strays, err := l.cluster.Strays(repo)
	if err != nil || strays == nil || (repo.Stream && !all) {
		return err
	}
	plan, err := newPlan(strays)
	if err != nil {
		return err
	}
	more := plan.Report()
	live.Unplace(more)
	isWanted := func(f report.Finding) bool { return f.Release != "" && (all || live.NotInGit(f)) }
	r.Findings = append(r.Findings, subset.Where(more.Findings, isWanted)...)
	r.Rules = rules.Named(r.Findings)
	if all {
		r.Releases = append(r.Releases, more.Releases...)
		releases.SortRows(r.Releases)
	}
	return nil
}
