package inventory

import (
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/parallel"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var (
	unreadableRelease = rules.Declare(rules.Rule{
		ID: "unreadable-release", Severity: report.Blocker, Scope: report.ScopeRepository,
		Title:  "A file that may hold a legacy release cannot be read",
		Why:    "The file is left as it is, so its releases stay with the Helm Operator.",
		Remedy: "Correct the file, and convert again.",
	})
	unreadableFile = rules.Declare(rules.Rule{
		ID: "unreadable-file", Severity: report.Warning, Scope: report.ScopeRepository, Harm: report.StopsSync, Unit: "file",
		Title:  "A file cannot be read",
		Why:    "Flux v2 applies nothing from a Kustomization that holds such a file.",
		Remedy: "Correct the file. If it is no manifest, keep it out of the sync paths and pass it to --exclude.",
	})
	linkedManifest = rules.Declare(rules.Rule{
		ID: "linked-manifest", Severity: report.Warning, Scope: report.ScopeRepository, Harm: report.StopsSync, Unit: "file",
		Title:  "A manifest is a symbolic link",
		Why:    "Flux v1 follows such a link. Flux v2 leaves links out of what it fetches, so the objects are no longer applied from here.",
		Remedy: "Replace the link by a copy of the file, or list the file in a kustomization.",
	})
	repeatedKeyElsewhere = rules.Declare(rules.Rule{
		ID: "repeated-key-in-manifest", Severity: report.Warning, Scope: report.ScopeRepository,
		Harm: report.StopsSync, First: true, Unit: "file",
		Title:  "A manifest that is no release repeats a key",
		Why:    "Flux v1 takes the last of two equal keys. Flux v2 rejects the file, and applies nothing else in its Kustomization.",
		Remedy: "Delete the earlier key.",
	})
)

// IsUnreadableRelease reports whether a finding names a file or folder that may hold a legacy release and was not read.
func IsUnreadableRelease(f report.Finding) bool { return unreadableRelease.Raised(f) }

// IsLink reports whether a finding says that a file is a symbolic link.
func IsLink(f report.Finding, file string) bool { return linkedManifest.Raised(f) && f.File == file }

// IsRepeatedKey reports whether a finding names a repeated key in a manifest that is no release.
func IsRepeatedKey(f report.Finding) bool { return repeatedKeyElsewhere.Raised(f) }

// HidesRelease reports whether a finding names a legacy release that is not among the objects, or may do so.
func HidesRelease(f report.Finding) bool { return IsUnreadableRelease(f) || templatedRelease.Raised(f) }

// IsUnread reports whether a finding names anything that was not read or built, and so is missing from the objects.
func IsUnread(f report.Finding) bool {
	others := []*rules.Rule{unreadableFile, overlayFails, remoteBase, generatorPlugin, generatorCommand}
	return HidesRelease(f) || slices.ContainsFunc(others, func(rule *rules.Rule) bool { return rule.Raised(f) })
}

func isYAML(name string) bool {
	ending := strings.ToLower(path.Ext(name))
	return ending == ".yaml" || ending == ".yml"
}

// Excludes reports whether --exclude names a file.
func (r *Repository) Excludes(name string) bool { return matchesPath(r.Config.Exclude, name) }

// IsReadOnly reports whether no conversion may edit a path: it belongs to another Git repository, or is excluded.
func (r *Repository) IsReadOnly(name string) bool { return r.Tree.IsNested(name) || r.Excludes(name) }

// matchesPath reports whether a pattern names a file, or a folder that holds it.
func matchesPath(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern = path.Clean(pattern)
		return doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern+"/**", name)
	})
}

// upwards yields a folder, and then each one above it up to the root.
func upwards(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for at := dir; yield(at) && at != "."; {
			at = path.Dir(at)
		}
	}
}

// chartOf returns the folder of the Helm chart that holds a file, or "".
func (r *Repository) chartOf(name string) string {
	for dir := range upwards(path.Dir(name)) {
		if r.Tree.IsFile(path.Join(dir, "Chart.yaml")) {
			return dir
		}
	}
	return ""
}

// scanned is what one file turned out to be.
type scanned struct {
	file     *manifest.File
	findings []report.Finding
}

func (r *Repository) readFiles() {
	names := slices.DeleteFunc(r.Tree.Files(), func(name string) bool {
		return r.Excludes(name) || (r.Tree.IsNested(name) && !slices.Contains(r.Paths, name))
	})
	for _, s := range parallel.Map(names, r.scan) {
		if s.file != nil {
			r.Files = append(r.Files, s.file)
		}
		r.Findings = append(r.Findings, subset.Where(s.findings, func(f report.Finding) bool { return r.TemplatesOf(f.File) == nil })...)
	}
	for _, err := range r.Unlisted() {
		r.Findings = append(r.Findings, unreadableRelease.At(err.Path, 0, "the folder cannot be listed: %v", err.Err))
	}
	r.Graph = overlay.New(r.Tree, slices.DeleteFunc(names, func(name string) bool {
		return !overlay.IsKustomization(name) || r.InChart(name)
	}), r.Graph)
	r.readLinks()
}

