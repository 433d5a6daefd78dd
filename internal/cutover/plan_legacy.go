package cutover

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules"
)

var (
	ruleLegacyDiffers = rules.Declare(rules.Rule{
		ID: "legacy-settings-differ", Severity: warning,
		Title:  "The checkout has other values or another chart version than the legacy object",
		Why:    "The first upgrade applies the checkout's. That undoes a change made since the conversion, such as a new image tag.",
		Remedy: "Unless the change is yours, run `git fetch` and bring the migration branch up to date.",
	})
	ruleBehind = rules.Declare(rules.Rule{
		ID: "checkout-behind", Severity: blocker,
		Title:  "A release has changed, and the checkout lacks commits that the cluster syncs",
		Why:    "The first upgrade would take the release back to its earlier values or chart.",
		Remedy: "Merge the synced branch into the migration branch, or convert anew. To accept the checkout's settings, pass --allow NAMESPACE/NAME.",
	})
)

// checkCurrent compares the checkout with what the operator was last given.
func (s *survey) checkCurrent(ctx context.Context, it *item) error {
	differs := it.departure()
	if err := s.checkTransforms(ctx, it, differs); err != nil || differs == "" || it.blocked {
		return err
	}
	branch, err := s.branchAhead(ctx)
	if branch != "" && !slices.Contains(s.Allow, it.key()) {
		s.flag(it, ruleBehind, "%s, and %s has commits that this checkout lacks", differs, branch)
	} else {
		s.flag(it, ruleLegacyDiffers, "%s", differs)
	}
	return err
}

// departure names the first setting in which the item fits none of its legacy objects, or returns "".
func (it *item) departure() (differs string) {
	for _, legacy := range it.legacy {
		values := field(legacy, "spec", "values")
		_, isList := values.([]any)
		at := difference(values, field(it.want, "spec", "values"), "spec.values")
		if at == "" || isList {
			if it.chart == nil || !otherVersion(text(legacy, "spec", "chart", "version"), text(it.chart, "spec", "version")) {
				return ""
			}
			at = "spec.chart.version"
		}
		differs = fmt.Sprintf("%s is otherwise in %s", at, refOf(legacy))
	}
	return differs
}

// otherVersion leaves ranges alone, which the two Fluxes spell differently.
func otherVersion(a, b string) bool {
	first, errA := semver.StrictNewVersion(strings.TrimPrefix(a, "v"))
	second, errB := semver.StrictNewVersion(strings.TrimPrefix(b, "v"))
	return errA == nil && errB == nil && !first.Equal(second)
}

// branchAhead returns a synced branch that at the last fetch had commits which the checkout lacks, or "".
func (s *survey) branchAhead(ctx context.Context) (string, error) {
	history, err := openCommits(s.Checkout.Tree.Dir())
	head := ""
	if err == nil {
		head, err = history.resolve("HEAD")
	}
	if err != nil {
		return "", nil //nolint:nilerr // Only --merged needs Git.
	}
	branches, err := s.syncedBranches(ctx)
	for _, branch := range branches {
		if tip := history.tip(branch); tip != "" {
			if found, unread := history.contains(head, tip); !found && unread == nil {
				return branch, err
			}
		}
	}
	return "", err
}

// checkUnmoved notices what the sync and the operator did between the plan and their stop.
func (s *survey) checkUnmoved(ctx context.Context) error {
	legacy, err := s.list(ctx, cluster.LegacyKinds...)
	if err != nil {
		return err
	}
	for _, it := range s.items {
		if it.State != Pending {
			continue
		}
		now, err := s.historyOf(ctx, it.entry, it.convertedFrom())
		if err != nil {
			return err
		}
		was := it.history.Latest()
		if now == nil || now.Latest().Version != was.Version || now.Latest().Status != was.Status || !reflect.DeepEqual(it.specs(it.legacy), it.specs(legacy)) {
			return fmt.Errorf("the release or the legacy object of %s has changed since the plan was made; the next run makes a new one", it.key())
		}
	}
	return nil
}

// specs returns those of the legacy objects that are the item's, or name its release.
func (it *item) specs(legacy []*object) map[Ref]any {
	all := map[Ref]any{}
	for _, o := range legacy {
		if slices.Contains(it.Legacy, refOf(o)) || usesOf(o)[0] == it.identity() {
			all[refOf(o)] = o.Object["spec"]
		}
	}
	return all
}

// forgetUninstalled drops from the journal a release that someone removed before the operator had stopped. It could
// be neither adopted nor given back.
func (s *session) forgetUninstalled(ctx context.Context) error {
	var kept []*entry
	for _, e := range s.journal.Releases {
		exists, err := s.exists(ctx, e)
		if err != nil {
			return err
		}
		if exists {
			kept = append(kept, e)
		} else {
			s.say("%s was uninstalled before its turn, and is left out.", e.key())
		}
	}
	s.journal.Releases = kept
	return nil
}

func (s *session) exists(ctx context.Context, e *entry) (bool, error) {
	if e.State != Pending {
		return true, nil
	}
	for _, r := range e.Legacy {
		if o, err := s.get(ctx, r); o != nil || err != nil {
			return true, err
		}
	}
	h, err := s.historyOf(ctx, e, nil)
	if h == nil && err == nil && e.Tiller != nil {
		h, err = s.historyOf(ctx, e, e.Tiller)
	}
	if h == nil {
		return false, err
	}
	_, deployed := h.Deployed()
	return deployed, nil
}
