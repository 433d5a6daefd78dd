// Package convert decides what a repository's legacy releases become in Flux v2. Making a plan changes no file.
//
// A plan is made in stages: releases with their sources, templates, image automation, and the objects that replace fluxd.
// Each starts from the changes of the one before it. This package runs them in that order, and joins their findings
// into one report.
package convert

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"fluxmigrate/inspect"
	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/images"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/parallel"
	"fluxmigrate/internal/plan/fluxsync"
	"fluxmigrate/internal/plan/imageauto"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/plan/templates"
	"fluxmigrate/internal/render"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

// Options shape the output. One that is unset is taken from the repository's .migrate.yaml, else it has its default.
type Options struct {
	// FluxVersion is the target, from "0.41" to the newest, which is the default.
	FluxVersion string
	// Defaults is "preserve", to write out what Flux v2 would otherwise do differently, or "flux".
	Defaults string
	// ChartStyle is "chartref", for a HelmChart beside each release, or "inline".
	ChartStyle string
	// SourceNamespace holds the sources. The default is "flux-system".
	SourceNamespace string
	// SourcesDir is the folder for the sources, from the repository's root.
	SourcesDir string
	// Select holds patterns of "namespace/name", or of a name alone. Unset, every release converts.
	Select []string
	// ForClusters holds patterns of the names of the clusters to convert for. Every other cluster builds what it did.
	ForClusters []string
	// KeepHeritage adds a post-renderer where a chart in the repository has Helm 2's word Tiller in an immutable field.
	KeepHeritage bool
	// LocalizeValues copies values that Flux v2 cannot reach into ConfigMaps, where the repository holds them.
	LocalizeValues bool
	// Images carries image automation over: policies, markers, and an automation for each cluster.
	Images bool
	// Sync adds the GitRepository and Kustomizations that replace each cluster's fluxd.
	Sync bool
	// RemoveFluxV1 deletes fluxd, the Helm Operator and their CRDs, unless a legacy release remains.
	RemoveFluxV1 bool
}

// Plan is the changes that convert a repository, and what a person must know about them. It has been checked: each
// release that it converts does the same as before, apart from what its findings say.
type Plan struct {
	repo    *inventory.Repository
	changes []tree.Change
	// after holds the changes by path.
	after  map[string]*manifest.File
	report *report.Report
}

// NewPlan plans a conversion. It fails only if an option is not valid.
func NewPlan(inv *inspect.Inventory, opts Options) (*Plan, error) {
	repo := *inventory.Unwrap((*inventory.Handle)(inv))
	var err error
	repo.Config, err = config.Config{
		FluxVersion: opts.FluxVersion, Defaults: opts.Defaults, ChartStyle: opts.ChartStyle,
		SourceNamespace: opts.SourceNamespace, SourcesDir: opts.SourcesDir, Select: opts.Select, ForClusters: opts.ForClusters,
		KeepHeritage:   opts.KeepHeritage,
		LocalizeValues: opts.LocalizeValues, Images: opts.Images, Sync: opts.Sync, RemoveFluxV1: opts.RemoveFluxV1,
	}.Over(repo.Config)
	if err != nil {
		return nil, err
	}
	if dir := repo.Config.SourcesDir; dir != "" {
		if resolved, inside := repo.Tree.Resolve(dir); !inside {
			return nil, fmt.Errorf("--sources-dir %s leads out of the repository; give a folder within it", dir)
		} else if repo.Tree.IsFile(resolved) {
			return nil, fmt.Errorf("--sources-dir %s is a file; give a folder", dir)
		}
	}
	result, err := convertClusters(&repo)
	if err != nil {
		return nil, err
	}
	plan := &Plan{repo: &repo, changes: result.Changes, after: map[string]*manifest.File{}, report: result.Report}
	for _, c := range plan.changes {
		plan.after[c.Path] = c.After
	}
	return plan, nil
}

// stages holds what each stage has returned. The changes of each include those of the ones before it.
type stages struct {
	repo      *inventory.Repository
	target    fluxapi.Target
	releases  releases.Result
	templates templates.Result
	images    imageauto.Result
	sync      fluxsync.Result
}

