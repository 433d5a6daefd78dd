package storage

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/suggest"
	"fluxmigrate/report"
)

var (
	ruleUnsupported = rules.Declare(rules.Rule{
		ID: "tiller-storage-unsupported", Severity: report.Blocker, Scope: report.ScopeCluster,
		Title: "A Tiller keeps its records in SQL or in memory",
		Why:   "Its releases cannot be read from the cluster, so they are neither listed nor converted.",
		Remedy: cluster.HowToReadSQL + " Records in memory cannot be had; let Helm v3 install over the objects. " +
			"--tiller-ns converts another Tiller's releases by themselves.",
	})
	ruleLeftOver = rules.Declare(rules.Rule{
		ID: "tiller-records-left-over", Severity: report.Warning, Scope: report.ScopeCluster,
		Title:  "Records from before Tiller changed its storage are passed over",
		Why:    "Tiller no longer reads them, so they may be years behind what runs.",
		Remedy: "Delete them once you no longer want them. To convert them all the same, name their kind with --release-storage.",
	})
	ruleUnchecked = rules.Declare(rules.Rule{
		ID: "storage-check-skipped", Severity: report.Warning,
		Title:  "A check could not be made",
		Why:    "What it would have found is missing from this report.",
		Remedy: "Grant the permission that the message names, and run the command again.",
	})
	ruleCollision = rules.Declare(rules.Rule{
		ID: "tiller-release-collision", Severity: report.Blocker,
		Title:  "Two Tillers have a release of one name in one namespace",
		Why:    "Helm v3 keeps releases in their own namespace, so it can hold only one of the two.",
		Remedy: "Find out which history is the live one, and convert it alone with --tiller-ns and --release-storage.",
	})
	ruleTillerWrote = rules.Declare(rules.Rule{
		ID: "tiller-wrote-meanwhile", Severity: report.Blocker,
		Title:  "Tiller changed the release during the run",
		Why:    "Helm v3's copy may be behind what runs, and an upgrade from it would start from the wrong manifest.",
		Remedy: "Stop the Helm Operator and whatever else calls Tiller, then run `migrate storage convert --write` again.",
	})
)

// WaitsForTiller reports a blocker that lasts only as long as something calls Tiller.
func WaitsForTiller(f report.Finding) bool { return ruleTillerWrote.Raised(f) || ruleBusy.Raised(f) }

// tillerIndex is the index of Tiller's records. It holds no payload, so it stays small.
type tillerIndex struct {
	src      cluster.Source
	settings Settings
	// all has every release in the searched stores, and jobs the selected ones.
	all  []*cluster.History
	jobs []*job
	// namesakes sums up each selected release whose name is in more than one store, and those others.
	namesakes   []cluster.Release
	controllers cluster.Controllers
	// unseen is why the controllers are unknown, or nil.
	unseen   error
	findings []report.Finding
}

func openTillerIndex(ctx context.Context, src cluster.Source, settings Settings) (*tillerIndex, error) {
	c := &tillerIndex{src: src, settings: settings}
	selector, err := labels.Parse(settings.Label)
	if err != nil {
		return nil, fmt.Errorf("--label is not a label selector: %w", err)
	}
	if err := c.findTillers(ctx); err != nil {
		return nil, err
	}
	matches := map[*cluster.History]bool{}
	c.all, err = c.index(ctx, func(h *cluster.History, r cluster.Record) {
		matches[h] = matches[h] || selector.Matches(labels.Set(r.Labels))
	})
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("%w; grant it, or narrow the search with --tiller-ns and --release-storage", err)
	}
	if err != nil {
		return nil, err
	}
	for _, h := range c.all {
		if matches[h] && (len(settings.Names) == 0 || slices.Contains(settings.Names, h.Name)) {
			deployed, _ := h.Deployed()
			c.jobs = append(c.jobs, &job{index: h, Outcome: Outcome{
				Name: h.Name, Tiller: h.Store, State: Interrupted,
				Status: h.Latest().Status, Deployed: deployed.Version, Stored: len(h.Entries),
			}})
		}
	}
	if err := c.dropOtherNamespaces(ctx); err != nil {
		return nil, err
	}
	if err := c.checkNames(); err != nil {
		return nil, err
	}
	return c, c.findNamesakes(ctx)
}

func (c *tillerIndex) index(ctx context.Context, see func(*cluster.History, cluster.Record)) ([]*cluster.History, error) {
	var all []*cluster.History
	for _, driver := range cluster.TillerDrivers {
		if store := (cluster.Store{Namespace: c.settings.Tiller.Namespace, Driver: driver}); c.searches(store) {
			found, err := cluster.Index(ctx, c.src, store, cluster.OwnedByTiller, see)
			if err != nil {
				return nil, err
			}
			all = append(all, slices.DeleteFunc(found, c.passesOver)...)
		}
	}
	return all, nil
}

// passesOver reports a history in a store that its Tiller has moved from, unless the user asks for that kind of store.
func (c *tillerIndex) passesOver(h *cluster.History) bool {
	if c.settings.Tiller.Driver != "" || !c.controllers.LeftOver(h.Store) {
		return false
	}
	f := ruleLeftOver.At("", 0, "the Tiller of %s no longer uses %s", h.Store.Namespace, h.Store)
	if !slices.Contains(c.findings, f) {
		c.findings = append(c.findings, f)
	}
	return true
}

