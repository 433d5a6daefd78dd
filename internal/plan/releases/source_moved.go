package releases

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"fluxmigrate/internal/charts/repourl"
	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	chartMoved = rules.Declare(rules.Rule{
		ID: "chart-moved", Severity: report.Warning,
		Title: "A release takes its chart from the place that movedCharts declares",
		Why: "The first upgrade by Flux v2 deploys what is there. Only rendering shows that it is the chart which runs, and a " +
			"version range takes the newest version at the new place.",
		Remedy: "Read what `migrate cutover plan --fetch-charts` says of the release's objects.",
	})
	moveUnusable = rules.Declare(rules.Rule{
		ID: "move-unusable", Severity: report.Blocker,
		Title:  "Flux v2 cannot fetch a chart from the place that movedCharts declares",
		Why:    "The hand-over would wait for the chart with the old controllers stopped.",
		Remedy: "Correct the entry in .migrate.yaml.",
	})
	moveUnused = rules.Declare(rules.Rule{
		ID: "move-unused", Severity: report.Note, Scope: report.ScopeRepository,
		Title:  "An entry of movedCharts selects no legacy release",
		Why:    "Each field under `from` must be as the release has it, and the first entry that selects a release decides.",
		Remedy: "Correct the entry. If its releases are converted, keep it for as long as you run `migrate verify` against them.",
	})
)

// LoginSecret is for the username and password that fluxd has in its Git URL.
const LoginSecret = "flux-sync-login" //nolint:gosec // It is a name.

// followMoves gives the release, and each of its documents, the chart that movedCharts declares for it.
func followMoves(repo *inventory.Repository, r *release) {
	if len(repo.Config.Moves) == 0 {
		return
	}
	for _, doc := range r.documents {
		if doc.spec != r.spec {
			followMove(repo, r, doc.spec)
		}
	}
	r.destination = followMove(repo, r, r.spec)
}

func followMove(repo *inventory.Repository, r *release, spec *legacy.Spec) *inventory.Destination {
	was := config.Location{Repository: spec.Chart.Repository, Name: spec.Chart.Name, Version: spec.Chart.Version}
	if spec.FromGit() {
		was = config.Location{Path: chartPath(r, spec)}
		was.Git, was.Ref = gitLocation(r, spec)
	}
	to := repo.DestinationOf(r.Object, was)
	if to == nil || (!spec.FromGit() && was.Repository == "") { // A base may leave the source to its patches.
		return nil
	}
	address, hasLogin := to.WithoutLogin()
	chart := legacy.Chart{
		Repository: to.Repository, Name: to.Name, Version: to.Version, Git: address, Ref: to.Ref, Path: to.Path,
		PullSecret: spec.Chart.PullSecret, SkipDepUpdate: spec.Chart.SkipDepUpdate,
	}
	moved := &legacy.Moved{From: was, Secret: to.Move.Secret, Insecure: to.Move.Insecure}
	switch {
	case moved.Secret != "":
	case hasLogin:
		moved.Secret = LoginSecret
	case to.Own && to.Fluxd != nil && !strings.HasPrefix(address, "http"): // The operator's key may be for another repository.
		moved.Secret = cmp.Or(to.Fluxd.SSHSecret, to.Fluxd.Flag("k8s-secret-name"), repo.Config.GitSecret, DefaultSSHSecret)
	case !to.Own && sameServer(was.Git, address): // No other server gets the credentials.
		chart.SecretName, chart.SecretNamespace = spec.Chart.SecretName, spec.Chart.SecretNamespace
	}
	if chart.SecretName == "" && moved.Secret == "" {
		moved.DroppedSecret = spec.Chart.SecretName
	}
	spec.Chart, spec.Moved = chart, moved
	return to
}

func sameServer(a, b string) bool {
	first, errFirst := url.Parse(a)
	second, errSecond := url.Parse(b)
	return errFirst == nil && errSecond == nil && first.Scheme == second.Scheme && strings.EqualFold(first.Host, second.Host)
}

// followsItsCommits reports whether a commit to its source should upgrade a release, as it did under the operator.
func followsItsCommits(spec *legacy.Spec) bool {
	return wasInGit(spec) && spec.FromGit() && (spec.Moved == nil || !config.IsArchive(spec.Chart.Path))
}

// withMovedSecret gives a source the Secret that its move names, which is to be beside the source.
func withMovedSecret(key sourceKey, spec *legacy.Spec) sourceKey {
	if spec.Moved != nil && spec.Moved.Secret != "" && key.kind != nil {
		key.secret, key.secretNamespace = spec.Moved.Secret, ""
	}
	return key
}

