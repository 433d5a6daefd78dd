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
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
)

// imageObject is an ImageRepository, ImagePolicy or ImageUpdateAutomation as some cluster gets it.
type imageObject struct {
	// id is as built, with no API version.
	id   manifest.ID
	spec *manifest.Node
	// order rises as objects are recorded.
	order int
}

// group is the image objects of one cluster that have something in common: a kind, and perhaps a name or an image.
type group struct {
	cluster *inventory.Cluster
	id      manifest.ID
	image   string
}

// objectSet gives each cluster the image objects that it needs, exactly once.
type objectSet struct {
	*automation
	// editor and folders are of the automation's state of the tree.
	editor  *edit.Editor
	folders *place.Folders
	// has holds what each cluster gets, old or new, and taken the same as slots.
	has      map[group][]imageObject
	recorded int
	taken    map[place.Slot]bool
	// definition holds the image and spec of each policy. One name means one thing in all clusters, because any cluster's
	// automation may come upon another's marker.
	definition map[manifest.ID]string
	// defined holds the policies that have been given each definition.
	defined map[string][]manifest.ID

	// order lists the folders that get new objects, added holds those, and users the images that they are for.
	order []*place.Folder
	added map[*place.Folder][]*manifest.Node
	users map[*place.Folder][]*automatedImage
	// tagFiles are the files with an automated tag, in order, and updaters says which clusters update one.
	tagFiles []string
	updaters map[fileOfCluster]bool
	// owners is that of the Result. write fills it in.
	owners map[string][]*inventory.Object
}

func newObjectSet(a *automation) *objectSet {
	s := &objectSet{
		automation: a, editor: edit.New(a.state.Tree), owners: map[string][]*inventory.Object{},
		has: map[group][]imageObject{}, taken: map[place.Slot]bool{}, definition: map[manifest.ID]string{},
		added: map[*place.Folder][]*manifest.Node{}, users: map[*place.Folder][]*automatedImage{},
		defined: map[string][]manifest.ID{},
	}
	isAutomated := map[*inventory.Object]bool{}
	for _, a := range s.found { // Where no paths are known, the objects go in a folder above all that is automated.
		isAutomated[a.object] = true
	}
	s.folders = place.Find(s.state, func(o *inventory.Object) bool { return isAutomated[o] })
	s.findTagFiles()
	plain := subset.Where(s.state.Clusters, func(c *inventory.Cluster) bool { return c.Assumed && len(c.Overlays) == 0 })
	for _, o := range s.state.Objects {
		if o.ID.Group() != fluxapi.ImageGroup {
			continue
		}
		id := manifest.ID{Kind: o.ID.Kind, Namespace: o.ID.Namespace, Name: o.ID.Name}
		own := imageObject{id: id, spec: manifest.Get(o.Read(), "spec")}
		for _, c := range o.Clusters {
			s.record(c, own)
		}
		for _, c := range plain {
			if o.Overlay != nil && place.AppliedBy(o, c) {
				s.record(c, own)
			}
		}
		if o.Overlay != nil {
			s.taken[place.Slot{Overlay: o.Overlay, ID: own.id}] = true
		}
	}
	for _, c := range s.state.Clusters {
		for _, policy := range s.ofKind(c, fluxapi.ImagePolicy) {
			s.define(policy.id, s.definitionOf(c, policy))
		}
	}
	return s
}

func (s *objectSet) record(c *inventory.Cluster, o imageObject) {
	s.recorded++
	o.order = s.recorded
	kind := manifest.ID{Kind: o.id.Kind}
	groups := []group{{cluster: c, id: kind}, {cluster: c, id: o.id}}
	if image := manifest.Str(o.spec, "image"); image != "" {
		groups = append(groups, group{c, kind, image})
	}
	for _, g := range groups {
		s.has[g] = append(s.has[g], o)
	}
	s.taken[place.Slot{Cluster: c, ID: o.id}] = true
}

func (s *objectSet) ofKind(c *inventory.Cluster, kind string) []imageObject {
	return s.named(c, manifest.ID{Kind: kind})
}

func (s *objectSet) named(c *inventory.Cluster, id manifest.ID) []imageObject {
	return s.has[group{cluster: c, id: id}]
}

func (s *objectSet) define(policy manifest.ID, definition string) {
	if s.definition[policy] != definition {
		s.definition[policy], s.defined[definition] = definition, append(s.defined[definition], policy)
	}
}

