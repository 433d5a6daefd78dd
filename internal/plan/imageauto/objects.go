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

// objectSet gives each cluster the image objects that it needs, exactly once.
type objectSet struct {
	*automation
	// editor and folders are of the automation's state of the tree.
	editor  *edit.Editor
	folders *place.Folders
	// has holds what each cluster gets by kind, old or new, and taken the same as slots.
	has   map[*inventory.Cluster]map[string][]imageObject
	taken map[place.Slot]bool
	// definition holds the image and spec of each policy. One name means one thing in all clusters, because any cluster's
	// automation may come upon another's marker.
	definition map[manifest.ID]string

	// order lists the folders that get new objects, added holds those, and users the images that they are for.
	order []*place.Folder
	added map[*place.Folder][]*manifest.Node
	users map[*place.Folder][]*automatedImage
	// tagFiles holds the clusters that update a tag in each file. foreignTags fills it in.
	tagFiles map[string][]*inventory.Cluster
	// owners is that of the Result. write fills it in.
	owners map[string][]*inventory.Object
}

func newObjectSet(a *automation) *objectSet {
	s := &objectSet{
		automation: a, editor: edit.New(a.state.Tree), owners: map[string][]*inventory.Object{},
		has: map[*inventory.Cluster]map[string][]imageObject{}, taken: map[place.Slot]bool{}, definition: map[manifest.ID]string{},
		added: map[*place.Folder][]*manifest.Node{}, users: map[*place.Folder][]*automatedImage{},
	}
	isAutomated := map[*inventory.Object]bool{}
	for _, a := range s.found { // Where no paths are known, the objects go in a folder above all that is automated.
		isAutomated[a.object] = true
	}
	s.folders = place.Find(s.state, func(o *inventory.Object) bool { return isAutomated[o] })
	for _, o := range s.state.Objects {
		if o.ID.Group() != fluxapi.ImageGroup {
			continue
		}
		own := imageObject{manifest.ID{Kind: o.ID.Kind, Namespace: o.ID.Namespace, Name: o.ID.Name}, manifest.Get(o.Read(), "spec")}
		for _, c := range s.state.Clusters {
			if place.AppliedBy(o, c) {
				s.record(c, own)
			}
		}
		if o.Overlay != nil {
			s.taken[place.Slot{Overlay: o.Overlay, ID: own.id}] = true
		}
	}
	for c, kinds := range s.has {
		for _, policy := range kinds[fluxapi.ImagePolicy] {
			s.definition[policy.id] = s.definitionOf(c, policy)
		}
	}
	return s
}

func (s *objectSet) record(c *inventory.Cluster, o imageObject) {
	if s.has[c] == nil {
		s.has[c] = map[string][]imageObject{}
	}
	s.has[c][o.id.Kind] = append(s.has[c][o.id.Kind], o)
	s.taken[place.Slot{Cluster: c, ID: o.id}] = true
}

func policyDefinition(image string, spec *manifest.Node) string {
	return fmt.Sprint(image, manifest.Data(manifest.Get(spec, "filterTags")), manifest.Data(manifest.Get(spec, "policy")))
}

func (s *objectSet) definitionOf(c *inventory.Cluster, policy imageObject) string {
	ref := manifest.Get(policy.spec, "imageRepositoryRef")
	for _, o := range s.has[c][fluxapi.ImageRepository] {
		if o.id.Name == manifest.Str(ref, "name") && o.id.Namespace == cmp.Or(manifest.Str(ref, "namespace"), policy.id.Namespace) {
			return policyDefinition(manifest.Str(o.spec, "image"), policy.spec)
		}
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
			s.record(a.Cluster, imageObject{a.Rename(to.written), spec})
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
		s.definition[policy.built] = cmp.Or(s.definition[policy.built], definition)
	}
	if !s.addAutomations(field, policy.built.Namespace, demands) {
		return marked, fmt.Sprintf(noImagePlace, fluxapi.ImageUpdateAutomation)
	}
	return policy.built, ""
}

// addRepository gives an ImageRepository to the clusters that get a new policy, and returns its built name.
func (s *objectSet) addRepository(users []*automatedImage, policy placement) (string, bool) {
	var demands []*place.Demand
	for _, o := range policy.folders {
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
	spec := s.repositorySpec(a)
	_, repository := images.Canonical(a.Name)
	to, ok := s.findPlacement(requirement{
		kind:    fluxapi.ImageRepository,
		names:   nameChoices(manifest.Encode(spec), edit.Words(path.Base(a.Name)), edit.Words(repository)),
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
		accepts: func(built manifest.ID) bool { return built.Namespace == namespace },
		fits: func(o imageObject) bool {
			return manifest.Get(o.spec, "policySelector") == nil &&
				tree.Within(file, path.Join(".", manifest.Str(o.spec, "update", "path")))
		},
	}
	open := slices.DeleteFunc(slices.Clone(demands), func(d *place.Demand) bool {
		return slices.ContainsFunc(s.has[d.Cluster][wanted.kind], wanted.metBy)
	})
	for len(open) > 0 {
		c := open[0].Cluster
		spec := s.automationSpec(c, field.File.Path)
		// Clusters with no folder of their own can share one, if they have the same settings.
		same := slices.DeleteFunc(slices.Clone(open), func(d *place.Demand) bool {
			return !manifest.Equal(s.automationSpec(d.Cluster, field.File.Path), spec)
		})
		name := edit.Words(s.repo.SyncName(c))
		wanted.names = nameChoices(manifest.Encode(spec), name, slices.Concat(name, edit.Words(c.Name)))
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
		open = slices.DeleteFunc(open, func(d *place.Demand) bool { return slices.Contains(same, d) })
	}
	return true
}
