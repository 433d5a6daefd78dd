package releases

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/place"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

var (
	noPlace = rules.Declare(rules.Rule{
		ID: "no-place-for-source", Severity: report.Blocker,
		Title:  "No folder gives each cluster a source exactly once",
		Why:    "A source outside a cluster's paths is never applied, and one that it gets twice fails the whole sync.",
		Remedy: "Add a folder that each of these clusters syncs once, and pass it to --sources-dir.",
	})
	sourcesDirApart = rules.Declare(rules.Rule{
		ID: "sources-dir-not-applied", Severity: report.Warning,
		Title:  "A release's cluster or overlay does not apply --sources-dir",
		Why:    "Until something applies its source, the release gets no chart and is not handed over.",
		Remedy: "Add the folder to what Flux v2 syncs there, or leave out --sources-dir.",
	})
	sshSecret = rules.Declare(rules.Rule{
		ID: "ssh-secret-needed", Severity: report.Warning,
		Title:  "An SSH source needs a Secret with a key and known_hosts",
		Why:    "The operator had one key and its image's host keys. Flux v2 needs both beside each source, even for a public repository.",
		Remedy: "Create the Secret before the hand-over, with the keys identity and known_hosts.",
	})
	loginSecret = rules.Declare(rules.Rule{
		ID: "source-secret-needed", Severity: report.Warning,
		Title:  "A source needs its Secret beside it",
		Why:    "Flux v2 reads a source's credentials only from the source's own namespace, and gets no chart without them.",
		Remedy: "Create the Secret there before the hand-over, with the keys username and password.",
	})
	repositoryLogin = rules.Declare(rules.Rule{
		ID: "repository-credentials", Severity: report.Note,
		Title:  "Credentials for chart repositories do not show in releases",
		Why:    "The operator took them from its repositories.yaml, by URL. Flux v2 needs them on each HelmRepository.",
		Remedy: "Give each private HelmRepository a secretRef, and a certSecretRef if it needs certificates.",
	})
	sourceRenamed = rules.Declare(rules.Rule{
		ID: "source-transformed", Severity: report.Note,
		Title:  "Kustomize renames or moves a source",
		Why:    "The overlay has no place that its namespace or name prefix does not reach, so sourceRef names the built object.",
		Remedy: "If you change the overlay's namespace or prefix, change sourceRef with it.",
	})
	sourceReused = rules.Declare(rules.Rule{
		ID: "source-reused", Severity: report.Note,
		Title:  "A release uses a source that is there already",
		Why:    "It has the same URL and ref, and the same cluster applies it.",
		Remedy: "Nothing.",
	})
)

// supply decides which source each release names, and writes those that are new. It plans for unselected releases too,
// so that converting in steps puts each source where converting at once would.
func (a *attempt) supply() {
	byName := func(x, y *source) int { return cmp.Or(cmp.Compare(x.name, y.name), cmp.Compare(x.kind, y.kind)) }
	toWrite := map[*place.Folder][]*source{}
	var order []*place.Folder
	for _, s := range slices.SortedFunc(maps.Values(a.sources.wanted), byName) {
		users := slices.DeleteFunc(slices.Clone(s.users), func(r *release) bool { return r.family.blocked || a.reuse(s, r) })
		if !slices.ContainsFunc(users, func(r *release) bool { return r.family.selected }) {
			continue
		}
		for _, at := range a.placeSource(s, users) {
			if toWrite[at] == nil {
				order = append(order, at)
			}
			toWrite[at] = append(toWrite[at], s)
		}
	}
	if !a.failed() {
		for _, at := range order {
			a.writeSources(at, toWrite[at])
		}
	}
}

// sourceFor returns the source that a release names if its spec is the given one.
func (a *attempt) sourceFor(r *release, spec *legacy.Spec) (manifest.ID, bool) {
	key, _ := r.sourceOf(spec)
	if key == r.source {
		return a.source[r], true
	}
	// A later patch replaces this one, so it may not exist.
	id := manifest.ID{Kind: key.kind, Namespace: a.sourceNamespace}
	if s := a.sources.wanted[key]; s != nil {
		id.Name = s.name
	} else if key.kind != "" {
		id.Name = key.candidates()[0]
	}
	return id, key.kind != ""
}

// reuse points a release at an existing source that all its clusters apply, if there is one.
func (a *attempt) reuse(s *source, r *release) bool {
	fitting := slices.DeleteFunc(slices.Clone(a.sources.existing[s.location()]), func(o *inventory.Object) bool {
		// Someone who names a namespace may keep tenants apart. Only the release's own overlay moves a source out of it.
		allowed := o.ID.Namespace == a.sourceNamespace || (r.Overlay != nil && o.Overlay == r.Overlay && isSourcesFile(o)) ||
			(a.repo.Config.SourceNamespace == "" && !isSourcesFile(o))
		return !allowed || !a.fits(s, o)
	})
	rank := func(o *inventory.Object) int {
		return count([]bool{o.Overlay != r.Overlay, o.ID.Namespace != a.sourceNamespace}, func(b bool) bool { return b })
	}
	slices.SortStableFunc(fitting, func(x, y *inventory.Object) int { return rank(x) - rank(y) })
	for _, o := range fitting {
		if slices.ContainsFunc(r.Clusters, func(c *inventory.Cluster) bool {
			return !slices.ContainsFunc(fitting, func(other *inventory.Object) bool { return other.ID == o.ID && place.AppliedBy(other, c) })
		}) {
			continue
		}
		a.source[r] = manifest.ID{Kind: o.ID.Kind, Namespace: o.ID.Namespace, Name: o.ID.Name}
		if r.family.selected && !isSourcesFile(o) {
			a.note(r, r.finding(sourceReused, inSpec("chart"), "it uses %s %s of %s", o.ID.Kind, o.ID, o.Origin.File.Path))
		} else if r.family.selected {
			a.noteSecret(s, r)
		}
		if r.family.selected && r.Clusters[0].Assumed && r.Overlay == nil {
			a.findings = append(a.findings, place.PathsUnknown.At(o.Origin.File.Path, 1, "the cluster of these releases is taken to apply this file"))
		}
		return true
	}
	return false
}

