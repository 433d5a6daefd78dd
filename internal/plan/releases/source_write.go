package releases

import (
	"fmt"
	"path"
	"regexp"
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/place"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var repositoryLogin = rules.Declare(rules.Rule{
	ID: "repository-credentials", Severity: report.Note, Scope: report.ScopeRepository,
	Title:  "Credentials for chart repositories do not show in releases",
	Why:    "The operator took them from its repositories.yaml, by URL. Flux v2 needs them on each HelmRepository.",
	Remedy: "Give each private HelmRepository a secretRef, and a certSecretRef if it needs certificates.",
})

// sourcesFile holds the new sources of a folder.
const sourcesFile = "flux-sources.yaml"

var sourcesFilePattern = regexp.MustCompile(`^flux-sources(-\d+)?\.yaml$`)

// isSourcesFile reports whether an earlier conversion wrote an object.
func isSourcesFile(o *inventory.Object) bool {
	return sourcesFilePattern.MatchString(path.Base(o.Origin.File.Path))
}

// writeSources adds new sources to a folder's file, in the order of their names. In a stream they go at the end.
func writeSources(c *conversion, folder *folderSources) {
	f := sourcesFileIn(c, folder)
	d := c.editor.Draft(f, objectsOf(folder.users)...)
	for _, s := range folder.sources {
		object := edit.Object(c.target, s.kind.objectKind(), c.sourceNamespace, s.name, s.kind.spec(s))
		if c.repo.Stream {
			d.Append(object)
		} else {
			addSource(d, f, recordConfigured(c.repo.Config, object))
		}
	}
	if c.repo.Stream {
		return
	}
	switch {
	case folder.IsAssumed() && folder.Kustomization == nil && folder.Folder != c.folders.Given:
		c.findings = append(c.findings, place.PathsUnknown.At(f.Path, 1,
			"no sync paths are known for these releases, so their sources go in their deepest common folder"))
	case folder.IsAssumed() && len(c.index.assumed) > 1:
		c.findings = append(c.findings, place.PathsUnknown.At(f.Path, 1, "each overlay is taken to be a cluster of its own"))
	}
	lacksLogin := func(s *source) bool { return s.takesLogin() && s.secretName+s.certSecretName == "" }
	mayHaveLogins := func(r *release) bool { return r.operator.Daemon == nil || r.operator.Daemon.ImportsRepositories }
	if slices.ContainsFunc(folder.sources, lacksLogin) && slices.ContainsFunc(folder.users, mayHaveLogins) {
		c.findings = append(c.findings, repositoryLogin.At(f.Path, 1, "the new HelmRepositories have no credentials"))
	}
}

// sourcesFileIn returns the file that an earlier run wrote for a folder, or else a new one.
func sourcesFileIn(c *conversion, folder *folderSources) *manifest.File {
	if c.repo.Stream {
		return c.repo.Tree.Parse(inventory.StreamName)
	}
	name := path.Join(folder.Dir, sourcesFile)
	for n := 2; c.editor.FreeName(name) != name; n++ {
		if f := c.repo.Tree.Parse(name); folder.CanAddTo(f, c.repo.Graph) {
			return f
		}
		name = path.Join(folder.Dir, fmt.Sprintf("flux-sources-%d.yaml", n))
	}
	if folder.Kustomization != nil {
		c.editor.List(folder.Kustomization, "resources", manifest.String(path.Base(name)), objectsOf(folder.users)...)
	}
	return c.editor.Create(name, folder.users[0].Origin.File)
}