// readCatalog returns the tags of --tags, or nil.
func readCatalog(name string) (images.Catalog, error) {
	if name == "" {
		return nil, nil
	}
	raw, err := tree.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("--tags: %w", err)
	}
	return images.ParseCatalog(manifest.Parse(name, raw))
}

// runStages gets what the options name outside the repository, and hands it to the stages.
func runStages(repo *inventory.Repository) (*stages, error) {
	target, err := fluxapi.ParseTarget(repo.Config.FluxVersion)
	if err != nil {
		return nil, err
	}
	catalog, err := readCatalog(repo.Config.TagsFile)
	if err != nil {
		return nil, err
	}
	var registries imageauto.Registries
	if repo.Config.CheckRegistry {
		registries = images.Registries{}
	}
	library, err := render.FetchCharts(repo, func() []*inventory.Object { return releases.Selected(repo) })
	if err != nil {
		return nil, err
	}
	s := &stages{repo: repo, target: target}
	s.releases = releases.Plan(repo, target, render.NewRenderer(repo, library))
	renderer := func(filled *inventory.Repository) *render.Renderer { return render.NewRenderer(filled, library) }
	if s.templates, err = templates.Plan(repo, target, s.releases.Changes, renderer); err != nil {
		return nil, err
	}
	changes, found := releases.KeepSourcesUp(repo, s.templates.Changes)
	s.releases.Findings = append(s.releases.Findings, found...)
	s.images = imageauto.Plan(repo, target, changes, s.releases.Selected).CheckTags(context.Background(), catalog, registries)
	s.sync = fluxsync.Plan(repo, target, s.images.Changes)
	return s, nil
}

// Report returns the state of each release, and the findings.
func (p *Plan) Report() *report.Report {
	r := *p.report
	return &r
}

// Result returns the repository as it is once the plan is applied.
func (p *Plan) Result() *inspect.Inventory {
	return (*inspect.Inventory)(inventory.Wrap(p.repo.Later(p.repo.Tree.With(p.changes))))
}

// WriteDiff writes the changes as a patch for `git apply`. Its paths count from the Git root if there is one.
func (p *Plan) WriteDiff(w io.Writer) error {
	prefix := p.repo.Tree.GitPrefix()
	for batch := range slices.Chunk(p.changes, 256) {
		patches := parallel.Map(batch, func(c tree.Change) string { return p.repo.Tree.Patch(c, prefix) })
		if _, err := io.WriteString(w, strings.Join(patches, "")); err != nil {
			return err
		}
	}
	return nil
}

// WriteYAML writes the converted manifests of an inventory from inspect.Read.
func (p *Plan) WriteYAML(w io.Writer) error {
	if !p.repo.Stream {
		return fmt.Errorf("the manifests were not read from a stream")
	}
	after := p.repo.Tree.With(p.changes)
	raw, err := after.Read(inventory.StreamName)
	if err != nil {
		return err
	}
	if p.repo.Tree.Parse(inventory.StreamName).IsJSON() { // No reader takes JSON with more documents after it.
		raw = []byte(asYAML(after.Parse(inventory.StreamName)))
	}
	_, err = w.Write(raw)
	return err
}

func asYAML(f *manifest.File) string {
	docs := make([]string, len(f.Docs))
	for i, doc := range f.Docs {
		plain := manifest.Expand(doc)
		manifest.Walk(plain, func(n *manifest.Node) {
			n.Style = 0
			if manifest.IsScalar(n) && strings.Contains(n.Value, "\n") {
				*n = *manifest.Literal(n.Value)
			}
		})
		docs[i] = manifest.Encode(plain)
	}
	return strings.Join(docs, "---\n")
}

// Apply writes all the changes to the repository, or none if any write fails.
func (p *Plan) Apply() error {
	// New files come first, so that nothing ever names a file that is not there.
	ordered := slices.Clone(p.changes)
	slices.SortStableFunc(ordered, func(a, b tree.Change) int { return p.rank(a) - p.rank(b) })
	return p.repo.Tree.Write(ordered)
}

func (p *Plan) rank(c tree.Change) int {
	return slices.Index([]string{"create", "edit", "delete"}, p.repo.Tree.Action(c))
}
