// Package availability turns the answers of package charts into findings, so that `charts check`, `inspect`, `convert`
// and the cut-over say the same of a chart. It makes no request.
package availability

import (
	"fmt"
	"strings"

	"fluxmigrate/internal/charts"
	"fluxmigrate/internal/charts/repourl"
	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	// Gone blocks a release whose chart, or one of its dependencies, is not where it is named.
	Gone = rules.Declare(rules.Rule{
		ID: "chart-gone", Severity: report.Blocker, Harm: report.StopsRelease, Unit: "source",
		Title: "Flux v2 cannot get a chart from its address",
		Why:   "The operator runs it from its cache. Flux v2 must fetch it again, and never takes the release over without it.",
		Remedy: "Recover the chart from the release's record with `migrate charts rescue`, and name its new place under " +
			config.MovedChartsKey + " in " + config.FileName + ".",
	})
	// NotBuilt blocks a release whose chart source-controller refuses.
	NotBuilt = rules.Declare(rules.Rule{
		ID: "chart-not-built", Severity: report.Blocker,
		Title:  "Flux v2 cannot build a release's chart",
		Why:    "source-controller packs a chart by other rules than the Helm Operator. Without a chart, the release is never handed over.",
		Remedy: "Change the chart so that both can pack it, and release that with the Helm Operator first.",
	})
	// Retired is raised for a repository in the table of retirements.
	Retired = rules.Declare(rules.Rule{
		ID: "retired-repository", Severity: report.Warning, Scope: report.ScopeRepository, Harm: report.StopsRelease, Unit: "source",
		Title: "A chart comes from a retired repository",
		Why: "The address is shut, or has dropped old versions, and Flux v2 must fetch the chart again. For Helm's stable " +
			"and incubator repositories the source gets the address of their archive, where charts get no more fixes.",
		Remedy: "Move to the chart's maintained successor after the hand-over.",

		Question: "Where will the charts of retired repositories come from?",
		Answer:   "From an archive or a new address, until each has a successor. The command says which are still served.",
		Settle:   "migrate charts check --fetch-charts",
	})
	dependencyRetired = rules.Declare(rules.Rule{
		ID: "chart-dependency-retired", Severity: report.Warning, Harm: report.StopsRelease,
		Title:  "A chart's dependency comes from a retired repository",
		Why:    "The address is shut, or has dropped old versions. Without the dependency, Flux v2 builds no chart.",
		Remedy: "Write an address that has it in the chart's dependencies and in its lock file, or commit the subchart in charts/.",
	})
	needsAccess = rules.Declare(rules.Rule{
		ID: "chart-needs-access", Severity: report.Warning, Harm: report.StopsRelease,
		Title: "A chart is not served without credentials or a certificate",
		Why:   "Flux v2 gets it only if its source has them, and it is not known whether the chart is still there.",
		Remedy: "Give the source a secretRef or a certSecretRef. To check the chart from here with --fetch-charts, log in " +
			"with `helm repo add`, `helm registry login`, .netrc or an SSH agent.",
	})
	ownLogin = rules.Declare(rules.Rule{
		ID: "chart-read-with-own-login", Severity: report.Warning,
		Title:  "A chart was fetched with your own credentials",
		Why:    "Its source is not known to have any, and Flux v2 does not get yours.",
		Remedy: "Give the source a secretRef or a certSecretRef. For a dependency, add a HelmRepository with its URL beside the HelmChart.",
	})
	notChecked = rules.Declare(rules.Rule{
		ID: "chart-not-checked", Severity: report.Warning,
		Title:  "A chart's server gave no answer",
		Why:    "It was silent, busy or out of reach from here. That does not show that the chart is gone, or that it is there.",
		Remedy: "Try again later, or from a machine that reaches what the cluster does.",
	})
	inSubmodule = rules.Declare(rules.Rule{
		ID: "chart-in-submodule", Severity: report.Warning,
		Title:  "A chart is in a Git submodule",
		Why:    "The operator checked out no submodules, so it never fetched this chart. Flux v2 does only if it is told to.",
		Remedy: "Set `recurseSubmodules: true` on the GitRepository. Flux v2 then deploys the chart; `helm list` shows what runs now.",
	})
)

// Purpose decides what the table of retirements blocks by itself. What a server has said blocks for every purpose.
type Purpose int

