package rescue

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	helmrelease "helm.sh/helm/v3/pkg/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/suggest"
	"fluxmigrate/internal/tiller"
	"fluxmigrate/report"
)

var (
	notDeployed = rules.Declare(rules.Rule{
		ID: "rescue-not-deployed", Severity: report.Note,
		Title:  "A release has no deployed revision",
		Why:    "It was deleted or never succeeded, so none of its records holds a chart that is known to run.",
		Remedy: "Nothing.",
	})
	notRescued = rules.Declare(rules.Rule{
		ID: "rescue-failed", Severity: report.Blocker,
		Title:  "A release's record gives no chart that Helm loads",
		Why:    "The record is corrupt, or Helm v3 refuses a name or a version in it. Nothing is written for the release.",
		Remedy: "Look for the chart in a backup of the record, in the operator's cache, or in the history of its Git repository.",
	})
	recordsNotRead = rules.Declare(rules.Rule{
		ID: "rescue-records-not-read", Severity: report.Warning, Scope: report.ScopeCluster,
		Title:  "Some records could not be read",
		Why:    "The charts of their releases are not rescued, and the releases are not listed.",
		Remedy: "Get the permission, or pass a dump that someone who has it made.",
	})
)

// release is the work on one release. One goroutine at a time changes it.
type release struct {
	cluster.Release
	// tiller is true if the record is Tiller's.
	tiller bool
	// deployed is nil if there is no such revision, or its record cannot be read.
	deployed *helmrelease.Release
	// renderedAs is the revision that rendered the manifest. A rollback copies an earlier one.
	renderedAs int
	// file and line place the record in a dump.
	file string
	line int

	// chart is nil unless all that the release needs of it was found. borrows is true if some came from elsewhere.
	chart   *folder
	borrows bool
	// archive is nil unless the chart is to be written.
	archive    *archive
	comparison Comparison
	findings   []report.Finding
}

func (r *release) key() string { return manifest.ID{Namespace: r.Namespace, Name: r.Name}.String() }

func (r *release) add(rule *rules.Rule, format string, args ...any) {
	f := rule.At(r.file, r.line, format, args...)
	f.Release = r.key()
	r.findings = append(r.findings, f)
}

