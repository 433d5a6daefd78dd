package fluxsync

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/imageauto"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var (
	leftoverRemoved = rules.Declare(rules.Rule{
		ID: "flux-v1-leftover-removed", Severity: report.Note, Scope: report.ScopeRepository,
		Title:  "Something that only Flux v1 read is removed",
		Why:    "It has no effect once Flux v1 is gone. Every overlay was built without it, and compared.",
		Remedy: "Nothing.",
	})
	leftoverKept = rules.Declare(rules.Rule{
		ID: "flux-v1-leftover", Severity: report.Note, Scope: report.ScopeRepository,
		Title:  "Something that only Flux v1 read stays",
		Why:    "Flux v2 does not read it, but it is the only record of something that has not been carried over.",
		Remedy: "Carry that over with --sync or --images, and run this again. Or delete it by hand.",
	})
	stillUsed = rules.Declare(rules.Rule{
		ID: "flux-v1-still-used", Severity: report.Warning, Scope: report.ScopeRepository,
		Title: "A script, a workflow or Terraform still uses Flux v1",
		Why: "fluxctl fails once fluxd is gone. A Helm Operator that is installed again takes up any legacy release that it finds, " +
			"and a fluxd fights Flux v2 over every object.",
		Remedy: "Delete the step, or write it anew for Flux v2. The file is not edited.",
	})
)

// finish deals with what is left once Flux v1's objects are deleted. It follows --sync, which reads some of that.
func (s *stage) finish() {
	if s.repo.Config.Sync { // The sync objects are not part of the builds that it has compared.
		s.now = s.repo.Later(s.repo.Tree.With(s.Changes))
	}
	s.removeAnnotations(ignoreAnnotations(s.now))
	s.removeAnnotations(imageAnnotations(s.now))
	s.removeFluxConfigs()
	s.finishSyncFiles()
	s.findings = append(s.findings, findUses(s.now)...)
}

// annotations is one kind of Flux v1's annotations.
type annotations struct {
	matches func(key string) bool
	// neededFor says why an object, which is named by its kind and name, must keep them. It is "" if it need not.
	neededFor map[string]string
}

var fluxV1Annotation = regexp.MustCompile(`^(((filter|tag|repository|registry|helm)\.)?fluxcd\.io|flux\.weave\.works)/`)

// buildOf names an object in each state of the tree.
func buildOf(o *inventory.Object) string { return o.Folder() + " " + o.ID.Kind + " " + o.Key() }

func ignoreAnnotations(repo *inventory.Repository) annotations {
	a := annotations{matches: func(key string) bool { return slices.Contains(edit.IgnoreKeys, key) }, neededFor: map[string]string{}}
	for _, o := range repo.Objects {
		own := manifest.Get(o.Read(), "metadata", "annotations")
		if form := edit.IgnoreForm[edit.IgnoreMode(own)]; form != "" && manifest.Get(own, form) == nil {
			a.neededFor[buildOf(o)] = "its manifest lacks " + form
		}
	}
	return a
}

func imageAnnotations(repo *inventory.Repository) annotations {
	matches := func(key string) bool {
		return fluxV1Annotation.MatchString(key) && !slices.Contains(edit.IgnoreKeys, key)
	}
	a := annotations{matches: matches, neededFor: map[string]string{}}
	for _, o := range imageauto.NotCarriedOver(repo) {
		a.neededFor[buildOf(o)] = "not all of its images have a policy"
	}
	return a
}

// removeAnnotations edits each document that sets some, unless one of the objects built from it needs them.
func (s *stage) removeAnnotations(a annotations) {
	var docs []inventory.Document
	reasons := map[*manifest.Node]string{}
	isOld := func(f manifest.Field) bool { return a.matches(f.Key.Value) }
	for _, o := range s.now.Objects {
		for _, d := range o.Documents() {
			if !slices.ContainsFunc(manifest.Fields(manifest.Get(d.Node, "metadata", "annotations")), isOld) {
				continue
			}
			if _, seen := reasons[d.Node]; !seen && s.now.Selects(d.File.Path) && s.now.MatchesSelect(o) {
				docs, reasons[d.Node] = append(docs, d), ""
			}
			if reason := a.neededFor[buildOf(o)]; reason != "" {
				reasons[d.Node] = reason
			}
		}
	}
	editor := edit.New(s.now.Tree)
	var removed findings
	for _, d := range docs {
		line := d.Line(manifest.Lookup(d.Node, "metadata", "annotations").Key)
		if edit.IsEncrypted(d.File) || s.now.IsReadOnly(d.File.Path) {
			reasons[d.Node] = "the file cannot be edited"
		}
		if reasons[d.Node] != "" {
			s.add(leftoverKept.At(d.File.Path, line, "Flux v1's annotations stay, as %s", reasons[d.Node]))
			continue
		}
		dropAnnotations(manifest.Open(draftOf(editor, d).Node(d.Node), "metadata"), a.matches)
		removed.add(leftoverRemoved.At(d.File.Path, line, "Flux v1's annotations are removed"))
	}
	s.commitLeftovers(editor, removed)
}

