package rescue

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"regexp"
	"slices"

	helmrelease "helm.sh/helm/v3/pkg/release"

	"fluxmigrate/internal/fluxmodel/helmvalues"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	defaultsRestored = rules.Declare(rules.Rule{
		ID: "rescue-defaults-restored", Severity: report.Note,
		Title: "A release's values were taken out of its chart's defaults",
		Why: "An upgrade that reuses values stores them as the chart's defaults. The archive has the defaults of the last " +
			"revision before that.",
		Remedy: "Nothing.",
	})
	defaultsLost = rules.Declare(rules.Rule{
		ID: "rescue-defaults-lost", Severity: report.Warning,
		Title: "A rescued chart lacks the defaults of some values",
		Why: "An upgrade that reuses values stores them as the chart's defaults, and the records from before that are gone. " +
			"An archive must hold no release's values, so these keys are left out.",
		Remedy: "Keep setting them in the release. Another release of this archive must set them too.",
	})
	defaultsUnsure = rules.Declare(rules.Rule{
		ID: "rescue-defaults-unconfirmed", Severity: report.Warning,
		Title: "A rescued chart's defaults may hold values of its release",
		Why: "These keys have the same text in both. An upgrade that reuses values would explain that, and only the " +
			"release's earlier records could rule it out.",
		Remedy: "Pass a dump with all the records. If they are gone, read these keys in the archive's values.yaml before you publish it.",
	})
)

// ancestry is what a release's earlier revisions say of its chart's defaults.
type ancestry struct {
	// oldest is the first revision whose defaults the later ones have inherited.
	oldest *helmrelease.Release
	// given holds the values that may have been reused since.
	given []table
	// isCut is true if the revision before oldest is needed, and gone.
	isCut bool
}

// removeReusedValues gives the deployed chart the defaults that it had before any upgrade with --reuse-values, which the
// operator ran for resetValues: false. Such an upgrade stores the earlier revision's merged values as the defaults.
func (h *history) removeReusedValues(ctx context.Context) error {
	deployed := h.deployed
	h.renderedAs = deployed.Version
	a, err := h.trace(ctx)
	if err != nil {
		return err
	}
	original := a.oldest.Chart.Values
	defaults := helmvalues.Copy(deployed.Chart.Values)
	if a.isCut {
		if !h.mayHaveReused(a) {
			return nil
		}
		original, a.given = nil, append(a.given, a.oldest.Config)
	} else if original == nil {
		original = table{}
	}
	for _, given := range a.given {
		restore(defaults, given, original)
		sectionsOf(deployed.Chart).removeGlobals(defaults, tableAt(given, globals))
	}
	changed := slices.DeleteFunc(leavesOf(deployed.Chart.Values), func(l leaf) bool { return l.isIn(defaults) })
	switch {
	case len(changed) == 0:
		return nil
	case a.isCut:
		h.add(defaultsLost, "the archive has no default for %s", listKeys(changed))
	default:
		h.add(defaultsRestored, "the defaults of %s are those of revision %d", listKeys(changed), a.oldest.Version)
	}
	deployed.Chart.Values, deployed.Chart.Raw = defaults, nil
	if reflect.DeepEqual(defaults, a.oldest.Chart.Values) {
		deployed.Chart.Raw = a.oldest.Chart.Raw
	}
	return nil
}

// trace goes back for as long as each revision has the merged values of the one before it as its defaults.
func (h *history) trace(ctx context.Context) (a ancestry, err error) {
	a.oldest = h.deployed
	for a.oldest.Version > 1 {
		copied, isRollback := rollbackTarget(a.oldest)
		if isRollback && a.oldest.Version == h.renderedAs {
			h.renderedAs = copied
		}
		if !isRollback && hasOwnValuesFile(a.oldest) {
			break
		}
		var earlier *helmrelease.Release
		if isRollback {
			earlier, err = h.revision(ctx, copied)
		} else {
			earlier, err = h.upgraded(ctx, a.oldest.Version)
		}
		switch {
		case err != nil || earlier == nil:
			a.isCut = copied != 1 && !hasOwnValuesFile(a.oldest)
			return a, err
		case isRollback:
		case reuses(a.oldest, earlier):
			a.given = append(a.given, earlier.Config)
		default:
			return a, nil
		}
		a.oldest = earlier
	}
	return a, nil
}

