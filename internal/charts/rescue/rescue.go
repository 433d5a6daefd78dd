// Package rescue recovers deployed charts from the records in which Tiller and Helm v3 keep releases.
//
// A record does not hold the chart as it was published, but as Helm left it after working out the release: subcharts
// that were turned off are gone, the others bear their aliases and have their defaults copied into the parent's, and an
// upgrade that reused values has put those among the defaults. Helm v3 also drops every subchart. The steps are:
//
//   - records.go reads the deployed revision of each release, and reuse.go takes its values out of the defaults.
//   - assemble.go and subcharts.go undo the rest, and find the subcharts that the record lacks.
//   - archive.go packs the chart, and compare.go renders that very archive and compares it with the stored manifest.
//   - folder.go and push.go store the archives, and entries.go says how to point the releases at them.
//
// It never changes a cluster, and no message holds a value.
package rescue

import (
	"cmp"
	"context"
	"slices"

	"fluxmigrate/internal/charts"
	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/parallel"
	"fluxmigrate/internal/render/engine"
	"fluxmigrate/internal/rules"
)

// DefaultDir is the folder for the archives, unless another is given.
const DefaultDir = "rescued-charts"

// Options say which charts are rescued, and where they go.
type Options struct {
	// Names holds releases as NAME or NAMESPACE/NAME. Without any, all that are deployed are meant.
	Names     []string
	Namespace string
	// Library has the charts of --charts and --fetch-charts. It is nil without either.
	Library *charts.Library
	// Dir is "" if no file is wanted, and Registry nil if nothing is to be pushed.
	Dir      string
	Registry *Registry
	// Write is false for a plan.
	Write bool
}

// Run rescues the charts. A chart that cannot be rescued is a finding, and the others go on.
func Run(ctx context.Context, src cluster.Source, opts Options) (*Result, error) {
	facts, err := cluster.Read(ctx, src, cluster.Options{Namespaces: []string{cmp.Or(opts.Namespace, "default")}})
	if err != nil {
		return nil, err
	}
	selected, related, err := readReleases(ctx, src, facts, opts)
	if err != nil {
		return nil, err
	}
	a := newAssembler(opts.Library, slices.Concat(selected, related))
	minor, _ := facts.Server.Minor()
	c := comparer{runner: &engine.Runner{}, minor: minor}
	parallel.Map(selected, a.assemble)
	archives := packAll(selected)
	parallel.Map(selected, c.compare)
	archives = withoutWithheld(archives)

	if opts.Dir != "" {
		if err := store(archives, opts.Dir, opts.Write); err != nil {
			return nil, err
		}
	}
	if opts.Registry != nil {
		opts.Registry.pushAll(ctx, archives, opts.Write)
	}
	result := newResult(selected, archives, opts)
	result.Findings = append(result.Findings, unreadRecords(facts)...)
	result.addEntries(archives, facts, opts)
	result.Rules = rules.Named(result.Findings)
	return result, ctx.Err()
}