// policiesFor returns a cluster's policies that may have a definition, in the order in which it got them.
func (s *objectSet) policiesFor(c *inventory.Cluster, definition string) (policies []imageObject) {
	for _, id := range s.defined[definition] {
		policies = append(policies, s.named(c, id)...)
	}
	slices.SortFunc(policies, func(a, b imageObject) int { return a.order - b.order })
	return policies
}

func policyDefinition(image string, spec *manifest.Node) string {
	return fmt.Sprint(image, manifest.Data(manifest.Get(spec, "filterTags")), manifest.Data(manifest.Get(spec, "policy")))
}

func (s *objectSet) definitionOf(c *inventory.Cluster, policy imageObject) string {
	ref := manifest.Get(policy.spec, "imageRepositoryRef")
	id := manifest.ID{Kind: fluxapi.ImageRepository, Namespace: cmp.Or(manifest.Str(ref, "namespace"), policy.id.Namespace)}
	id.Name = manifest.Str(ref, "name")
	if found := s.named(c, id); len(found) > 0 && id.Name != "" {
		return policyDefinition(manifest.Str(found[0].spec, "image"), policy.spec)
	}
	return "unknown"
}

// add puts an object in the places of a placement.
func (s *objectSet) add(to placement, spec *manifest.Node, users []*automatedImage) {
	for _, o := range to.folders {
		if s.added[o.Folder] == nil {
			s.order = append(s.order, o.Folder)
		}
		object := edit.Object(s.target, to.written.Kind, to.written.Namespace, to.written.Name, spec)
		s.added[o.Folder] = append(s.added[o.Folder], edit.Record(object, spec))
		s.users[o.Folder] = append(s.users[o.Folder], users...)
		for _, a := range o.Routes {
			s.record(a.Cluster, imageObject{id: a.Rename(to.written), spec: spec})
			if a.Overlay != nil {
				s.taken[place.Slot{Overlay: a.Overlay, ID: a.Rename(to.written)}] = true
			}
		}
	}
}

func policyNames(a *automatedImage, definition string) []string {
	name := edit.Words(manifest.IDOf(a.object.Origin.Node).Name)
	if container := edit.Words(a.Container); a.Container != "chart-image" && !slices.Equal(container, name) {
		name = append(name, container...)
	}
	return nameChoices(definition, name, slices.Concat(edit.Words(a.object.Namespace()), name),
		slices.Concat(name, edit.Words(path.Base(a.clusters[0].Name))))
}

const noImagePlace = "no folder gives each of its clusters an %s exactly once, under one name"

// addPolicy adds all that a field's marker needs, and returns its policy as built. If it cannot, it says why.
func (s *objectSet) addPolicy(field *tagField) (manifest.ID, string) {
	a, demands := field.users[0], demandsOf(field.users)
	definition := policyDefinition(a.Name, policySpec(a.Policy, ""))
	marked, isMarked := images.MarkedBy(field.Node)
	marked.Kind = fluxapi.ImagePolicy
	wanted := requirement{
		kind: fluxapi.ImagePolicy, names: policyNames(a, definition),
		among: func(c *inventory.Cluster) []imageObject {
			if isMarked {
				return s.named(c, marked)
			}
			return s.policiesFor(c, definition)
		},
		fits: func(o imageObject) bool { return isMarked || s.definition[o.id] == definition },
		accepts: func(built manifest.ID) bool {
			if isMarked {
				return built == marked
			}
			return cmp.Or(s.definition[built], definition) == definition
		},
	}
	if isMarked {
		if len(s.lacking(wanted, marked, demands)) == 0 {
			return marked, ""
		}
		wanted.names = append(wanted.names, marked.Name)
	}
	policy, ok := s.findPlacement(wanted, demands)
	if !ok && isMarked {
		return marked, fmt.Sprintf("its marker names ImagePolicy %s, which not all of its clusters apply", marked)
	} else if !ok {
		return marked, fmt.Sprintf(noImagePlace, fluxapi.ImagePolicy)
	}
	if len(policy.folders) > 0 {
		repository, ok := s.addRepository(field.users, policy)
		if !ok {
			return marked, fmt.Sprintf(noImagePlace, fluxapi.ImageRepository)
		}
		s.add(policy, policySpec(a.Policy, repository), field.users)
		s.define(policy.built, cmp.Or(s.definition[policy.built], definition))
	}
	if !s.addAutomations(field, policy.built.Namespace, demands) {
		return marked, fmt.Sprintf(noImagePlace, fluxapi.ImageUpdateAutomation)
	}
	return policy.built, ""
}