// The purposes.
const (
	// Converting is never blocked by the table, as to write the manifests harms nothing.
	Converting Purpose = iota
	// Inspecting is blocked by a chart that is gone.
	Inspecting
	// HandingOver is also blocked by one that has left the address in its source.
	HandingOver
)

// Use is what is known of the release that needs a chart.
type Use struct {
	Purpose Purpose
	// HasSecret is true if the chart's own source has credentials.
	HasSecret bool
	Operator  inventory.Operator
	// Private reports whether a Flux v2 source has credentials for a dependency's URL. It may be nil.
	Private func(url string) bool
}

// HasCredentials reports whether Flux v2 is to get credentials for an answer's address, as far as is known.
func (u Use) HasCredentials(a charts.Answer) bool {
	address := a.Ref.URL
	if a.Ref.Kind == fluxapi.GitRepository {
		remote, _ := u.Operator.Remote(address)
		return u.HasSecret || remote.InNetrc || strings.HasPrefix(repourl.Git(address), "ssh://")
	}
	if a.ListedIn == "" && u.HasSecret {
		return true
	}
	return u.Operator.Repository(address).IsPrivate() || (u.Private != nil && u.Private(address))
}

// Settle adds to an answer what the release's settings show.
func (u Use) Settle(a charts.Answer) charts.Answer {
	if a.State == charts.Gone && a.MayBeHidden && u.HasCredentials(a) {
		a.State, a.Detail = charts.NeedsAccess, a.Detail+", as some do to whoever lacks access"
	}
	if name, isAlias := aliasOf(a); isAlias {
		a.Detail = "source-controller knows no aliases"
		if address := u.Operator.AliasURL(name); address != "" {
			a.State, a.MovedTo = charts.Moved, repourl.Current(repourl.Bare(address))
		}
	}
	return a
}

func aliasOf(a charts.Answer) (name string, isAlias bool) {
	if name, isAlias = strings.CutPrefix(a.Ref.URL, "@"); isAlias {
		return name, true
	}
	return strings.CutPrefix(a.Ref.URL, "alias:")
}

// Findings returns those for the answers about one chart, with no place yet.
func (u Use) Findings(answers []charts.Answer) (findings []report.Finding) {
	for _, a := range answers {
		if f := u.finding(u.Settle(a)); f.Rule != "" {
			findings = append(findings, f)
		}
	}
	return findings
}

// finding is zero if there is nothing to say.
func (u Use) finding(a charts.Answer) report.Finding {
	raise := func(rule *rules.Rule, detail string) report.Finding {
		return rule.At("", 0, "%s: %s", subject(a), detail)
	}
	switch {
	case a.Submodule != "":
		return inSubmodule.At("", 0, "its chart %s is in the submodule %s, which the operator never fetched", a.Ref.Name, a.Submodule)
	case a.Unsupported && a.ListedIn != "":
		return unsupportedDependency(a)
	case a.State == charts.Gone || a.State == charts.Moved:
		f := raise(Gone, Describe(a))
		switch {
		case u.blocks(a):
		case a.ListedIn == "":
			f = raise(Retired, Describe(a))
		default:
			f = dependencyRetired.At("", 0, "it fetches %s from there, %s: %s", a.Ref.Name, rules.RedactURL(a.Ref.URL), Describe(a))
		}
		f.Remedy = remedy(a)
		if a.FromTable && a.ListedIn == "" { // One entry of movedCharts covers the whole repository.
			f.Subject = rules.RedactURL(repourl.Bare(a.Ref.URL))
		}
		if Retired.Raised(f) && a.MovedTo != "" && a.FromTable && a.Retirement.Fate != repourl.Archived {
			f.Settle = fmt.Sprintf("%s: [%s]", config.MovedChartsKey, moveFor(a))
		}
		if a.FromTable && !a.Asked && a.Retirement.Fate != repourl.Archived {
			f.Remedy += " --fetch-charts shows whether the server still has the chart."
		}
		return f
	case a.State == charts.NeedsAccess && a.ArchiveHost != "":
		return raise(needsAccess, a.Detail+", on "+a.ArchiveHost+", which gets a login only with passCredentials: true")
	case a.State == charts.NeedsAccess:
		return raise(needsAccess, a.Detail)
	case a.State == charts.NotChecked && a.Asked:
		return raise(notChecked, a.Detail)
	case a.State == charts.Available && a.WithLogin && !u.HasCredentials(a):
		return raise(ownLogin, "its source has no Secret")
	}
	return report.Finding{}
}

