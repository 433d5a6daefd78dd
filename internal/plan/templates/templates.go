// Package templates converts the files that a pipeline fills in and commits elsewhere, as `templates:` declares them.
//
// Each is filled in as the pipeline would, in memory, and converted where the pipeline commits it. It is so checked like
// any release, and its source goes where that folder's clusters apply it. Then the placeholders are put back. It assumes
// that the other releases are converted already, and reads no disk.
package templates

import (
	"fmt"
	"slices"
	"strings"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/imageauto"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/render"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var (
	converted = rules.Declare(rules.Rule{
		ID: "template-converted", Severity: report.Note,
		Title:  "A template now writes a Flux v2 release",
		Why:    "From the merge on, its pipeline commits objects that only Flux v2 can apply.",
		Remedy: "Check that the pipeline does not look for the legacy form, as with fluxctl or `kubectl wait`.",
	})
	notConverted = rules.Declare(rules.Rule{
		ID: "template-not-converted", Severity: report.Warning, Scope: report.ScopeRepository,
		Title:  "A declared template cannot be converted",
		Why:    "It is left as it is, so its pipeline goes on writing legacy releases.",
		Remedy: "Declare each of its placeholders under `templates:` in .migrate.yaml, or correct what the message names.",
	})
)

// Result is what the stage has decided.
type Result struct {
	// Changes are those of the earlier stage, with this one's on top.
	Changes  []tree.Change
	Findings []report.Finding
}

type stage struct {
	repo     *inventory.Repository
	target   fluxapi.Target
	renderer func(*inventory.Repository) *render.Renderer
	Result
}

// Plan adds the conversion of the templates to some changes. It fails if the configuration cannot be right.
func Plan(
	repo *inventory.Repository, target fluxapi.Target, changes []tree.Change, renderer func(*inventory.Repository) *render.Renderer,
) (Result, error) {
	s := &stage{repo: repo, target: target, renderer: renderer, Result: Result{Changes: changes}}
	knowsOneCluster := len(repo.Config.Clusters) > 0 && !repo.Config.DeclaresClusters() // That is --sync-path.
	if len(repo.Config.Templates) == 0 || repo.Stream || knowsOneCluster {
		return s.Result, nil
	}
	for _, entry := range repo.Config.Templates {
		if err := check(repo, entry); err != nil {
			return s.Result, fmt.Errorf("%s:%d: templates: %w", config.FileName, entry.Line, err)
		}
	}
	var readable []*template
	for _, t := range find(repo) {
		switch err := t.filled.Err; {
		case err != nil:
			s.refuse(t, err.Line, "with its placeholders filled in, it does not parse: %s", err.Problem)
		case len(t.names()) == 0:
			s.refuse(t, 1, "with its placeholders filled in, it holds no legacy release as an object of its own")
		default:
			readable = append(readable, t)
		}
	}
	for _, batch := range batches(readable) {
		for len(batch) > 0 {
			batch = s.convert(batch)
		}
	}
	return s.Result, nil
}

func check(repo *inventory.Repository, entry config.Templates) error {
	isOwn := func(file string) bool {
		return repo.TemplatesOf(file) != nil && repo.TemplatesOf(file).Line == entry.Line
	}
	if !slices.ContainsFunc(repo.Tree.Files(), isOwn) {
		return fmt.Errorf("no file matches %s; paths count from the repository's root", rules.List(entry.Paths))
	}
	for _, o := range repo.Releases() {
		if i := slices.IndexFunc(o.Clusters, (*inventory.Cluster).IsKnown); i >= 0 && isOwn(o.File()) {
			return fmt.Errorf("the cluster %s applies %s as it stands; narrow the paths", o.Clusters[i].Name, o.File())
		}
	}
	if !slices.ContainsFunc(repo.KnownClusters(), func(c *inventory.Cluster) bool { return c.Scans(entry.Into) }) {
		return fmt.Errorf("no known cluster syncs %s as plain manifests; give `into` a folder that one does", entry.Into)
	}
	return nil
}

func (s *stage) refuse(t *template, line int, format string, args ...any) {
	message := t.restorer.Replace(fmt.Sprintf(format, args...))
	s.Findings = append(s.Findings, notConverted.At(t.source.Path, line, "%s", message))
}

// convert converts a batch. If some must be refused, it changes nothing and returns the others, since the sources
// that it would write are not all needed.
func (s *stage) convert(batch []*template) (again []*template) {
	filled := s.filledRepository(batch)
	result := releases.Plan(filled, s.target, s.renderer(filled))
	byPath, after, findings := map[string]*template{}, map[string]*manifest.File{}, map[string][]report.Finding{}
	for _, t := range batch {
		byPath[t.filled.Path] = t
	}
	var sources []tree.Change
	for _, c := range result.Changes {
		after[c.Path] = c.After
		if byPath[c.Path] == nil {
			sources = append(sources, c)
		}
	}
	for _, f := range result.Findings {
		findings[f.File] = append(findings[f.File], f)
	}
	for _, f := range imageauto.Plan(filled, s.target, result.Changes, result.Selected).Findings {
		if f.Severity == report.Warning {
			f.Remedy = "Templates get no image policies. Have the pipeline set the tag, or write a policy and its marker by hand."
			findings[f.File] = append(findings[f.File], f)
		}
	}
	again = slices.DeleteFunc(slices.Clone(batch), func(t *template) bool {
		return s.refuses(t, after[t.filled.Path], findings[t.filled.Path], sources)
	})
	if len(again) < len(batch) {
		return again
	}
	changes := sources
	for _, c := range sources {
		s.Findings = append(s.Findings, findings[c.Path]...)
	}
	for _, t := range batch {
		if after[t.filled.Path] == nil { // --select leaves it out.
			continue
		}
		text := t.restorer.Replace(string(after[t.filled.Path].Bytes()))
		changes = append(changes, tree.Change{Path: t.source.Path, After: manifest.Parse(t.source.Path, []byte(text))})
		s.Findings = append(s.Findings, converted.At(t.source.Path, 1, "it was converted with its placeholders filled in"))
		for _, f := range findings[t.filled.Path] {
			f.File, f.Release = t.source.Path, ""
			f.Message, f.Remedy = t.restorer.Replace(f.Message), t.restorer.Replace(f.Remedy)
			s.Findings = append(s.Findings, f)
		}
	}
	s.Changes = edit.Merge(s.Changes, changes)
	return nil
}

// filledRepository is the repository after the pipeline has committed a batch, with only that batch selected.
func (s *stage) filledRepository(batch []*template) *inventory.Repository {
	now := s.repo.Tree.With(s.Changes)
	var commits []tree.Change
	names, isFilled := map[string]bool{}, map[string]bool{}
	for _, t := range batch {
		commits = append(commits, tree.Change{Path: t.source.Path}, tree.Change{Path: t.filled.Path, After: t.filled})
		isFilled[t.filled.Path] = true
		for _, name := range t.names() {
			names[name] = true
		}
	}
	// A template with no placeholder in its names replaces what the pipeline made of it before.
	for _, o := range s.repo.Releases() {
		isOther := func(other manifest.Object) bool { return !names[nameOf(manifest.IDOf(other.Node))] }
		if o.Overlay == nil && names[nameOf(o.ID)] && !slices.ContainsFunc(releasesIn(o.Origin.File), isOther) {
			commits = append(commits, tree.Change{Path: o.File()})
		}
	}
	filled := s.repo.Later(now.With(commits))
	filled.Paths, filled.Live = []string{"."}, nil
	filled.Config.Templates, filled.Config.Images, filled.Config.ForClusters = nil, false, nil
	filled.Only = func(o *inventory.Object) bool { return isFilled[o.File()] }
	return filled
}

func releasesIn(f *manifest.File) []manifest.Object {
	isOther := func(o manifest.Object) bool {
		return !strings.HasSuffix(manifest.IDOf(o.Node).Kind, fluxapi.HelmRelease)
	}
	return slices.DeleteFunc(f.Objects(), isOther)
}

// refuses reports a template whose conversion is blocked, or would not hold for other values of its placeholders.
func (s *stage) refuses(t *template, after *manifest.File, findings []report.Finding, sources []tree.Change) bool {
	if i := slices.IndexFunc(findings, func(f report.Finding) bool { return f.Severity == report.Blocker }); i >= 0 {
		s.refuse(t, findings[i].Line, "%s [%s]", findings[i].Message, findings[i].Rule)
		return true
	}
	for _, c := range sources {
		if c.After == nil {
			continue
		}
		if placeholder := t.placeholderIn(c.After.Text(), ""); placeholder != "" {
			s.refuse(t, 1, "%s is part of its chart's source, which all releases of a cluster share; convert it by hand", placeholder)
			return true
		}
	}
	if after == nil {
		return false
	}
	for _, o := range releasesIn(after) {
		chart := manifest.Str(o.Node, "spec", "chartRef", "name")
		if placeholder := t.placeholderIn(nameOf(manifest.IDOf(o.Node)), chart); placeholder != "" && chart != "" {
			s.refuse(t, 1, "the name of its HelmChart has no room for %s; convert with --chart-style inline", placeholder)
			return true
		}
	}
	return false
}
