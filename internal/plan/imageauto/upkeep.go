package imageauto

import (
	"bytes"
	"cmp"
	"path"
	"regexp"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/images"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/place"
	"fluxmigrate/internal/subset"
	"fluxmigrate/report"
)

// imageObjects returns those of a kind, and generated those of them that an earlier run wrote.
func imageObjects(repo *inventory.Repository, kind string) []*inventory.Object {
	return subset.Where(repo.OfKind(kind), isImageObject)
}

func isImageObject(o *inventory.Object) bool {
	return o.ID.Group() == fluxapi.ImageGroup && o.Origin.File != nil
}

func generated(repo *inventory.Repository, kind string) []*inventory.Object {
	return subset.Where(imageObjects(repo, kind), func(o *inventory.Object) bool { return edit.IsRecorded(o.Origin.Node) })
}

// markedImage is an automated image whose field has a marker, with the objects that serve it in one of its clusters.
type markedImage struct {
	*automatedImage
	field              *tagField
	cluster            *inventory.Cluster
	policy, repository *inventory.Object
}

func (s *automation) markedImages() (all []markedImage) {
	fieldOf := findTagFields(s.state, s.found)
	for _, a := range s.found {
		if fieldOf[a] == nil {
			continue
		}
		marked, _ := images.MarkedBy(fieldOf[a].Node)
		for _, c := range a.clusters {
			m := markedImage{automatedImage: a, field: fieldOf[a], cluster: c}
			m.policy = firstAppliedBy(s.state.Named(fluxapi.ImagePolicy, marked.String()), c)
			if m.policy != nil {
				m.repository = firstAppliedBy(s.state.Named(fluxapi.ImageRepository, repositoryOf(m.policy)), c)
				all = append(all, m)
			}
		}
	}
	return all
}

func firstAppliedBy(objects []*inventory.Object, c *inventory.Cluster) *inventory.Object {
	if i := slices.IndexFunc(objects, func(o *inventory.Object) bool { return isImageObject(o) && place.AppliedBy(o, c) }); i >= 0 {
		return objects[i]
	}
	return nil
}

// repositoryOf returns the "namespace/name" of a policy's ImageRepository.
func repositoryOf(policy *inventory.Object) string {
	ref := manifest.Get(policy.Read(), "spec", "imageRepositoryRef")
	return cmp.Or(manifest.Str(ref, "namespace"), policy.Namespace()) + "/" + manifest.Str(ref, "name")
}

func (m markedImage) wantedPolicy() *manifest.Node {
	return policySpec(m.Policy, manifest.Str(m.policy.Origin.Node, "spec", "imageRepositoryRef", "name"))
}

// hasNewPattern and hasNewImage report whether the image is no longer what its objects were generated for.
func (m markedImage) hasNewPattern() bool {
	return !edit.WasWritten(m.policy.Origin.Node, m.wantedPolicy(), "filterTags", "policy")
}

func (m markedImage) hasNewImage() bool {
	if m.repository == nil || !edit.IsRecorded(m.repository.Origin.Node) {
		return false
	}
	own := m.repository.Origin.Node
	return manifest.Str(own, "spec", "image") != m.Name && !edit.IsEdited(own, "image")
}

// refresh brings the generated objects in line with the annotations and fluxd's settings. An image that no longer fits
// a policy which others still follow loses its marker, and so gets a new one.
func (in *input) refresh(now *inventory.Repository, e *edit.Editor) (found []report.Finding) {
	s := newObjectSet(in.readAutomation(now))
	marked, markers := s.markedImages(), readMarkers(now)
	each := func(kind string, visit func(*inventory.Object) []report.Finding) {
		seen := map[*manifest.Node]bool{}
		for _, o := range generated(now, kind) {
			if !seen[o.Origin.Node] && edit.MayKeepUp(now, o) {
				seen[o.Origin.Node], found = true, append(found, visit(o)...)
			}
		}
	}
	// following holds the images of each policy and of each ImageRepository.
	following := map[manifest.Object][]markedImage{}
	for _, m := range marked {
		following[m.policy.Origin] = append(following[m.policy.Origin], m)
		if m.repository != nil {
			following[m.repository.Origin] = append(following[m.repository.Origin], m)
		}
	}
	unmarked := map[*manifest.File][]int{}
	each(fluxapi.ImagePolicy, func(o *inventory.Object) []report.Finding {
		users := following[o.Origin]
		stale := subset.Where(users, func(m markedImage) bool { return m.hasNewPattern() || m.hasNewImage() })
		switch {
		case len(stale) == 0 && len(users) > 0:
			return e.Refresh(now, o.Origin, users[0].wantedPolicy())
		case len(stale) == 0:
			return nil
		case edit.IsEdited(o.Origin.Node, "filterTags", "policy"):
			const text = "was edited by hand, and %s has changed too"
			return []report.Finding{edit.About(edit.GeneratedKept, o.Origin, text, stale[0].subject())}
		case changeTogether(stale, markers[o.Key()]):
			return e.Refresh(now, o.Origin, stale[0].wantedPolicy())
		}
		for _, m := range stale {
			unmarked[m.field.File] = append(unmarked[m.field.File], m.field.Node.Line)
		}
		return nil
	})
	each(fluxapi.ImageRepository, func(o *inventory.Object) []report.Finding { return s.refreshRepository(e, o, following[o.Origin]) })
	each(fluxapi.ImageUpdateAutomation, func(o *inventory.Object) []report.Finding { return s.refreshAutomation(e, o, marked) })
	for f, lines := range unmarked {
		e.Add(withoutMarkers(f, lines))
	}
	return found
}