// placeSource chooses where a source goes, and returns the folders that a selected release needs.
func (a *attempt) placeSource(s *source, users []*release) []*place.Folder {
	id := manifest.ID{Kind: s.kind, Namespace: a.sourceNamespace, Name: s.name}
	taken := map[place.Slot]bool{}
	for _, o := range a.sources.existing[s.location()] {
		if manifest.IDOf(o.Origin.Node).Name != s.name {
			continue
		}
		taken[place.Slot{Overlay: o.Overlay}] = true
		for _, c := range o.Clusters {
			taken[place.Slot{Cluster: c, ID: manifest.ID{Kind: s.kind, Namespace: o.ID.Namespace, Name: o.ID.Name}}] = true
		}
	}
	for _, r := range users {
		a.source[r] = id
	}
	hasIt := func(c *inventory.Cluster) bool { return taken[place.Slot{Cluster: c, ID: id}] }
	demands := place.Demands(users, func(r *release) (*inventory.Object, []*inventory.Cluster) {
		return r.Object, slices.DeleteFunc(slices.Clone(r.Clusters), hasIt)
	})
	if given := a.places.Given; given != nil {
		return a.assign(s, id, []*place.Candidate{a.override(given, id, demands)}, demands)
	}
	chosen, ok := place.Choose(a.places.Candidates(id, demands), demands, taken)
	if !ok {
		for _, r := range users {
			r.add(noPlace, inSpec("chart"), "it needs %s %s", s.kind, s.name)
		}
		return nil
	}
	return a.assign(s, id, chosen, demands)
}

// override serves every demand from --sources-dir, on the user's word.
func (a *attempt) override(at *place.Folder, id manifest.ID, demands []*place.Demand) *place.Candidate {
	o := cmp.Or(at.Candidate(id, demands), &place.Candidate{Folder: at, Serves: map[*place.Demand]manifest.ID{}})
	for _, d := range demands {
		if o.Meets(d) {
			continue
		}
		o.Serves[d] = id
		for _, r := range a.releasesOf(d.Users) {
			a.declared[r] = append(a.declared[r], verify.Sources)
			if (!d.Cluster.Assumed || d.Overlay != nil) && r.family.selected {
				a.note(r, r.findingAt(path.Join(at.Dir, sourcesFile), 1, sourcesDirApart, "%s does not apply this file", d.Cluster.Name))
			}
		}
	}
	return o
}

func (a *attempt) assign(s *source, id manifest.ID, chosen []*place.Candidate, demands []*place.Demand) []*place.Folder {
	var needed []*place.Folder
	for _, d := range demands {
		o := chosen[slices.IndexFunc(chosen, func(o *place.Candidate) bool { return o.Meets(d) })]
		for _, r := range a.releasesOf(d.Users) {
			if built := nearest(o, d, r, id); built != id {
				a.source[r] = built
			}
			if !r.family.selected {
				continue
			}
			if !slices.Contains(needed, o.Folder) {
				needed = append(needed, o.Folder)
			}
			a.suppliers[o.Folder] = append(a.suppliers[o.Folder], r)
			if a.source[r] != id {
				a.note(r, r.finding(sourceRenamed, inSpec("chart"), "its source is built as %s %s", s.kind, a.source[r]))
			}
			a.noteSecret(s, r)
		}
	}
	return needed
}

// nearest returns the name of the copy that is built along with a release, as a base included twice gives two.
func nearest(o *place.Candidate, d *place.Demand, r *release, id manifest.ID) manifest.ID {
	for _, a := range o.Routes {
		if a.Layer != nil && a.Overlay == d.Overlay && r.Built.Layer.Within(a.Layer) {
			return a.Rename(id)
		}
	}
	return o.Serves[d]
}

func (a *attempt) noteSecret(s *source, r *release) {
	namespace, where := a.source[r].Namespace, inSpec("chart")
	if r.spec.Generation == 1 {
		where = inSpec("chartGitPath")
	}
	switch {
	case s.isSSH():
		f := r.finding(sshSecret, where, "%s needs the Secret %s/%s, with identity and known_hosts", s, namespace, s.secretName)
		f.Remedy = fmt.Sprintf("flux create secret git %s --namespace=%s --url=%s --private-key-file=KEY", s.secretName, namespace, edit.ShellQuote(rules.RedactURL(s.address)))
		a.note(r, f)
	case s.secretNamespace != "" && (s.secretNamespace != namespace || s.secret != s.secretName):
		f := r.finding(loginSecret, inSpec("chart", "secretRef"), "copy the Secret %s/%s to %s/%s", s.secretNamespace, s.secret, namespace, s.secretName)
		a.note(r, f)
	case s.kind == fluxapi.HelmRepository && s.secretName != "":
		a.note(r, r.finding(loginSecret, where, "the operator has a login for %s; put it in the Secret %s/%s", s, namespace, s.secretName))
	}
}
