package fluxsync

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
)

// objects returns the cluster's GitRepositories, and then its Kustomizations.
func (s *clusterSync) objects() []*manifest.Node {
	main := cmp.Or(s.earlier.main().Name, s.repo.SyncName(s.Cluster))
	var others, providers []string
	for _, other := range s.repo.Neighbours(s.Cluster) {
		others = append(others, s.repo.SyncName(other))
	}
	nameKustomizations(main, s.paths, others)
	s.keepNames()
	var sharing []*syncPath
	var objects []*manifest.Node
	for _, p := range s.paths {
		// Paths share a source, unless one must hide what another reads.
		if slices.ContainsFunc(s.paths, func(other *syncPath) bool { return other != p && slices.ContainsFunc(other.reads(), p.hides) }) {
			p.source = p.name
			if p.name == main { // It has kept the name that it had as the only one.
				p.source += "-own"
			}
			objects = append(objects, s.gitRepository(p.source, p))
		} else {
			p.source, sharing = main, append(sharing, p)
		}
		if slices.ContainsFunc(p.objects, bringsCRDs) {
			providers = append(providers, p.name)
		}
	}
	for _, p := range s.paths {
		objects = append(objects, s.kustomizations(p, providers)...)
	}
	return slices.Insert(objects, 0, s.gitRepository(main, sharing...))
}

// kustomizations returns the one for a path, or two if its custom resources must wait for releases in the same path.
// providers are the Kustomizations whose releases may bring CRDs.
func (s *clusterSync) kustomizations(p *syncPath, providers []string) []*manifest.Node {
	fixes := slices.Concat(s.ignorePatches(p), s.replicaPatches(p), s.namespacePatches(p))
	patches := slices.Concat(s.withoutFluxV1(p), fixes)
	groups := undefinedGroups(p, s.paths)
	whole := []*manifest.Node{s.kustomization(p, p.name, nil, patches)}
	if len(groups) == 0 || len(providers) == 0 {
		return whole
	}
	waits := appliedLater.At(s.file, 1, "those of %s in %s wait for %s", rules.List(groups), p.dir, rules.List(providers))
	if !slices.ContainsFunc(p.objects, isPrerequisite) {
		s.add(waits)
		return []*manifest.Node{s.kustomization(p, p.name, providers, patches)}
	}
	for _, o := range p.objects {
		if key := p.neededAfterPatches(o); key != "" {
			s.add(notSplit.At(o.Overlay.Root.File.Path, 1, "its %s keep those of %s from being applied apart", key, rules.List(groups)))
			return whole
		}
	}
	s.add(waits)
	early, late := splitByGroup(groups)
	after := subset.SortedSet(append(slices.Clone(providers), p.name))
	return []*manifest.Node{
		s.kustomization(p, p.name, nil, slices.Concat(patches, early)),
		s.kustomization(p, p.name+lateSuffix, after, slices.Concat(fixes, late)),
	}
}

const lateSuffix = "-custom-resources"

// nameKustomizations names each after as little of the end of its path as tells it from the others. It keeps clear of
// the names that begin with those of the cluster's other fluxds.
func nameKustomizations(main string, paths []*syncPath, others []string) {
	if len(paths) == 1 {
		paths[0].name = main
		return
	}
	const limit = edit.MaxName - len(lateSuffix) - len("-99")
	tail := func(p *syncPath, n int) string {
		parts := strings.Split(p.dir, "/")
		return strings.Join(parts[max(len(parts)-n, 0):], "/")
	}
	taken := map[string]bool{main: true}
	for _, p := range paths {
		depth := 1
		alike := func(other *syncPath) bool { return other != p && tail(other, depth) == tail(p, depth) }
		for tail(p, depth) != p.dir && slices.ContainsFunc(paths, alike) {
			depth++
		}
		stem := edit.Name(append([]string{main}, edit.Words(cmp.Or(strings.Trim(tail(p, depth), "."), "root"))...), limit)
		claims := func(other string) bool { return len(other) > len(main) && strings.HasPrefix(stem+"-", other+"-") }
		if slices.ContainsFunc(others, claims) {
			stem = edit.Name(append([]string{main, "path"}, edit.Words(stem[len(main):])...), limit)
		}
		p.name = stem
		for n := 2; taken[p.name]; n++ {
			p.name = fmt.Sprintf("%s-%d", stem, n)
		}
		taken[p.name] = true
	}
}

func (s *clusterSync) secretRef(name string) manifest.Field {
	return manifest.Pair("secretRef", edit.NameRef(secretName(s.repo, s.Cluster, name)))
}

