package imageauto

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/images"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/place"
	"fluxmigrate/internal/tree"
)

// imageObject is an ImageRepository, ImagePolicy or ImageUpdateAutomation as some cluster gets it.
type imageObject struct {
	// id is as built, with no API version.
	id   manifest.ID
	spec *manifest.Node
}

// imageSupply gives each cluster the image objects that it needs, exactly once.
type imageSupply struct {
	*imageSurvey
	// editor and folders are of the survey's state of the tree.
	editor  *edit.Editor
	folders *place.Folders
	// has holds what each cluster gets by kind, old or new, and taken the same as slots.
	has   map[*inventory.Cluster]map[string][]imageObject
	taken map[place.Slot]bool
	// meaning holds the image and spec of each policy. One name means one thing in all clusters, because any cluster's
	// automation may come upon another's marker.
	meaning map[manifest.ID]string

	order []*place.Folder
	added map[*place.Folder][]*manifest.Node
	users map[*place.Folder][]*automated
}

func (r *imageRun) newImageSupply(s *imageSurvey) *imageSupply {
	y := &imageSupply{
		imageSurvey: s, editor: edit.New(s.state.Tree), has: map[*inventory.Cluster]map[string][]imageObject{}, taken: map[place.Slot]bool{},
		meaning: map[manifest.ID]string{}, added: map[*place.Folder][]*manifest.Node{}, users: map[*place.Folder][]*automated{},
	}
	isAutomated := map[*inventory.Object]bool{}
	for _, a := range s.found { // Where no paths are known, the objects go in a folder above all that is automated.
		isAutomated[a.object] = true
	}
	y.folders = place.Find(s.state, func(o *inventory.Object) bool { return isAutomated[o] })
	existing := slices.DeleteFunc(slices.Clone(s.state.Objects), func(o *inventory.Object) bool { return o.ID.Group() != fluxapi.ImageGroup })
	for _, o := range existing {
		own := imageObject{manifest.ID{Kind: o.ID.Kind, Namespace: o.ID.Namespace, Name: o.ID.Name}, manifest.Get(o.Read(), "spec")}
		for _, c := range s.state.Clusters {
			if place.AppliedBy(o, c) {
				y.record(c, own)
			}
		}
		if o.Overlay != nil {
			y.taken[place.Slot{Overlay: o.Overlay, ID: own.id}] = true
		}
	}
	for c, kinds := range y.has {
		for _, policy := range kinds[fluxapi.ImagePolicy] {
			y.meaning[policy.id] = y.meaningOf(c, policy)
		}
	}
	return y
}

func (y *imageSupply) record(c *inventory.Cluster, o imageObject) {
	if y.has[c] == nil {
		y.has[c] = map[string][]imageObject{}
	}
	y.has[c][o.id.Kind], y.taken[place.Slot{Cluster: c, ID: o.id}] = append(y.has[c][o.id.Kind], o), true
}

func policyMeaning(image string, spec *manifest.Node) string {
	return fmt.Sprint(image, manifest.Data(manifest.Get(spec, "filterTags")), manifest.Data(manifest.Get(spec, "policy")))
}

func (y *imageSupply) meaningOf(c *inventory.Cluster, policy imageObject) string {
	ref := manifest.Get(policy.spec, "imageRepositoryRef")
	for _, o := range y.has[c][fluxapi.ImageRepository] {
		if o.id.Name == manifest.Str(ref, "name") && o.id.Namespace == cmp.Or(manifest.Str(ref, "namespace"), policy.id.Namespace) {
			return policyMeaning(manifest.Str(o.spec, "image"), policy.spec)
		}
	}
	return "unknown"
}

// add puts an object in the places of an allotment.
func (y *imageSupply) add(to allotment, spec *manifest.Node, users []*automated) {
	for _, o := range to.options {
		if y.added[o.Folder] == nil {
			y.order = append(y.order, o.Folder)
		}
		y.added[o.Folder] = append(y.added[o.Folder], edit.Object(y.target, to.written.Kind, to.written.Namespace, to.written.Name, spec))
		y.users[o.Folder] = append(y.users[o.Folder], users...)
		for _, a := range o.Routes {
			y.record(a.Cluster, imageObject{a.Rename(to.written), spec})
			if a.Overlay != nil {
				y.taken[place.Slot{Overlay: a.Overlay, ID: a.Rename(to.written)}] = true
			}
		}
	}
}

func policyNames(a *automated, meaning string) []string {
	name := edit.Words(manifest.IDOf(a.object.Origin.Node).Name)
	if container := edit.Words(a.Container); a.Container != "chart-image" && !slices.Equal(container, name) {
		name = append(name, container...)
	}
	return nameChoices(meaning, name, slices.Concat(edit.Words(a.object.Namespace()), name), slices.Concat(name, edit.Words(path.Base(a.clusters[0].Name))))
}

const noImagePlace = "no folder gives each of its clusters an %s exactly once, under one name"