// addRepository gives an ImageRepository to the clusters that get a new policy, and returns its built name.
func (s *objectSet) addRepository(users []*automatedImage, policy placement) (string, bool) {
	var demands []*place.Demand
	byOverlay := map[*inventory.Overlay][]*inventory.Object{}
	for _, user := range users {
		byOverlay[user.object.Overlay] = append(byOverlay[user.object.Overlay], user.object)
	}
	for _, o := range policy.folders {
		for _, a := range o.Routes {
			if a.Rename(policy.written) != policy.built {
				continue
			}
			demands = append(demands, &place.Demand{Cluster: a.Cluster, Overlay: a.Overlay, Users: byOverlay[a.Overlay]})
		}
	}
	a := users[0]
	spec := s.repositorySpec(a)
	_, repository := images.Canonical(a.Name)
	to, ok := s.findPlacement(requirement{
		kind:  fluxapi.ImageRepository,
		names: nameChoices(manifest.Encode(spec), edit.Words(path.Base(a.Name)), edit.Words(repository)),
		among: func(c *inventory.Cluster) []imageObject {
			return s.has[group{c, manifest.ID{Kind: fluxapi.ImageRepository}, a.Name}]
		},
		accepts: func(built manifest.ID) bool { return built.Namespace == policy.built.Namespace },
		fits: func(o imageObject) bool {
			secret := manifest.Str(spec, "secretRef", "name")
			return manifest.Str(o.spec, "image") == a.Name && (secret == "" || secret == manifest.Str(o.spec, "secretRef", "name"))
		},
	}, demands)
	s.add(to, spec, users)
	if len(to.folders) > 0 {
		s.reportAccess(a, to.built)
	}
	return to.built.Name, ok
}

// addAutomations gives each cluster an automation that reaches the field, beside its policy.
func (s *objectSet) addAutomations(field *tagField, namespace string, demands []*place.Demand) bool {
	file := path.Join(s.repo.Tree.GitPrefix(), field.File.Path)
	wanted := requirement{
		kind: fluxapi.ImageUpdateAutomation, exclusive: true,
		among:   func(c *inventory.Cluster) []imageObject { return s.ofKind(c, fluxapi.ImageUpdateAutomation) },
		accepts: func(built manifest.ID) bool { return built.Namespace == namespace },
		fits: func(o imageObject) bool {
			return manifest.Get(o.spec, "policySelector") == nil &&
				tree.Within(file, path.Join(".", manifest.Str(o.spec, "update", "path")))
		},
	}
	open := subset.Where(demands, func(d *place.Demand) bool { return !slices.ContainsFunc(wanted.among(d.Cluster), wanted.metBy) })
	// Clusters with no folder of their own can share one, if they have the same settings.
	settings, alike, done := map[*inventory.Cluster]string{}, map[string][]*place.Demand{}, map[*place.Demand]bool{}
	for _, d := range open {
		if settings[d.Cluster] == "" {
			settings[d.Cluster] = manifest.Encode(s.automationSpec(d.Cluster, field.File.Path))
		}
		alike[settings[d.Cluster]] = append(alike[settings[d.Cluster]], d)
	}
	for _, first := range open {
		if done[first] {
			continue
		}
		c := first.Cluster
		spec := s.automationSpec(c, field.File.Path)
		same := subset.Where(alike[settings[c]], func(d *place.Demand) bool { return !done[d] })
		name := edit.Words(s.repo.SyncName(c))
		wanted.names = nameChoices(settings[c], name, slices.Concat(name, edit.Words(c.Name)))
		to, ok := s.findPlacement(wanted, same)
		if !ok {
			same = slices.DeleteFunc(same, func(d *place.Demand) bool { return d.Cluster != c })
			to, ok = s.findPlacement(wanted, same)
		}
		if !ok {
			return false
		}
		s.add(to, spec, field.users)
		s.reportReach(c, field.File.Path)
		for _, o := range to.folders {
			s.reportSetup(c, path.Join(o.Dir, imagesFile))
		}
		for _, d := range same {
			done[d] = true
		}
	}
	return true
}