func (s *clusterSync) gitRepository(name string, paths ...*syncPath) *manifest.Node {
	spec := manifest.Map(
		manifest.StringPair("interval", edit.Duration(cmp.Or(s.Fluxd.Duration("git-poll-interval"), fluxdInterval))),
		manifest.StringPair("url", s.source.url),
		manifest.Pair("ref", manifest.Map(manifest.StringPair("branch", s.source.branch))),
		manifest.Pair("secretRef", edit.NameRef(s.source.secret)),
		manifest.StringPair("timeout", edit.Seconds(s.Fluxd.Duration("git-timeout"))),
	)
	if verifiesSignatures(s.Fluxd) {
		manifest.Set(spec, "verify", manifest.Map(manifest.StringPair("mode", "head"), s.secretRef(signersSecret)))
	}
	var lines []string
	for _, p := range paths {
		if len(p.only) > 0 {
			lines = append(lines, strings.TrimSuffix(s.ignoreRule(p.dir), "/")+"/*")
		} else if p.dir == "." && len(p.overlays)+len(p.files) > 0 && s.now.Graph.At(".") == nil {
			lines = append(lines, s.ignoreRule(inventory.SyncDir+"/"))
		}
		for _, file := range p.only {
			lines = append(lines, "!"+s.ignoreRule(file))
		}
		for _, hidden := range p.hidden {
			lines = append(lines, s.ignoreRule(hidden))
		}
	}
	for _, p := range paths {
		for _, file := range subset.SortedSet(subset.Where(p.reads(), ignoredByDefault)) {
			lines = append(lines, "!"+s.ignoreRule(file))
		}
	}
	isIgnoreFile := func(file string) bool { return path.Base(file) == ".sourceignore" }
	if len(lines) > 0 || slices.ContainsFunc(s.now.Tree.Files(), isIgnoreFile) { // That file turns the defaults off too.
		const text = "# Flux's defaults, which any other rule would turn off.\n%s\n# What is not for these Kustomizations to apply.\n%s\n"
		manifest.Set(spec, "ignore", manifest.Literal(fmt.Sprintf(text, strings.Join(defaultIgnores, "\n"), strings.Join(lines, "\n"))))
	}
	return edit.Record(edit.Object(s.target, fluxapi.GitRepository, s.namespace(), name, spec), spec)
}

var globCharacter = regexp.MustCompile(`[\\*?\[]`)

// ignoreRule matches one path of the tree, and no other.
func (s *clusterSync) ignoreRule(name string) string {
	rule := globCharacter.ReplaceAllString(path.Join("/", s.now.Tree.GitPrefix(), name), `\$0`)
	if strings.HasSuffix(name, "/") && rule != "/" {
		rule += "/"
	}
	return rule
}

func (s *clusterSync) kustomization(p *syncPath, name string, after []string, patches []*manifest.Node) *manifest.Node {
	spec := manifest.Map(
		manifest.StringPair("interval", edit.Duration(cmp.Or(s.Fluxd.Duration("sync-interval"), fluxdInterval))),
		manifest.StringPair("timeout", edit.Seconds(s.Fluxd.Duration("sync-timeout"))),
		manifest.Pair("sourceRef", manifest.Map(manifest.StringPair("kind", fluxapi.GitRepository), manifest.StringPair("name", p.source))),
		s.pathField(p),
		manifest.Pair("prune", manifest.Bool(false)),
	)
	if len(after) > 0 {
		list := manifest.Seq()
		for _, name := range after {
			list.Content = append(list.Content, edit.NameRef(name))
		}
		manifest.Set(spec, "dependsOn", list)
	}
	if s.decrypts(p) {
		manifest.Set(spec, "decryption", manifest.Map(manifest.StringPair("provider", "sops"), s.secretRef(sopsSecret)))
	}
	if len(patches) > 0 {
		manifest.Set(spec, "patches", manifest.Seq(patches...))
	}
	return edit.Record(edit.Object(s.target, fluxapi.Kustomization, s.namespace(), name, spec), spec)
}

func (s *clusterSync) pathField(p *syncPath) manifest.Field {
	return manifest.StringPair("path", "./"+strings.TrimPrefix(path.Join("/", s.now.Tree.GitPrefix(), p.dir), "/"))
}

// decrypts reports whether fluxd decrypted, or, where that is not known, whether there is something to decrypt.
func (s *clusterSync) decrypts(p *syncPath) bool {
	return s.Fluxd.Bool("sops") || slices.ContainsFunc(p.objects, func(o *inventory.Object) bool {
		return (s.Fluxd == nil || s.Fluxd.Incomplete) && o.Origin.File != nil && manifest.HasSOPS(o.Origin.Node)
	})
}