// checkMovedFile blocks a release whose values file does not come along with its chart, and reports whether it did.
func checkMovedFile(r *release, ref legacy.ValuesRef, where fieldPath) bool {
	isLost := wasInGit(r.spec) && !followsItsCommits(r.spec)
	if isLost {
		r.add(chartFileBlocked, where, "%s is in the chart's folder, and the chart moves to an archive", ref.Path)
	}
	return isLost
}

// wasInGit reports whether the operator took a chart from Git, wherever it is now.
func wasInGit(spec *legacy.Spec) bool {
	if spec.Moved != nil {
		return spec.Moved.From.IsInGit()
	}
	return spec.FromGit()
}

// checkMove reports a release's move, and whether the new place is known well enough to be checked as a source.
func checkMove(opt *options, r *release) bool {
	to, moved := r.destination, r.spec.Moved
	if to == nil {
		return true
	}
	if problem, remedy := moveProblem(opt, to); problem != "" {
		r.addAt(config.FileName, to.Move.Line, moveUnusable, "%s", problem).Remedy = remedy
		return false
	}
	f := r.add(chartMoved, inSpec("chart"), "its chart moves from %s to %s", describeLocation(moved.From), describeLocation(to.Location))
	if moved.DroppedSecret != "" {
		f.Message += "; the Secret " + moved.DroppedSecret + " is for the old server, and is not used"
	}
	if leavesAccessBehind(r) {
		f.Message += "; the operator's login or certificates are for the old address, and the new source has none"
		f.Remedy = "If the new place is private, add `secretRef: NAME` to the entry's `to`. " + f.Remedy
	}
	if to.Own {
		f.Remedy = fmt.Sprintf("Commit %s to %s and push it before the hand-over, which fetches it from there. %s",
			to.Path, strings.TrimPrefix(to.Ref, "refs/heads/"), f.Remedy)
	}
	return true
}

// leavesAccessBehind reports whether a chart came from a private address, and goes to one for which nothing is set.
func leavesAccessBehind(r *release) bool {
	isPrivate := func(l config.Location) bool {
		remote, _ := r.operator.Remote(l.Git)
		return holdsCredentials(l.Repository+l.Git) || remote.InNetrc || r.operator.Repository(l.Repository).IsPrivate()
	}
	to := r.destination
	hasAccess := to.Own || r.spec.Moved.Secret != "" || r.spec.Chart.SecretName != "" ||
		strings.HasPrefix(repourl.Git(to.Git), "ssh://") || r.operator.Repository(to.Repository).IsPrivate()
	return isPrivate(r.spec.Moved.From) && !hasAccess
}

func moveProblem(opt *options, to *inventory.Destination) (problem, remedy string) {
	if to.Move.Insecure && !opt.target.Has(fluxapi.InsecureRegistries) {
		return fmt.Sprintf("Flux %s cannot reach a registry over plain HTTP", opt.target.Name),
			"Serve the registry over HTTPS and remove `insecure`, or move to Flux " + fluxapi.InsecureRegistries.Since() + "."
	}
	if !to.Own {
		return "", ""
	}
	file, _ := opt.repo.Tree.Resolve(to.Move.To.Path)
	switch {
	case to.Git == "":
		return "the URL of this repository is not known, or the release's clusters disagree on it",
			"Pass --git-url, or add git and ref to the entry's `to`."
	case to.Ref == "":
		return "the branch of this repository is not known, or the release's clusters disagree on it", "Add ref to the entry's `to`."
	case opt.repo.Stream:
		return "", ""
	case !opt.repo.Tree.Exists(file):
		return "this repository has no " + to.Move.To.Path,
			"Put the chart there, as `migrate charts rescue --write` does. The path counts from the folder of .migrate.yaml."
	case opt.repo.Tree.IsIgnored(file):
		return "Git ignores " + to.Move.To.Path + ", so it would not be committed", "Add the line `!" + to.Move.To.Path + "` to .gitignore."
	}
	return "", ""
}

func describeLocation(l config.Location) string {
	if l.IsPackaged() {
		return fmt.Sprintf("%s %s in %s", l.Name, l.Version, rules.RedactURL(l.Repository))
	}
	return fmt.Sprintf("%s in %s", l.Path, cmp.Or(rules.RedactURL(l.Git), "the operator's repository"))
}

// checkUnusedMoves names the entries that no release follows, since a misspelt one would otherwise do nothing in silence.
func checkUnusedMoves(x *index) {
	used := map[int]bool{}
	for _, r := range x.all {
		if r.destination != nil {
			used[r.destination.Index] = true
		}
	}
	for i, move := range x.repo.Config.Moves {
		if !used[i] && len(x.all) > 0 {
			x.report(moveUnused.At(config.FileName, move.Line, "no legacy release follows the entry"))
		}
	}
}