// serve supplies all that a site's marker needs, and returns its policy as built. If it cannot, it says why.
func (y *imageSupply) serve(site *tagSite) (manifest.ID, string) {
	a, demands := site.users[0], demandsOf(site.users)
	meaning := policyMeaning(a.Name, policySpec(a.Policy, ""))
	marked, isMarked := images.MarkedBy(site.Node)
	marked.Kind = fluxapi.ImagePolicy
	wanted := need{
		kind: fluxapi.ImagePolicy, names: policyNames(a, meaning),
		fits: func(o imageObject) bool { return isMarked || y.meaning[o.id] == meaning },
		accepts: func(built manifest.ID) bool {
			if isMarked {
				return built == marked
			}
			return cmp.Or(y.meaning[built], meaning) == meaning
		},
	}
	if isMarked {
		if len(y.lacking(wanted, marked, demands)) == 0 {
			return marked, ""
		}
		wanted.names = append(wanted.names, marked.Name)
	}
	policy, ok := y.allot(wanted, demands)
	if !ok && isMarked {
		return marked, fmt.Sprintf("its marker names ImagePolicy %s, which not all of its clusters apply", marked)
	} else if !ok {
		return marked, fmt.Sprintf(noImagePlace, fluxapi.ImagePolicy)
	}
	if len(policy.options) > 0 {
		repository, ok := y.serveRepository(site.users, policy)
		if !ok {
			return marked, fmt.Sprintf(noImagePlace, fluxapi.ImageRepository)
		}
		y.add(policy, policySpec(a.Policy, repository), site.users)
		y.meaning[policy.built] = cmp.Or(y.meaning[policy.built], meaning)
	}
	if !y.serveAutomations(site, policy.built.Namespace, demands) {
		return marked, fmt.Sprintf(noImagePlace, fluxapi.ImageUpdateAutomation)
	}
	return policy.built, ""
}

// serveRepository gives an ImageRepository to the clusters that get a new policy, and returns its built name.
func (y *imageSupply) serveRepository(users []*automated, policy allotment) (string, bool) {
	var demands []*place.Demand
	for _, o := range policy.options {
		for _, a := range o.Routes {
			if a.Rename(policy.written) != policy.built {
				continue
			}
			d := &place.Demand{Cluster: a.Cluster, Overlay: a.Overlay}
			for _, user := range users {
				if user.object.Overlay == a.Overlay {
					d.Users = append(d.Users, user.object)
				}
			}
			demands = append(demands, d)
		}
	}
	a := users[0]
	spec, advice := y.repositorySpec(a)
	_, repository := images.Canonical(a.Name)
	to, ok := y.allot(need{
		kind: fluxapi.ImageRepository, names: nameChoices(manifest.Encode(spec), edit.Words(path.Base(a.Name)), edit.Words(repository)),
		accepts: func(built manifest.ID) bool { return built.Namespace == policy.built.Namespace },
		fits: func(o imageObject) bool {
			secret := manifest.Str(spec, "secretRef", "name")
			return manifest.Str(o.spec, "image") == a.Name && (secret == "" || secret == manifest.Str(o.spec, "secretRef", "name"))
		},
	}, demands)
	if y.add(to, spec, users); len(to.options) > 0 {
		advice(to.built)
	}
	return to.built.Name, ok
}

// serveAutomations gives each cluster an automation that reaches the site, beside its policy.
func (y *imageSupply) serveAutomations(site *tagSite, namespace string, demands []*place.Demand) bool {
	file := path.Join(y.repo.Tree.GitPrefix(), site.File.Path)
	wanted := need{
		kind: fluxapi.ImageUpdateAutomation, exclusive: true,
		accepts: func(built manifest.ID) bool { return built.Namespace == namespace },
		fits: func(o imageObject) bool {
			return manifest.Get(o.spec, "policySelector") == nil && tree.Within(file, path.Join(".", manifest.Str(o.spec, "update", "path")))
		},
	}
	open := slices.DeleteFunc(slices.Clone(demands), func(d *place.Demand) bool {
		return slices.ContainsFunc(y.has[d.Cluster][wanted.kind], func(o imageObject) bool { return wanted.accepts(o.id) && wanted.fits(o) })
	})
	for len(open) > 0 {
		c := open[0].Cluster
		spec := y.automationSpec(c, site.File.Path)
		// Clusters with no folder of their own can share one, if they have the same settings.
		same := slices.DeleteFunc(slices.Clone(open), func(d *place.Demand) bool { return !manifest.Equal(y.automationSpec(d.Cluster, site.File.Path), spec) })
		name := edit.Words(y.repo.SyncName(c))
		wanted.names = nameChoices(manifest.Encode(spec), name, slices.Concat(name, edit.Words(c.Name)))
		to, ok := y.allot(wanted, same)
		if !ok {
			if same = slices.DeleteFunc(same, func(d *place.Demand) bool { return d.Cluster != c }); len(same) > 0 {
				to, ok = y.allot(wanted, same)
			}
		}
		if !ok {
			return false
		}
		y.add(to, spec, site.users)
		for _, o := range to.options {
			y.adviseAutomation(c, path.Join(o.Dir, imagesFile))
		}
		open = slices.DeleteFunc(open, func(d *place.Demand) bool { return slices.Contains(same, d) })
	}
	return true
}
