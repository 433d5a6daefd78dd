package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"fluxmigrate/convert"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/migrated"
	"fluxmigrate/internal/review"
	"fluxmigrate/report"
)

// reviewer holds the flags of the commands that report on a repository, and publishes their report.
type reviewer struct {
	*output
	cmd   *cobra.Command
	since string
	files []reportFile
	// noNewLegacy is the flag; the repository's configuration can set it too.
	noNewLegacy bool
	showValues  bool
	writes      bool
	change      *review.Change
	// converted holds the findings about what is on Flux v2 already.
	converted []migrated.Finding
}

func addReviewer(cmd *cobra.Command) *reviewer {
	v := &reviewer{output: addOutput(cmd, formats...), cmd: cmd}
	flags := cmd.Flags()
	files := flags.StringArray("report-file", nil,
		"write the report to this `file`; FORMAT=FILE adds one in another format, and can be repeated")
	flags.BoolVar(&v.showValues, "show-values", false, "show values and comments in the report's diffs and differences, secret ones too")
	flags.StringVar(&v.since, "since", "",
		"only what the changes since this Git `revision` affect or break; its exclusions and acceptances count")
	flags.BoolVar(&v.noNewLegacy, "no-new-legacy", false, "with --since, exit 1 if a legacy release was added, whatever --fail-on says")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case flags.Changed("since") && v.since == "": // An unset variable in a pipeline must not pass for a check.
			return errors.New("--since is empty; give a revision, such as origin/main")
		case v.noNewLegacy && v.since == "":
			return errors.New("--no-new-legacy needs --since, to know what is new")
		}
		format := ""
		if flags.Changed("output") {
			format = v.format.value
		}
		for _, value := range *files {
			f, err := parseReportFile(value, format)
			if err != nil {
				return err
			}
			v.files = append(v.files, f)
		}
		return nil
	}
	return v
}

// addRepositoryFlags adds those of a repository that is read for this report.
func (v *reviewer) addRepositoryFlags() *repositoryFlags {
	flags := addRepositoryFlags(v.cmd)
	flags.review = v
	return flags
}

// isGate reports whether the exemptions of --since's revision count. A write must heed the exclusions on disk.
func (v *reviewer) isGate() bool { return v.since != "" && !v.writes }

// narrow applies --since to a repository, before it is planned.
func (v *reviewer) narrow(repo *inventory.Repository, flags *repositoryFlags) (err error) {
	if v.since == "" {
		return nil
	}
	if repo.Stream {
		return errors.New("--since needs a checkout; give paths in a Git repository")
	}
	base := flags.base
	if base == nil {
		base, err = review.OpenBase(repo, flags.config, v.since)
	}
	if err == nil {
		v.change, err = base.Compare(repo)
	}
	if err != nil {
		return fmt.Errorf("--since: %w", err)
	}
	return nil
}

// plan plans the conversion of the releases that the report is to cover.
func (v *reviewer) plan(repo *inventory.Repository, flags *repositoryFlags) (*convert.Plan, error) {
	if err := v.narrow(repo, flags); err != nil {
		return nil, err
	}
	if err := flags.values.forPlan(repo); err != nil {
		return nil, err
	}
	plan, err := newPlan(repo)
	if err != nil {
		return nil, err
	}
	if flags.base != nil {
		v.inheritBlockers(plan.Report())
		v.converted, err = withProgress(checkingConverted, v.change.Converted)
		return plan, err
	}
	var result func() *inventory.Repository
	if !repo.Config.Inspecting && len(plan.Report().Changes) > 0 {
		result = func() *inventory.Repository { return repositoryOf(plan.Result()) }
	}
	defer showProgress(checkingConverted)()
	v.converted, err = review.Converted(repo, result)
	return plan, err
}

const checkingConverted = "Checking the releases on Flux v2"

// inheritBlockers plans the earlier form of each blocked release, to tell which blockers the change has brought.
func (v *reviewer) inheritBlockers(r *report.Report) {
	if earlier := v.change.Blocked(r); earlier != nil {
		if plan, err := newPlan(earlier); err == nil { // Otherwise every blocker counts.
			v.change.Inherit(plan.Report())
		}
	}
}

func (v *reviewer) diffOf(plan *convert.Plan) func(file string) string {
	if v.showValues {
		return plan.UnmaskedDiff
	}
	return plan.MaskedDiff
}

// redirected reports whether the report that -o names goes to a file.
func (v *reviewer) redirected() bool {
	return slices.ContainsFunc(v.files, func(f reportFile) bool { return !f.extra })
}

// leavesStdout reports whether convert may print its patch there.
func (v *reviewer) leavesStdout() bool { return v.isText() || v.redirected() }

// publish completes the report, writes it wherever it was asked for, and turns it into the exit code.
func (v *reviewer) publish(r *report.Report, from review.Review) error {
	showsDiffs := func(format string) bool { return format == "markdown" || format == "html" || format == "json" }
	if !showsDiffs(v.format.value) && !slices.ContainsFunc(v.files, func(f reportFile) bool { return showsDiffs(f.format) }) {
		from.Diff = nil
	}
	from.Change, from.Converted = v.change, v.converted
	stop := showProgress("Making the report")
	from.Complete(r)
	describeCheckout(r, cmp.Or(from.Current, from.Repository))
	stop()

	opts := report.Options{Format: report.Format(v.format.value), Verbose: v.verbose}
	if v.failOn.value != "never" {
		opts.FailOn = report.Severity(v.failOn.value)
	}
	var failures []error
	for _, f := range v.files {
		failures = append(failures, f.write(r, opts))
	}
	w := v.cmd.OutOrStdout()
	if v.redirected() || (v.isText() && r.Command == "convert") {
		w, opts.Format = v.cmd.ErrOrStderr(), report.Text
	}
	opts.Color = wantsColor(w)
	if err := r.Write(w, opts); err != nil {
		failures = append(failures, fmt.Errorf("cannot write the report: %w", err))
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	if (v.noNewLegacy || from.Repository.Config.NoNewLegacy) && review.AddsLegacy(r) {
		return &exitError{exitFindings,
			errors.New("the change adds a legacy release; add it as a Flux v2 release, or accept new-legacy-release in an earlier change")}
	}
	return v.verdict(r)
}