func dropAnnotations(metadata *manifest.Node, matches func(key string) bool) {
	own := manifest.Open(metadata, "annotations")
	for _, f := range manifest.Fields(own) {
		if matches(f.Key.Value) {
			manifest.Take(own, f.Key.Value)
		}
	}
	if own != nil && len(own.Content) == 0 {
		manifest.Take(metadata, "annotations")
	}
}

// commitLeftovers makes an editor's changes. If they would change a build, what they were to remove is listed instead.
func (s *stage) commitLeftovers(editor *edit.Editor, removed findings) {
	problem := s.commit(editor, intent{})
	for _, f := range removed {
		if problem != "" {
			f = leftoverKept.At(f.File, f.Line, "it stays, as otherwise %s", problem)
			f.Remedy = "Remove it by hand."
		}
		s.add(f)
	}
}

// removeFluxConfigs deletes each .flux.yaml that says nothing which the sync objects do not, with its empty patch files.
func (s *stage) removeFluxConfigs() {
	editor := edit.New(s.now.Tree)
	var removed findings
	for _, name := range s.now.Tree.Files() {
		if path.Base(name) != ".flux.yaml" || !s.now.Selects(name) || s.now.IsReadOnly(name) {
			continue
		}
		dead, reason := s.goesWith(name)
		if reason != "" {
			s.add(leftoverKept.At(name, 0, "this file stays, as %s", reason))
			continue
		}
		for _, file := range append(dead, name) {
			editor.Delete(file)
			removed.add(leftoverRemoved.At(file, 0, "the file is deleted"))
		}
	}
	s.commitLeftovers(editor, removed)
}

// goesWith returns the patch files that are deleted with a .flux.yaml, or else why it must stay.
func (s *stage) goesWith(config string) (dead []string, reason string) {
	if s.now.Tree.Parse(config).Err != nil {
		return nil, "it does not parse"
	}
	for _, c := range s.now.Clusters {
		for _, dir := range c.Paths {
			switch g := s.now.GenerationOf(dir); {
			case g == nil || g.File != config:
			case g.Unusable != nil || g.Updaters:
				return nil, "Flux v2 does not run its commands"
			case slices.ContainsFunc(g.Roots, func(k *overlay.Kustomization) bool { return k.Dir != dir }):
				return nil, "it says which kustomization " + c.Name + " builds"
			case (c.IsKnown() || !knowsClusters(s.now)) && !s.isSynced(c, dir):
				return nil, "no Flux v2 Kustomization applies " + dir
			}
		}
	}
	for _, o := range s.now.Overlays {
		switch f := o.FluxPatch; {
		case f == nil || !tree.Within(o.Root.Dir, path.Dir(config)) || s.now.Graph.Lists(f.Path):
		case f.Err != nil || len(f.Objects()) > 0:
			return nil, "no overlay applies its patch file " + f.Path
		case !slices.Contains(dead, f.Path):
			dead = append(dead, f.Path)
		}
	}
	return dead, ""
}

// isSynced reports whether something takes fluxd's place for one of a cluster's paths.
func (s *stage) isSynced(c *inventory.Cluster, dir string) bool {
	return s.now.Tree.IsFile(s.now.SyncFile(c)) || slices.ContainsFunc(s.now.Objects, func(o *inventory.Object) bool {
		return fluxapi.IsKustomization(o.ID) && overlaps(s.now, o, dir)
	})
}

var (
	// fluxV1Use matches its command, its charts and their repositories, its images and its manifests on GitHub.
	fluxV1Use = regexp.MustCompile(`(?i)\b(fluxctl|charts\.fluxcd\.io|(?:fluxcd|weaveworks)(?:\.github\.io)?/(?:flux|helm-operator)|` +
		`eksctl enable repo)(?:[^\w-]|-action|$)`)
	// notAUse matches a comment, and the Terraform provider of Flux v2, which has the name of Flux v1's chart.
	notAUse = regexp.MustCompile(`^\s*(#|//)|source\s*=\s*"([\w.]+/)?fluxcd/flux"|^provider "[\w.]+/fluxcd/flux"`)
	prose   = []string{".md", ".rst", ".adoc", ".txt", ".html", ".lock"}
)

// findUses names each file, other than prose, that calls fluxctl or installs Flux v1. It quotes no line, which may hold a token.
func findUses(repo *inventory.Repository) (found findings) {
	for _, name := range repo.Tree.Files() {
		if !repo.Selects(name) || repo.IsReadOnly(name) || slices.Contains(prose, path.Ext(name)) {
			continue
		}
		raw, _ := repo.Tree.Read(name) // One that is too large to read is no script.
		if bytes.IndexByte(raw, 0) >= 0 || !bytes.Contains(raw, []byte("flux")) && !bytes.Contains(raw, []byte("eksctl")) {
			continue
		}
		first, uses := 0, []string{}
		for i, line := range strings.Split(string(raw), "\n") {
			if m := fluxV1Use.FindStringSubmatch(line); m != nil && !notAUse.MatchString(line) {
				first, uses = cmp.Or(first, i+1), append(uses, fmt.Sprintf("%s in line %d", m[1], i+1))
			}
		}
		if first > 0 && !repo.Tree.IsIgnored(name) {
			found.add(stillUsed.At(name, first, "it has %s", rules.Abridge(uses, 4)))
		}
	}
	return found
}