// changeTogether reports whether all the markers that name a policy are of images that now want the same one.
func changeTogether(stale []markedImage, markers []marker) bool {
	differs := func(m markedImage) bool { return m.hasNewImage() || m.Policy != stale[0].Policy }
	isOthers := func(at marker) bool {
		return !slices.ContainsFunc(stale, func(m markedImage) bool { return at == marker{m.field.File.Path, m.field.Node.Line} })
	}
	return !slices.ContainsFunc(stale, differs) && !slices.ContainsFunc(markers, isOthers)
}

func (s *objectSet) refreshRepository(e *edit.Editor, o *inventory.Object, following []markedImage) []report.Finding {
	users := subset.Where(following, func(m markedImage) bool { return !m.hasNewImage() })
	if len(users) == 0 {
		return nil
	}
	// It may have been written for any of them.
	i := slices.IndexFunc(users, func(m markedImage) bool { return edit.WasWritten(o.Origin.Node, s.repositorySpec(m.automatedImage)) })
	a := users[max(i, 0)].automatedImage
	spec, fluxd := s.repositorySpec(a), a.clusters[0].Fluxd
	left := append(assumedInterval(fluxd), "image")
	if !fluxd.Knows("registry-insecure-host") {
		left = append(left, "insecure")
	}
	if !fluxd.Knows("docker-config") && manifest.Get(spec, "secretRef") == nil {
		left = append(left, "secretRef", "provider")
	}
	return e.Refresh(s.state, o.Origin, spec, left...)
}

// assumedInterval names the interval if this run can only assume it. An earlier one may have read a fluxd that is gone.
func assumedInterval(fluxd *inventory.Daemon) []string {
	if fluxd.Knows("automation-interval", "registry-poll-interval") {
		return nil
	}
	return []string{"interval"}
}

func (s *objectSet) refreshAutomation(e *edit.Editor, o *inventory.Object, marked []markedImage) []report.Finding {
	specOf := func(m markedImage) *manifest.Node { return s.automationSpec(m.cluster, m.field.File.Path) }
	users := subset.Where(marked, func(m markedImage) bool {
		return place.AppliedBy(o, m.cluster) && m.policy.ID.Namespace == o.ID.Namespace
	})
	if len(s.ofKind(o.Clusters[0], o.ID.Kind)) > 1 { // Each is for the markers in its own path.
		users = subset.Where(users, func(m markedImage) bool { return edit.WasWritten(o.Origin.Node, specOf(m), "update") })
	}
	if len(users) == 0 {
		return nil
	}
	i := slices.IndexFunc(users, func(m markedImage) bool { return edit.WasWritten(o.Origin.Node, specOf(m)) })
	m := users[max(i, 0)]
	spec, fluxd := specOf(m), m.cluster.Fluxd
	if i < 0 && slices.ContainsFunc(users, func(other markedImage) bool { return !manifest.Equal(specOf(other), spec) }) {
		return []report.Finding{edit.About(edit.GeneratedKept, o.Origin, "serves clusters or folders whose settings now differ")}
	}
	left := append(assumedInterval(fluxd), "sourceRef")
	if m.cluster.Assumed || m.cluster.OnlySynced {
		left = append(left, "update")
	}
	if commit := manifest.Get(o.Origin.Node, "spec", "git", "commit"); !fluxd.Knows("git-branch") {
		left = append(left, "git")
	} else if commit != nil && !fluxd.Knows("git-user", "git-email") {
		manifest.Set(manifest.Get(spec, "git"), "commit", manifest.Expand(commit))
	}
	return e.Refresh(s.state, o.Origin, spec, left...)
}

