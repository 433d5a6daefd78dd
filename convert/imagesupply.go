package convert

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/images"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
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
	// step edits the survey's state of the tree.
	step *attempt
	// has holds what each cluster gets by kind, old or new, and taken the same as slots.
	has   map[*inventory.Cluster]map[string][]imageObject
	taken map[slot]bool
	// meaning holds the image and spec of each policy. One name means one thing in all clusters, because any cluster's
	// automation may come upon another's marker.
	meaning map[manifest.ID]string

	order []*place
	added map[*place][]*manifest.Node
	users map[*place][]*automated
}

func (r *imageRun) newImageSupply(s *imageSurvey) *imageSupply {
	y := &imageSupply{
		imageSurvey: s, step: r.stepOn(s.state), has: map[*inventory.Cluster]map[string][]imageObject{}, taken: map[slot]bool{},
		meaning: map[manifest.ID]string{}, added: map[*place][]*manifest.Node{}, users: map[*place][]*automated{},
	}
	for _, a := range s.found { // Where no paths are known, the objects go in a folder above all that is automated.
		y.step.byObject[a.object] = &release{Object: a.object}
	}
	y.step.places = y.step.findPlaces()
	existing := slices.DeleteFunc(slices.Clone(s.state.Objects), func(o *inventory.Object) bool { return o.ID.Group() != fluxapi.ImageGroup })
	for _, o := range existing {
		own := imageObject{manifest.ID{Kind: o.ID.Kind, Namespace: o.ID.Namespace, Name: o.ID.Name}, manifest.Get(o.Read(), "spec")}
		for _, c := range s.state.Clusters {
			if appliedBy(o, c) {
				y.record(c, own)
			}
		}
		if o.Overlay != nil {
			y.taken[slot{overlay: o.Overlay, id: own.id}] = true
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
	y.has[c][o.id.Kind], y.taken[slot{cluster: c, id: o.id}] = append(y.has[c][o.id.Kind], o), true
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
		if y.added[o.place] == nil {
			y.order = append(y.order, o.place)
		}
		y.added[o.place] = append(y.added[o.place], y.object(to.written.Kind, to.written.Namespace, to.written.Name, spec))
		y.users[o.place] = append(y.users[o.place], users...)
		for _, a := range o.arrivals {
			y.record(a.cluster, imageObject{a.rename(to.written), spec})
			if a.overlay != nil {
				y.taken[slot{overlay: a.overlay, id: a.rename(to.written)}] = true
			}
		}
	}
}

func policyNames(a *automated, meaning string) []string {
	name := words(manifest.IDOf(a.object.Origin.Node).Name)
	if container := words(a.Container); a.Container != "chart-image" && !slices.Equal(container, name) {
		name = append(name, container...)
	}
	return nameChoices(meaning, name, slices.Concat(words(a.object.Namespace()), name), slices.Concat(name, words(path.Base(a.clusters[0].Name))))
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
	var demands []*demand
	for _, o := range policy.options {
		for _, a := range o.arrivals {
			if a.rename(policy.written) != policy.built {
				continue
			}
			d := &demand{cluster: a.cluster, overlay: a.overlay}
			for _, user := range users {
				if user.object.Overlay == a.overlay {
					d.releases = append(d.releases, &release{Object: user.object})
				}
			}
			demands = append(demands, d)
		}
	}
	a := users[0]
	spec, advice := y.repositorySpec(a)
	_, repository := images.Canonical(a.Name)
	to, ok := y.allot(need{
		kind: fluxapi.ImageRepository, names: nameChoices(manifest.Encode(spec), words(path.Base(a.Name)), words(repository)),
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
func (y *imageSupply) serveAutomations(site *tagSite, namespace string, demands []*demand) bool {
	file := path.Join(y.repo.Tree.GitPrefix(), site.File.Path)
	wanted := need{
		kind: fluxapi.ImageUpdateAutomation, exclusive: true,
		accepts: func(built manifest.ID) bool { return built.Namespace == namespace },
		fits: func(o imageObject) bool {
			return manifest.Get(o.spec, "policySelector") == nil && tree.Within(file, path.Join(".", manifest.Str(o.spec, "update", "path")))
		},
	}
	open := slices.DeleteFunc(slices.Clone(demands), func(d *demand) bool {
		return slices.ContainsFunc(y.has[d.cluster][wanted.kind], func(o imageObject) bool { return wanted.accepts(o.id) && wanted.fits(o) })
	})
	for len(open) > 0 {
		c := open[0].cluster
		spec := y.automationSpec(c, site.File.Path)
		// Clusters with no folder of their own can share one, if they have the same settings.
		same := slices.DeleteFunc(slices.Clone(open), func(d *demand) bool { return !manifest.Equal(y.automationSpec(d.cluster, site.File.Path), spec) })
		name := words(y.syncSource(c).Name)
		wanted.names = nameChoices(manifest.Encode(spec), name, slices.Concat(name, words(c.Name)))
		to, ok := y.allot(wanted, same)
		if !ok {
			if same = slices.DeleteFunc(same, func(d *demand) bool { return d.cluster != c }); len(same) > 0 {
				to, ok = y.allot(wanted, same)
			}
		}
		if !ok {
			return false
		}
		y.add(to, spec, site.users)
		for _, o := range to.options {
			y.adviseAutomation(c, path.Join(o.dir, imagesFile))
		}
		open = slices.DeleteFunc(open, func(d *demand) bool { return slices.Contains(same, d) })
	}
	return true
}
