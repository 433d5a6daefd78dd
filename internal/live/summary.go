package live

import (
	"slices"
	"strings"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	unowned = rules.Declare(rules.Rule{
		ID: "release-without-owner", Severity: report.Note, Scope: report.ScopeCluster,
		Title:  "A Helm release has no object that stands for it",
		Why:    "It was installed by hand or by another tool, or its object is gone. It keeps running, and Flux v2 will not manage it.",
		Remedy: "Write a HelmRelease for it if Flux should. If Tiller holds it, run `migrate storage convert` before you remove Tiller.",
	})
	tillersCollide = rules.Declare(rules.Rule{
		ID: "tillers-collide", Severity: report.Warning, Scope: report.ScopeCluster,
		Title:  "Two Tillers have a release of one name in one namespace",
		Why:    "Helm v3 keeps a release in its own namespace, so it can hold only one of them.",
		Remedy: "Find out which one runs, and convert only that: `migrate storage convert NAME --tiller-ns NAMESPACE`.",
	})
	tillerUnsupported = rules.Declare(rules.Rule{
		ID: "tiller-not-readable", Severity: report.Warning, Scope: report.ScopeCluster,
		Title:  "A Tiller keeps its records in SQL or in memory",
		Why:    "Its releases are missing from this report, and `migrate storage convert` cannot move them.",
		Remedy: cluster.HowToReadSQL + " Move releases that are in memory by other means before the hand-over.",
	})
	notSeen = rules.Declare(rules.Rule{
		ID: "cluster-not-seen", Severity: report.Warning, Scope: report.ScopeCluster,
		Title:  "A part of the cluster could not be read",
		Why:    "What this report does not list may still be there.",
		Remedy: "Get the permission, or mend the record, that the message names. Then run this again.",
	})
	notDumped = rules.Declare(rules.Rule{
		ID: "not-in-dump", Severity: report.Note, Scope: report.ScopeCluster,
		Title:  "The dump has no object of some kind",
		Why:    "A dump cannot tell whether the cluster has none or they were left out, so nothing is concluded from their absence.",
		Remedy: "If the cluster has some, dump them too and repeat --from, or use --cluster.",
	})
)

// summarize describes what concerns no one release of the tree. It runs once those are matched.
func (m *matcher) summarize() {
	l := m.repo.Live
	s := &l.Summary
	s.Source, s.Kubernetes, s.Flux, s.Clusters = m.Source, m.Server.Version, m.Flux.Release(), l.Clusters
	raise := func(rule *rules.Rule, format string, args ...any) {
		l.Findings = append(l.Findings, rule.At("", 0, format, args...))
	}
	var unsupported []string
	for _, t := range m.Tillers {
		row := report.Tiller{Namespace: t.Store.Namespace, Storage: string(t.Store.Driver), Supported: !t.Unreadable, Running: t.Running}
		for _, h := range m.V2 {
			if h.Store == t.Store {
				row.Releases++
			}
		}
		s.Tillers = append(s.Tillers, row)
		if !row.Supported {
			unsupported = append(unsupported, t.WhyUnreadable())
			raise(tillerUnsupported, "%s", t.WhyUnreadable())
		}
	}
	for _, c := range m.Collisions {
		stores := make([]string, len(c.Stores))
		for i, store := range c.Stores {
			stores[i] = store.String()
		}
		raise(tillersCollide, "%s/%s is in %s", c.Namespace, c.Name, rules.List(stores))
	}
	for _, g := range m.Gaps {
		s.Unseen = append(s.Unseen, string(g.Topic)+": "+g.Reason)
		if !slices.Contains(unsupported, g.Reason) {
			raise(notSeen, "%s: %s", g.Topic, g.Reason)
		}
	}
	if absent := m.absentFromDump(); len(absent) > 0 {
		s.Unseen = append(s.Unseen, "the dump has no "+strings.Join(absent, ", no "))
		raise(notDumped, "it has no %s", strings.Join(absent, ", no "))
	}
	for _, h := range m.histories {
		if m.taken[h] || len(m.askers[h.id()]) > 0 || (h.Namespace == "" && m.asksForName(h.Name)) {
			continue
		}
		s.Unowned = append(s.Unowned, h.row())
		if h.installed() && m.Complete(cluster.TopicLegacy) && m.Complete(cluster.TopicHelmReleases) {
			raise(unowned, "Helm %s holds %s in %s", h.helm, h.id(), h.Store)
		} else if h.installed() {
			raise(unowned, "Helm %s holds %s in %s; its object may be among those that could not be read", h.helm, h.id(), h.Store)
		}
	}
}

func (m *matcher) asksForName(name string) bool {
	for id := range m.askers {
		if id.name == name {
			return true
		}
	}
	return false
}

func (m *matcher) absentFromDump() []string {
	var absent []string
	for _, part := range []struct {
		topic cluster.Topic
		found bool
	}{
		{cluster.TopicControllers, len(m.Fluxd)+len(m.Operators) > 0 || m.Flux != nil},
		{cluster.TopicLegacy, len(m.Legacy) > 0}, {cluster.TopicV2, len(m.V2) > 0}, {cluster.TopicV3, len(m.V3) > 0},
	} {
		if m.Dump && !part.found {
			absent = append(absent, string(part.topic))
		}
	}
	return absent
}