// readReleases returns the selected releases, and the others that run a chart of the same name and version. The
// records of those may hold what the first lack.
func readReleases(ctx context.Context, src cluster.Source, facts *cluster.Facts, opts Options) (selected, related []*release, err error) {
	var all []*release
	for i, summary := range slices.Concat(facts.V2, facts.V3) {
		all = append(all, &release{Release: summary, tiller: i < len(facts.V2)})
	}
	selected, err = selectReleases(all, opts)
	if err != nil {
		return nil, nil, err
	}
	isSelected, wanted := map[*release]bool{}, map[[2]string]bool{}
	for _, r := range selected {
		isSelected[r], wanted[[2]string{r.Chart, r.ChartVersion}] = true, true
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, r := range all {
		if isSelected[r] || wanted[[2]string{r.Chart, r.ChartVersion}] {
			group.Go(func() error { return r.read(ctx, src) })
			related = append(related, r)
		}
	}
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	selected = withoutOlderCopies(selected)
	return selected, slices.DeleteFunc(related, func(r *release) bool { return slices.Contains(selected, r) }), nil
}

func selectReleases(all []*release, opts Options) ([]*release, error) {
	selected := slices.DeleteFunc(slices.Clone(all), func(r *release) bool {
		isNamed := len(opts.Names) == 0 || slices.Contains(opts.Names, r.Name) || slices.Contains(opts.Names, r.key())
		// The namespace of a corrupt record of Tiller's is not known.
		return !isNamed || (opts.Namespace != "" && r.Namespace != "" && r.Namespace != opts.Namespace)
	})
	for _, name := range opts.Names {
		if slices.ContainsFunc(selected, func(r *release) bool { return name == r.Name || name == r.key() }) {
			continue
		}
		var known []string
		for _, r := range all {
			known = append(known, r.Name)
		}
		return nil, fmt.Errorf("no record that can be read is of the release %q%s; give the name that `helm list` shows",
			name, suggest.Hint(name, slices.DeleteFunc(known, func(other string) bool { return other == name })))
	}
	slices.SortStableFunc(selected, func(a, b *release) int { return cmp.Compare(a.key(), b.key()) })
	return selected, nil
}

// withoutOlderCopies keeps, of a release that both Helms hold, the one that was deployed last. After a conversion of
// its storage they are equal, and Tiller's has the subcharts.
func withoutOlderCopies(releases []*release) []*release {
	byKey := map[string][]*release{}
	for _, r := range releases {
		byKey[r.key()] = append(byKey[r.key()], r)
	}
	replaces := func(r, other *release) bool {
		switch {
		case r.tiller == other.tiller || r.deployed == nil:
			return false
		case other.deployed == nil:
			return other.Deployed == 0 // A corrupt record may be the newer one.
		}
		order := r.deployed.Info.LastDeployed.Compare(other.deployed.Info.LastDeployed.Time)
		return order > 0 || (order == 0 && r.tiller)
	}
	return slices.DeleteFunc(releases, func(other *release) bool {
		return slices.ContainsFunc(byKey[other.key()], func(r *release) bool { return replaces(r, other) })
	})
}

// read decodes the deployed revision. It fails only if the source does.
func (r *release) read(ctx context.Context, src cluster.Source) error {
	switch {
	case r.Unreadable != "":
		r.add(notRescued, "%s", r.Unreadable)
		return nil
	case r.Deployed == 0:
		r.add(notDeployed, "its last revision is %s", r.Status)
		return nil
	}
	h := history{release: r, src: src, decoder: tiller.Decoder{Whole: true}}
	record, err := src.Record(ctx, r.Store, h.keyOf(r.Deployed))
	if err != nil {
		return err
	}
	r.file, r.line = record.File, record.Line
	r.deployed, err = h.decode(record)
	if err != nil {
		r.add(notRescued, "%s/%s is corrupt: %v", r.Store, record.Name, err)
		return nil
	}
	return h.removeReusedValues(ctx)
}

// history reads the revisions of one release.
type history struct {
	*release
	src     cluster.Source
	decoder tiller.Decoder
}

func (h *history) keyOf(revision int) string {
	if h.tiller {
		return fmt.Sprintf("%s.v%d", h.Name, revision)
	}
	return fmt.Sprintf("sh.helm.release.v1.%s.v%d", h.Name, revision)
}

func (h *history) decode(record cluster.Record) (*helmrelease.Release, error) {
	if h.tiller {
		return h.decoder.Decode(record.Payload)
	}
	return tiller.DecodeV3(record.Payload)
}

// revision returns nil if its record is gone or corrupt.
func (h *history) revision(ctx context.Context, number int) (*helmrelease.Release, error) {
	if !slices.Contains(h.Revisions, number) {
		return nil, nil
	}
	record, err := h.src.Record(ctx, h.Store, h.keyOf(number))
	if err != nil {
		return nil, err
	}
	revision, _ := h.decode(record) // The caller does without it.
	return revision, nil
}

// unreadRecords reports the stores that may hold more releases.
func unreadRecords(facts *cluster.Facts) (findings []report.Finding) {
	releases := slices.Concat(facts.V2, facts.V3)
	for _, gap := range facts.Gaps {
		isOfOneRelease := slices.ContainsFunc(releases, func(r cluster.Release) bool { return r.Unreadable == gap.Reason })
		if (gap.Topic == cluster.TopicV2 || gap.Topic == cluster.TopicV3) && !isOfOneRelease {
			findings = append(findings, recordsNotRead.At("", 0, "%s: %s", gap.Topic, gap.Reason))
		}
	}
	return findings
}
