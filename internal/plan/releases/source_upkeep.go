package releases

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/place"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

// KeepSourcesUp brings the sources that an earlier run wrote in line with the configuration, on top of some changes. Each
// cluster then applies each source that it needs exactly once, and no source is left that nothing names.
func KeepSourcesUp(repo *inventory.Repository, changes []tree.Change) ([]tree.Change, []report.Finding) {
	if !slices.ContainsFunc(generatedSources(repo), func(o *inventory.Object) bool { return edit.MayKeepUp(repo, o) }) {
		return changes, nil
	}
	steps := edit.NewSteps(repo, changes)
	steps.Do(refreshSources)
	steps.Do(supplySources)
	steps.Do(removeUnusedSources)
	return steps.Changes, steps.Findings
}

// generatedSources returns the sources that have the file and the name which a conversion gives them.
func generatedSources(repo *inventory.Repository) []*inventory.Object {
	return slices.DeleteFunc(slices.Clone(repo.Objects), func(o *inventory.Object) bool {
		if o.Origin.File == nil || !fluxapi.IsSource(o.ID) || !isSourcesFile(o) || existingKey(o).kind == nil {
			return true
		}
		name, choices := manifest.IDOf(o.Origin.Node).Name, existingKey(o).nameChoices()
		return !slices.ContainsFunc(choices[:2], func(choice string) bool { return name == choice || strings.HasPrefix(name, choice+"-") })
	})
}

// configuredFields returns the fields of a kind of source that the options set, and the same with their defaults.
func configuredFields(c config.Config, kind string) (configured, defaults *manifest.Node) {
	interval, usual, timeout := c.Interval, inventory.DefaultInterval, time.Duration(0)
	if kind == fluxapi.GitRepository {
		interval, usual, timeout = c.GitPollInterval, inventory.DefaultGitInterval, c.GitTimeout
	}
	configured = manifest.Map(manifest.StringPair("timeout", edit.Seconds(timeout)))
	if interval != 0 {
		manifest.Set(configured, "interval", manifest.String(edit.Duration(interval)))
	}
	return configured, manifest.Map(manifest.StringPair("interval", edit.Duration(usual)))
}

// recordConfigured gives a new source a record if an option has shaped it. Most need none, as they have the defaults.
func recordConfigured(c config.Config, object *manifest.Node) *manifest.Node {
	if configured, _ := configuredFields(c, manifest.IDOf(object).Kind); len(configured.Content) > 0 {
		return edit.Record(object, configured)
	}
	return object
}

func refreshSources(now *inventory.Repository, e *edit.Editor) (found []report.Finding) {
	seen := map[*manifest.Node]bool{}
	for _, o := range generatedSources(now) {
		if seen[o.Origin.Node] || !edit.MayKeepUp(now, o) {
			continue
		}
		seen[o.Origin.Node] = true
		configured, defaults := configuredFields(now.Config, o.ID.Kind)
		isConfigured := func(field string) bool { return manifest.Get(configured, field) != nil }
		left := slices.DeleteFunc([]string{"interval", "timeout"}, isConfigured)
		differs := slices.ContainsFunc(manifest.Fields(configured), func(f manifest.Field) bool {
			return manifest.Str(o.Origin.Node, "spec", f.Key.Value) != f.Value.Value
		})
		if differs && !edit.IsRecorded(o.Origin.Node) {
			edit.Record(e.Draft(o.Origin.File).Node(o.Origin.Node), defaults)
		} else if !edit.IsRecorded(o.Origin.Node) {
			left = []string{"interval", "timeout"}
		}
		found = append(found, e.Refresh(now, o.Origin, configured, left...)...)
	}
	return found
}

// sourceUses holds the definitions of each source, and the objects that name it. The IDs have no API version.
type sourceUses struct {
	definitions, users map[manifest.ID][]*inventory.Object
}

// readSourceUses counts any mapping with a source's kind and name, so also a Receiver's or an Alert's.
func readSourceUses(repo *inventory.Repository) sourceUses {
	u := sourceUses{map[manifest.ID][]*inventory.Object{}, map[manifest.ID][]*inventory.Object{}}
	for _, o := range repo.Objects {
		if fluxapi.IsSource(o.ID) {
			u.definitions[o.Unversioned()] = append(u.definitions[o.Unversioned()], o)
		}
		manifest.Walk(o.Read(), func(n *manifest.Node) {
			if kind := manifest.Str(n, "kind"); strings.HasSuffix(kind, "Repository") && manifest.Str(n, "name") != "" {
				id := manifest.ID{Kind: kind, Namespace: cmp.Or(manifest.Str(n, "namespace"), o.Namespace()), Name: manifest.Str(n, "name")}
				u.users[id] = append(u.users[id], o)
			}
		})
	}
	return u
}

// appliedBy returns the definitions of a source that a cluster applies.
func (u sourceUses) appliedBy(id manifest.ID, c *inventory.Cluster) []*inventory.Object {
	return subset.Where(u.definitions[id], func(o *inventory.Object) bool { return place.AppliedBy(o, c) })
}