func (u Use) blocks(a charts.Answer) bool {
	return a.Fails() && (!a.FromTable || u.Purpose == HandingOver || (u.Purpose == Inspecting && a.State == charts.Gone))
}

// Describe says why a chart has its state, and where it is now.
func Describe(a charts.Answer) string {
	text := a.Detail
	if a.FromTable {
		text += " (" + a.Retirement.Source + ")"
	}
	switch {
	case a.MovedTo == "":
		return text
	case !a.Fails():
		return text + "; the full index is " + a.MovedTo
	}
	return text + "; it is at " + a.MovedTo
}

func subject(a charts.Answer) string {
	if a.FromTable && a.ListedIn == "" { // All the releases of that repository then make one item of a report.
		return repourl.Bare(a.Ref.URL)
	}
	name := strings.TrimSpace(a.Ref.Name + " " + a.Ref.Version)
	if a.ListedIn != "" {
		name = "its dependency " + name
	}
	return name + " in " + rules.RedactURL(a.Ref.URL)
}

func unsupportedDependency(a charts.Answer) report.Finding {
	f := NotBuilt.At("", 0, "its dependency %s comes from %s, which is no http, https or oci URL", a.Ref.Name, rules.RedactURL(a.Ref.URL))
	switch name, isAlias := aliasOf(a); {
	case a.MovedTo != "":
		f.Message += fmt.Sprintf("; write %s in %s", a.MovedTo, a.ListedIn)
		f.Remedy = fmt.Sprintf("Write %s, which the operator has for that alias, in %s. Then run `helm dependency update` "+
			"if the chart has a lock file.", a.MovedTo, a.ListedIn)
	case isAlias:
		f.Remedy = fmt.Sprintf("Write the URL that the operator's repositories.yaml has for %s in %s and in its lock file.",
			name, a.ListedIn)
	default:
		f.Remedy = "Flux v2 runs no Helm plugin, so it reads no bucket. Serve the dependency over HTTPS or from an OCI registry " +
			"and write that in " + a.ListedIn + ", or commit the subchart in charts/."
	}
	return f
}

func remedy(a charts.Answer) string {
	advice := ""
	if a.Retirement != nil && a.Retirement.Advice != "" {
		advice = a.Retirement.Advice + " "
	}
	switch {
	case a.ListedIn != "" && a.MovedTo != "":
		return fmt.Sprintf("%sWrite %s in %s and in its lock file.", advice, a.MovedTo, a.ListedIn)
	case a.ListedIn != "":
		return advice + "Commit the subchart in charts/, or recover the whole chart with `migrate charts rescue`."
	case a.Unpushed:
		return "Commit the chart to " + strings.TrimPrefix(a.Ref.Revision, "refs/heads/") + " and push it before the hand-over, " +
			"which fetches it from there. If it is there already, run `git fetch`; if it is at another ref, correct the ref."
	case a.Ref.Kind == fluxapi.GitRepository:
		return "Correct the URL, ref or path if the chart is still in Git; write a tag as refs/tags/NAME. Otherwise: " + Gone.Remedy
	case a.MovedTo == "":
		return advice + Gone.Remedy
	case a.FromTable && a.Retirement.Fate == repourl.Archived:
		return "`migrate convert` writes the new address. In a HelmRepository that is there already, write it yourself."
	}
	return fmt.Sprintf("%sTo use the new address, add `- %s` under %s in %s before you convert, or write it in the HelmRepository.",
		advice, moveFor(a), config.MovedChartsKey, config.FileName)
}

// moveFor is the entry of movedCharts that leads to a chart's new address.
func moveFor(a charts.Answer) config.Move {
	move := config.Move{From: config.Location{Repository: repourl.Bare(a.Ref.URL)}, To: config.Location{Repository: a.MovedTo}}
	if strings.HasPrefix(a.MovedTo, "oci://") { // The index says so of this chart alone.
		move.From.Name, move.From.Version = a.Ref.Name, a.Ref.Version
	}
	return move
}
