package charts

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"fluxmigrate/internal/charts/repourl"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel/packing"
)

// check returns the answer for a chart, and then one for each of its dependencies. That --charts holds a copy, or the
// cache, says nothing of what Flux v2 gets.
func (s search) check(in *Checkout, ref Ref) []Answer {
	switch ref.Kind {
	case fluxapi.HelmRepository:
		own, archive := s.checkPackaged(ref)
		return append([]Answer{own}, packedWith(archive)...)
	case fluxapi.GitRepository:
		own, holder := s.checkInGit(in, ref)
		found, err := s.chart(holder, ref)
		dependencies := s.checkDependencies(found, ref)
		failure, isFailure := errors.AsType[*packing.Failure](err)
		if isFailure && own.State == Available && !slices.ContainsFunc(dependencies, Answer.Fails) {
			own.Reply = Reply{State: NotChecked, Detail: failure.Cause}
		}
		return append([]Answer{own}, dependencies...)
	}
	return []Answer{{Ref: ref, Reply: Reply{State: NotChecked, Detail: "its source is no Helm or Git repository that is known here"}}}
}

// checkPackaged joins what the server says with the table of retirements. The chart is nil unless it was served.
func (s search) checkPackaged(ref Ref) (Answer, *chart.Chart) {
	a := Answer{Ref: ref, Retirement: repourl.Retired(ref.URL)}
	if strings.Contains(ref.URL+ref.Name+ref.Version, "$") {
		return Answer{Ref: ref, Reply: Reply{State: NotChecked, Detail: "a variable decides which chart it is"}}, nil
	}
	if !packing.IsFetchable(ref.URL) {
		a.State, a.Unsupported, a.Detail = Gone, true, "Flux v2 takes only http, https and oci URLs, and runs no Helm plugin"
		return a, nil
	}
	wanted := downloadOf(ref)
	wanted.repository = repourl.Current(ref.URL)
	got := s.downloads.chart(wanted, s.asks)
	a.Reply = got.Reply
	known, isArchive := a.Retirement, wanted.repository != ref.URL
	switch {
	case known == nil || a.State == Moved:
	case a.State == Available && !isArchive:
		a.Retirement = nil
	case a.State == Gone && (known.Successor == "" || isArchive):
		a.MayBeHidden = false
	case a.State == Gone:
		wanted.repository, a.MayBeHidden = known.Successor, false
		switch there := s.downloads.chart(wanted, s.asks); there.State {
		case Available:
			a.State, a.MovedTo = Moved, known.Successor
		case Gone:
			a.Detail += ", and " + known.Successor + " lacks it too"
		default:
			a.Detail += "; " + known.Successor + " may have it, but " + there.Detail
		}
	default:
		a.Reply, a.FromTable = Reply{State: Moved, Detail: known.What, MovedTo: known.Successor, Asked: got.Asked}, true
		if got.Asked && got.State != Available {
			a.Detail += ", and " + got.Detail
		}
		if known.Fate == repourl.Closed {
			a.State = Gone
		}
	}
	if got.State != Available {
		return a, nil
	}
	return a, got.chart
}

// packedWith answers for the subcharts in an archive, to which source-controller adds none.
func packedWith(archive *chart.Chart) (answers []Answer) {
	if archive == nil {
		return nil
	}
	for _, sub := range archive.Dependencies() {
		answers = append(answers, Answer{
			Ref: Ref{Name: sub.Name(), Version: sub.Metadata.Version}, ListedIn: chartutil.ChartfileName,
			Reply: Reply{State: Available, Detail: "it is part of the chart"},
		})
	}
	return answers
}

// checkInGit also returns the checkout in which to look for the chart.
func (s search) checkInGit(in *Checkout, ref Ref) (Answer, *Checkout) {
	a := Answer{Ref: ref}
	if in.holds(ref) {
		a.Reply, in = s.checkHeld(in, ref)
	} else if in.submoduleOf(ref) == "" {
		var clone *Checkout
		clone, a.Reply = s.downloads.clone(ref, s.asks)
		in = cmp.Or(clone, in)
		if clone != nil && !clone.holds(ref) {
			a.State, a.Detail = Gone, "the repository has no chart there at "+ref.Revision
		}
	}
	if submodule := in.submoduleOf(ref); submodule != "" && (!ref.Packer.Submodules || !in.holds(ref)) {
		a.Reply = Reply{State: NotChecked, Detail: "it is in the submodule " + submodule}
		if !ref.Packer.Submodules {
			a.Submodule = submodule
		}
	}
	return a, in
}

// checkHeld answers for a chart whose path the checkout has. Flux v2 reads the remote at the release's revision, of
// which the checkout says nothing unless that is what fluxd syncs.
func (s search) checkHeld(in *Checkout, ref Ref) (Reply, *Checkout) {
	clone, reply := s.downloads.clone(ref, s.asks)
	isSynced := ref.URL == "" || (in.IsSynced != nil && in.IsSynced(ref))
	isLost := reply.State == Gone && !reply.MayBeHidden
	switch {
	case clone != nil && !clone.holds(ref) && clone.submoduleOf(ref) == "":
		reply.State, reply.Detail = Gone, "this checkout has it, but the repository has no chart there at "+ref.Revision
		reply.Unpushed = true
	case clone != nil && clone.holds(ref) && !isSynced:
		return reply, clone
	case clone != nil, isLost:
	case isSynced: // The user may have no key at hand, which is no news about a chart that is here.
		reply = Reply{State: Available, Detail: "it is in this checkout"}
	case !reply.Asked:
		reply.Detail = "this checkout has that path, but is not known to be of that repository and revision"
	}
	return reply, in
}

// checkDependencies answers for those of a chart in Git. found may be nil.
func (s search) checkDependencies(found *Chart, ref Ref) []Answer {
	if found == nil {
		return nil
	}
	if found.Committed == nil {
		return packedWith(found.Chart)
	}
	listing := chartutil.ChartfileName
	if slices.ContainsFunc(found.Committed.Raw, func(f *chart.File) bool { return f.Name == "requirements.yaml" }) {
		listing = "requirements.yaml"
	}
	answers := packedWith(found.Committed)
	for _, d := range ref.Packer.Subcharts(found.Committed).Wanted {
		a := Answer{Ref: Ref{Kind: fluxapi.HelmRepository, URL: d.Repository, Name: d.Name, Version: d.Version, Packer: ref.Packer}}
		_, isLocal := packing.LocalPath(d)
		switch {
		case !isLocal:
			a, _ = s.checkPackaged(a.Ref)
		case found.Chart != nil && !slices.Contains(found.Unfetched, d.Name):
			a.Reply = Reply{State: Available, Detail: "it is in the chart's Git repository"}
		default:
			a.Reply = Reply{State: NotChecked, Detail: "its folder was not read"}
		}
		answers = append(answers, a)
	}
	for i := range answers {
		answers[i].ListedIn = path.Join(ref.Name, listing)
	}
	return answers
}