// Unlisted returns the folders that should have been read, and could not be listed.
func (r *Repository) Unlisted() []*fs.PathError {
	return slices.DeleteFunc(slices.Clone(r.Tree.Unreadable), func(err *fs.PathError) bool { return r.Excludes(err.Path) })
}

// InChart reports whether Helm reads a file as part of a chart.
func (r *Repository) InChart(name string) bool {
	chart := r.chartOf(name)
	if chart == "" {
		return false
	}
	first, _, _ := strings.Cut(tree.Rel(chart, name), "/")
	return slices.Contains([]string{"templates", "crds", "ci", "files", "Chart.yaml", "requirements.yaml"}, first) ||
		strings.HasPrefix(first, "values")
}

func (r *Repository) scan(name string) scanned {
	ending := strings.ToLower(path.Ext(name))
	template := r.namesTemplate(name)
	// A file that the user names is read whatever it is called.
	named := slices.Contains(r.Paths, name)
	if base := path.Base(name); base == config.FileName || base == fluxConfigName || overlay.IsKustomization(name) ||
		(!template && !named && !isYAML(name) && ending != ".json") {
		return scanned{}
	}
	raw, err := r.Tree.Read(name)
	if err != nil && (template || !isYAML(name)) && !named {
		finding := unreadableFile.At(name, 1, "%s", r.Tree.Parse(name).Err.Problem)
		finding.Remedy = "It was not searched for releases. If it holds none, pass it to --exclude."
		return scanned{findings: []report.Finding{finding}}
	}
	if template || (ending == ".json" && !named) {
		line := fluxapi.MentionsLegacy(manifest.Text(raw))
		switch {
		case line > 0 && template && (!named || r.Tree.Parse(name).Err != nil):
			return scanned{findings: []report.Finding{templatedRelease.At(name, line, "this template holds a legacy release")}}
		case line == 0 && !strings.Contains(manifest.Text(raw), ".toolkit.fluxcd.io/"):
			return scanned{}
		}
	}
	f := r.Tree.Parse(name)
	if f.Err != nil && template && !named { // It only mentions Flux v2, and no Flux reads it.
		return scanned{}
	}
	if f.Err != nil || holdsTags(f) {
		return scanned{findings: r.unparsed(f, err != nil)}
	}
	s := scanned{file: f, findings: embeddedReleases(f)}
	for _, o := range f.Objects() {
		if id := manifest.IDOf(o.Node); id.APIVersion == "" || fluxapi.IsLegacy(id) {
			continue
		}
		if key := manifest.RepeatedKey(o.Node); key != nil {
			s.findings = append(s.findings, repeatedKeyElsewhere.At(name, key.Line, "%q is repeated", key.Value))
		}
	}
	return s
}

func (r *Repository) unparsed(f *manifest.File, unread bool) []report.Finding {
	if strings.HasPrefix(f.Text(), "\x00GITCRYPT") {
		finding := unreadableFile.At(f.Path, 1, "it is encrypted with git-crypt")
		finding.Remedy = "Flux v2 cannot decrypt it. Unlock the repository to have it read, and move to SOPS before the hand-over."
		return []report.Finding{finding}
	}
	line := fluxapi.MentionsLegacy(f.Text())
	template := f.Err == nil || looksTemplated(f)
	switch {
	case line > 0 && template:
		return []report.Finding{templatedRelease.At(f.Path, line, "this template holds a legacy release")}
	case line > 0 || unread:
		return []report.Finding{unreadableRelease.At(f.Path, f.Err.Line, "%s", f.Err.Problem)}
	case template || r.chartOf(f.Path) != "":
		return nil
	}
	return []report.Finding{unreadableFile.At(f.Path, f.Err.Line, "%s", f.Err.Problem)}
}

func (r *Repository) readLinks() {
	r.links = map[string][]string{}
	for _, link := range r.Tree.Links() {
		if !isYAML(link) || r.Excludes(link) || r.InChart(link) {
			continue
		}
		target, inside := r.Tree.Resolve(link)
		switch f := r.Tree.Parse(target); {
		case !inside:
			finding := linkedManifest.At(link, 0, "it leads out of the repository or in a circle, so it is neither read nor changed")
			r.Findings = append(r.Findings, finding)
		case f != nil && len(f.Objects()) > 0:
			r.links[target] = append(r.links[target], link)
			r.Findings = append(r.Findings, linkedManifest.At(link, 0, "it leads to %s", target))
		}
	}
}