// marker is where a comment names a policy.
type marker struct {
	file string
	line int
}

var markerComment = regexp.MustCompile(`[ \t]*#\s*\{\s*"\$imagepolicy"\s*:\s*"([^":]+):([^":]+)[^"]*"\s*\}`)

// readMarkers returns the markers that name each "namespace/name". Flux reads them in any YAML file, applied or not.
func readMarkers(repo *inventory.Repository) map[string][]marker {
	found := map[string][]marker{}
	for _, name := range repo.Tree.Files() {
		if ending := path.Ext(name); ending != ".yaml" && ending != ".yml" {
			continue
		}
		raw, _ := repo.Tree.Read(name)
		for _, at := range markerComment.FindAllSubmatchIndex(raw, -1) {
			key := string(raw[at[2]:at[3]]) + "/" + string(raw[at[4]:at[5]])
			found[key] = append(found[key], marker{name, 1 + bytes.Count(raw[:at[0]], []byte("\n"))})
		}
	}
	return found
}

func withoutMarkers(f *manifest.File, numbers []int) *manifest.File {
	lines := bytes.SplitAfter(f.Bytes(), []byte("\n"))
	for _, n := range numbers {
		if n <= len(lines) {
			lines[n-1] = markerComment.ReplaceAll(lines[n-1], nil)
		}
	}
	return manifest.Parse(f.Path, bytes.Join(lines, nil))
}

func isEdited(object *manifest.Node) bool { return edit.IsEdited(object) }

// removeUnmarkedPolicies removes each generated policy that no marker names, other than one in another cluster's file.
func removeUnmarkedPolicies(now *inventory.Repository, e *edit.Editor) []report.Finding {
	markers, users := readMarkers(now), map[string][]*inventory.Object{}
	for _, o := range now.Objects {
		for _, d := range o.Documents() {
			users[d.File.Path] = append(users[d.File.Path], o)
		}
	}
	return e.RemoveOrphans(now, generated(now, fluxapi.ImagePolicy), func(policy *inventory.Object) bool {
		return slices.ContainsFunc(markers[policy.Key()], func(at marker) bool {
			return len(users[at.file]) == 0 || slices.ContainsFunc(users[at.file], mayBeBeside(policy))
		})
	}, isEdited)
}

// removeUnusedObjects removes each generated ImageRepository and automation that serves no policy.
func removeUnusedObjects(now *inventory.Repository, e *edit.Editor) []report.Finding {
	policies, byRepository := imageObjects(now, fluxapi.ImagePolicy), map[string][]*inventory.Object{}
	for _, policy := range policies {
		byRepository[repositoryOf(policy)] = append(byRepository[repositoryOf(policy)], policy)
	}
	all := slices.Concat(generated(now, fluxapi.ImageRepository), generated(now, fluxapi.ImageUpdateAutomation))
	return e.RemoveOrphans(now, all, func(o *inventory.Object) bool {
		if o.ID.Kind == fluxapi.ImageUpdateAutomation {
			return slices.ContainsFunc(policies, mayBeBeside(o))
		}
		return slices.ContainsFunc(byRepository[o.Key()], mayBeBeside(o))
	}, isEdited)
}

// mayBeBeside tests the objects of one state. Where clusters are only assumed, it says yes, so that nothing in use is removed.
func mayBeBeside(o *inventory.Object) func(*inventory.Object) bool {
	return func(other *inventory.Object) bool {
		return o.SharesCluster(other) || o.Clusters[0].Assumed || other.Clusters[0].Assumed
	}
}

// NotCarriedOver returns the objects that are marked automated, and of which some image has no marker.
func NotCarriedOver(repo *inventory.Repository) []*inventory.Object {
	s, done := (&input{repo: repo, target: fluxapi.Newest()}).readAutomation(repo), map[*inventory.Object]bool{}
	isMarked := func(at overlay.Place) bool {
		_, marked := images.MarkedBy(at.Node)
		return marked
	}
	for _, a := range slices.Concat(s.updated, s.found) {
		sofar, seen := done[a.object]
		done[a.object] = (sofar || !seen) && slices.ContainsFunc(tagPlaces(a), isMarked)
	}
	return subset.Where(repo.Objects, func(o *inventory.Object) bool {
		return mayBeAutomated(o) && images.ReadSettings(applied(o)).On("automated") && !done[o]
	})
}