// supplySources copies a generated source to each known cluster that has come to need it.
func supplySources(now *inventory.Repository, e *edit.Editor) (found []report.Finding) {
	if now.Config.SourcesDir != "" { // On the user's word, every cluster applies that.
		return nil
	}
	u, done := readSourceUses(now), map[manifest.ID]bool{}
	files, folders := map[*place.Folder]*manifest.File{}, place.Find(now, func(*inventory.Object) bool { return false })
	for _, o := range generatedSources(now) {
		id := o.Unversioned()
		demands := place.Demands(u.users[id], func(user *inventory.Object) (*inventory.Object, []*inventory.Cluster) {
			return user, slices.DeleteFunc(slices.Clone(user.Clusters), func(c *inventory.Cluster) bool {
				return c.Assumed || !edit.MayKeepUp(now, user) || len(u.appliedBy(id, c)) > 0
			})
		})
		if done[id] || len(demands) == 0 || manifest.IDOf(o.Origin.Node) != o.ID {
			continue
		}
		done[id] = true
		chosen, ok := chooseFolders(now, folders, u, id, demands)
		if !ok {
			found = append(found, edit.About(edit.GeneratedKept, o.Origin, "is needed by %s, and no folder gives it to each cluster once",
				demands[0].Cluster.Name))
		}
		for _, at := range chosen {
			if files[at.Folder] == nil {
				files[at.Folder] = sourcesFileOf(now, e, at.Folder, o.Origin.File)
			}
			addSource(e.Draft(files[at.Folder]), files[at.Folder], manifest.Expand(o.Origin.Node))
			found = append(found, edit.GeneratedUpdated.At(files[at.Folder].Path, 1, "%s %s is added, as in %s", id.Kind, id, o.File()))
		}
	}
	return found
}

func chooseFolders(
	now *inventory.Repository, folders *place.Folders, u sourceUses, id manifest.ID, demands []*place.Demand,
) ([]*place.Candidate, bool) {
	taken := map[place.Slot]bool{}
	for _, c := range now.Clusters {
		taken[place.Slot{Cluster: c, ID: id}] = len(u.appliedBy(id, c)) > 0
	}
	renames := func(c *place.Candidate) bool {
		return slices.ContainsFunc(demands, func(d *place.Demand) bool { return c.Meets(d) && c.Serves[d] != id })
	}
	return place.Choose(slices.DeleteFunc(folders.Candidates(id, demands), renames), demands, taken)
}

// sourcesFileOf returns the file that an earlier run wrote for a folder, or else a new one.
func sourcesFileOf(now *inventory.Repository, e *edit.Editor, at *place.Folder, like *manifest.File) *manifest.File {
	name := path.Join(at.Dir, sourcesFile)
	if f := now.Tree.Parse(name); at.CanAddTo(f, now.Graph) {
		return f
	}
	created := e.Create(name, like)
	if at.Kustomization != nil {
		e.List(at.Kustomization, "resources", manifest.String(path.Base(created.Path)))
	}
	return created
}

// addSource keeps a file in the order of its sources' names.
func addSource(d *manifest.Draft, f *manifest.File, object *manifest.Node) {
	for _, o := range f.Objects() {
		if o.List == nil && manifest.IDOf(o.Node).Name > manifest.IDOf(object).Name {
			d.AddBefore(o.Doc, object)
			return
		}
	}
	d.Append(object)
}

// removeUnusedSources removes each generated source that nothing names, or that its users get from elsewhere too.
func removeUnusedSources(now *inventory.Repository, e *edit.Editor) []report.Finding {
	u, all, spare := readSourceUses(now), generatedSources(now), map[*manifest.Node]bool{}
	for _, o := range slices.Backward(all) { // Of two copies, the first stays.
		builds := subset.Where(all, func(other *inventory.Object) bool { return other.Origin == o.Origin })
		spare[o.Origin.Node] = !slices.ContainsFunc(builds, func(build *inventory.Object) bool { return u.needs(build, spare) })
	}
	needed := func(o *inventory.Object) bool { return !spare[o.Origin.Node] || isNamedUnread(now, o) }
	return e.RemoveOrphans(now, all, needed, hasOwnSettings)
}

// needs reports whether some user of a source would lack it without one definition, and without the spare ones.
func (u sourceUses) needs(o *inventory.Object, spare map[*manifest.Node]bool) bool {
	standsIn := func(other *inventory.Object) bool {
		same := manifest.Equal(manifest.Get(other.Read(), "spec"), manifest.Get(o.Read(), "spec"))
		return same && other.Origin != o.Origin && !spare[other.Origin.Node]
	}
	for _, user := range u.users[o.Unversioned()] {
		for _, c := range user.Clusters {
			applied := u.appliedBy(o.Unversioned(), c)
			// A cluster that is not known to get it from anywhere may get it from here.
			if len(applied) == 0 || (slices.Contains(applied, o) && (c.Assumed || !slices.ContainsFunc(applied, standsIn))) {
				return true
			}
		}
	}
	return false
}

// isNamedUnread reports whether a file that gave no built object may name a source: a template, a file that is excluded
// or does not parse, or one of an overlay that does not build.
func isNamedUnread(repo *inventory.Repository, source *inventory.Object) bool {
	read := map[string]bool{}
	for _, o := range repo.Objects {
		for _, d := range o.Documents() {
			read[d.File.Path] = true
		}
	}
	return slices.ContainsFunc(repo.Tree.Files(), func(name string) bool {
		if read[name] || path.Ext(name) == ".lock" {
			return false
		}
		raw, _ := repo.Tree.Read(name)
		return bytes.Contains(raw, []byte("sourceRef")) && bytes.Contains(raw, []byte(source.ID.Name))
	})
}

// hasOwnSettings reports whether someone has given a source more than a conversion writes.
func hasOwnSettings(object *manifest.Node) bool {
	written := []string{"interval", "url", "ref", "secretRef", "timeout", "ignore", "type", "insecure"}
	isOwn := func(f manifest.Field) bool { return !slices.Contains(written, f.Key.Value) }
	return edit.HasOwnMetadata(object) || slices.ContainsFunc(manifest.Fields(manifest.Get(object, "spec")), isOwn)
}