// upgraded returns the revision that ran before an upgrade, or nil if its record is gone.
func (h *history) upgraded(ctx context.Context, upgrade int) (*helmrelease.Release, error) {
	for number := upgrade - 1; ; number-- {
		earlier, err := h.revision(ctx, number)
		if err != nil || earlier == nil || number == 1 || earlier.Info.Status != helmrelease.StatusFailed {
			return earlier, err
		}
	}
}

// rollbackTarget reads the description that both Helms give a rollback.
func rollbackTarget(r *helmrelease.Release) (revision int, isRollback bool) {
	_, err := fmt.Sscanf(r.Info.Description, "Rollback to %d", &revision)
	if err != nil || revision < 1 || revision >= r.Version {
		return 0, false
	}
	return revision, true
}

// hasOwnValuesFile reports whether Tiller's record has the defaults as a person wrote them. Reused ones are encoded anew,
// and then no line begins with a comment.
func hasOwnValuesFile(r *helmrelease.Release) bool {
	text := valuesText(r.Chart)
	return bytes.HasPrefix(text, []byte("#")) || bytes.Contains(text, []byte("\n#"))
}

// reuses reports whether an upgrade's defaults are the merged values of the revision before it. A new chart may have
// made a release's value its default; but an upgrade that reuses values also goes on setting them.
func reuses(upgrade, earlier *helmrelease.Release) bool {
	stillSet := slices.ContainsFunc(leavesOf(earlier.Config), func(l leaf) bool { return valueAt(upgrade.Config, l.path...) != nil })
	merged := helmvalues.Copy(helmvalues.Merge(earlier.Chart.Values, earlier.Config))
	sectionsOf(earlier.Chart).removeGlobals(merged, tableAt(earlier.Config, globals))
	return stillSet && holdsAll(upgrade.Chart.Values, leavesOf(merged))
}

// secretName matches the keys under which a chart's author is unlikely to have written a real default.
var secretName = regexp.MustCompile(`(?i)pass|pwd|secret|token|key|credential|auth|private|cert|salt|dsn|licen[sc]e|\bpin\b`)

// mayHaveReused judges a release whose earlier records are gone. Where one record is all that there is, a value that
// equals its default is most often just that, unless it is a secret or every value does.
func (h *history) mayHaveReused(a ancestry) bool {
	given := leavesOf(a.oldest.Config)
	texts := slices.DeleteFunc(slices.Clone(given), func(l leaf) bool {
		text, _ := l.value.(string)
		_, isList := l.value.([]any)
		return (text == "" && !isList) || !l.isIn(a.oldest.Chart.Values)
	})
	// The default of a secret may be the release's earlier one, which an upgrade has replaced.
	hasSecretDefault := func(l leaf) bool {
		text, _ := valueAt(a.oldest.Chart.Values, l.path...).(string)
		return text != "" && secretName.MatchString(l.String())
	}
	switch {
	case len(a.given) > 0, slices.ContainsFunc(given, hasSecretDefault):
		return true
	case len(texts) == 0:
		return false
	case holdsAll(a.oldest.Chart.Values, given), slices.ContainsFunc(texts, func(l leaf) bool { return secretName.MatchString(l.String()) }):
		return true
	}
	h.add(defaultsUnsure, "the chart and the release both have %s", listKeys(texts))
	return false
}

func listKeys(leaves []leaf) string {
	var keys []string
	for _, l := range leaves {
		keys = append(keys, l.String())
	}
	return rules.Abridge(keys, mostListed)
}