func (c *tillerIndex) searches(store cluster.Store) bool {
	want := c.settings.Tiller
	return (want.Namespace == "" || want.Namespace == store.Namespace) && (want.Driver == "" || want.Driver == store.Driver)
}

func (c *tillerIndex) findTillers(ctx context.Context) error {
	c.controllers, c.unseen = cluster.FindControllers(ctx, c.src, "")
	if namespace := c.settings.Tiller.Namespace; apierrors.IsForbidden(c.unseen) && namespace != "" {
		c.controllers, c.unseen = cluster.FindControllers(ctx, c.src, namespace)
		// Only some of the operators would mislead.
		c.controllers.Operators = nil
	}
	if c.unseen != nil {
		if !cluster.Refused(c.unseen) {
			return c.unseen
		}
		c.findings = append(c.findings, ruleUnchecked.At("", 0, "a Tiller with records in SQL or memory would go unnoticed: %v", c.unseen))
	}
	for _, t := range c.controllers.Tillers {
		if t.Unreadable && c.searches(t.Store) {
			c.findings = append(c.findings, ruleUnsupported.At("", 0, "%s", t.WhyUnreadable()))
		}
	}
	return nil
}

// dropOtherNamespaces applies Selection.Namespace, which only a payload can answer. A corrupt release stays, to be
// reported.
func (c *tillerIndex) dropOtherNamespaces(ctx context.Context) error {
	if c.settings.Namespace == "" {
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(c.settings.concurrency())
	for _, j := range c.jobs {
		group.Go(func() error {
			rel, err := cluster.Summarize(ctx, c.src, j.index)
			j.Namespace = rel.Namespace
			return err
		})
	}
	err := group.Wait()
	c.jobs = slices.DeleteFunc(c.jobs, func(j *job) bool { return j.Namespace != "" && j.Namespace != c.settings.Namespace })
	return err
}

// checkNames fails on a name that selected nothing.
func (c *tillerIndex) checkNames() error {
	for _, name := range c.settings.Names {
		if slices.ContainsFunc(c.jobs, func(j *job) bool { return j.Name == name }) || slices.Contains(c.settings.otherNames, name) {
			continue
		}
		var known []string
		for _, h := range c.all {
			known = append(known, h.Name)
		}
		if slices.Contains(known, name) {
			return fmt.Errorf("--namespace or --label leaves out the release %q", name)
		}
		var message strings.Builder
		fmt.Fprintf(&message, "there are no Helm v2 records of a release %q%s", name, suggest.Hint(name, known))
		for _, f := range c.findings {
			message.WriteString("; " + f.Message)
		}
		return fmt.Errorf("%s; `migrate storage convert` lists the releases", message.String())
	}
	if len(c.settings.Names) > 0 {
		// Whoever names releases has all that they asked for.
		c.findings = slices.DeleteFunc(c.findings, ruleUnsupported.Raised)
	}
	return nil
}

func (c *tillerIndex) findNamesakes(ctx context.Context) error {
	count, selected := map[string]int{}, map[string]bool{}
	for _, h := range c.all {
		count[h.Name]++
	}
	for _, j := range c.jobs {
		selected[j.Name] = true
	}
	for _, h := range c.all {
		if count[h.Name] > 1 && selected[h.Name] {
			rel, err := cluster.Summarize(ctx, c.src, h)
			if err != nil {
				return err
			}
			c.namesakes = append(c.namesakes, cluster.Release{Name: rel.Name, Namespace: rel.Namespace, Store: rel.Store})
		}
	}
	return nil
}

func (c *tillerIndex) checkCollision(j *job) {
	for _, other := range c.namesakes {
		if other.Name == j.Name && other.Namespace == j.Namespace && other.Store != j.Tiller {
			j.raise(ruleCollision, "its records are in %s, and those of a namesake in %s", j.Tiller, other.Store)
		}
	}
}

func (c *tillerIndex) tillerRuns(store cluster.Store) bool {
	runs := func(t cluster.Tiller) bool { return t.Store == store && t.Running }
	return c.unseen != nil || slices.ContainsFunc(c.controllers.Tillers, runs)
}

type releaseKey struct {
	store cluster.Store
	name  string
}

// recheck blocks each job whose records have changed since the index was read.
func (c *tillerIndex) recheck(index []*cluster.History) {
	now := map[releaseKey][]cluster.Entry{}
	for _, h := range index {
		now[releaseKey{h.Store, h.Name}] = h.Entries
	}
	for _, j := range c.jobs {
		entries := now[releaseKey{j.Tiller, j.Name}]
		switch {
		case j.blocked() || slices.Equal(entries, j.index.Entries):
		case len(entries) > 0 && entries[len(entries)-1].Version > j.index.Latest().Version:
			j.raise(ruleTillerWrote, "Tiller has written revision %d", entries[len(entries)-1].Version)
		default:
			j.raise(ruleTillerWrote, "its records in %s have changed", j.Tiller)
		}
	}
}
