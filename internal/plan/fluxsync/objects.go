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
	"fluxmigrate/report"
)

// syncObjects returns a cluster's GitRepositories, and then its Kustomizations.
func (s *sequel) syncObjects(c *inventory.Cluster, units []*unit) []*manifest.Node {
	main := s.repo.SyncName(c)
	var others []string
	for _, other := range s.repo.Neighbours(c) {
		others = append(others, s.repo.SyncName(other))
	}
	names := unitNames(main, units, others)
	// Units share a source, unless one must hide what another reads.
	var sharing []*unit
	var own, kustomizations []*manifest.Node
	sources := make([]string, len(units))
	for i, u := range units {
		apart := slices.ContainsFunc(units, func(other *unit) bool { return other != u && slices.ContainsFunc(s.needs(other), u.hides) })
		if sources[i] = main; apart {
			sources[i] = names[i]
			own = append(own, s.gitRepository(c, names[i], []*unit{u}))
		} else {
			sharing = append(sharing, u)
		}
	}
	var providers []string
	for i, u := range units {
		if slices.ContainsFunc(u.objects, bringsCRDs) {
			providers = append(providers, names[i])
		}
	}
	for i, u := range units {
		mends := slices.Concat(s.ignorePatches(u), s.namespacePatches(c, u))
		patches := slices.Concat(s.withoutFluxV1(u), mends)
		groups := undefinedGroups(u, units)
		needed := slices.IndexFunc(u.objects, func(o *inventory.Object) bool { return len(groups) > 0 && u.neededLater(o) != "" })
		switch {
		case len(groups) == 0 || len(providers) == 0:
			kustomizations = append(kustomizations, s.kustomization(c, u, names[i], sources[i], nil, patches))
			continue
		case slices.ContainsFunc(u.objects, comesFirst) && needed >= 0:
			kustomizations = append(kustomizations, s.kustomization(c, u, names[i], sources[i], nil, patches))
			s.add(notSplit.At(u.objects[needed].Overlay.Root.File.Path, 1, "its %s keep those of %s from being applied apart", u.neededLater(u.objects[needed]), rules.List(groups)))
			continue
		case slices.ContainsFunc(u.objects, comesFirst):
			early, late := splitByGroup(groups)
			after := slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(providers), names[i]))))
			kustomizations = append(kustomizations,
				s.kustomization(c, u, names[i], sources[i], nil, slices.Concat(patches, early)),
				s.kustomization(c, u, names[i]+lateSuffix, sources[i], after, slices.Concat(mends, late)))
		default:
			kustomizations = append(kustomizations, s.kustomization(c, u, names[i], sources[i], providers, patches))
		}
		s.add(appliedLater.At(s.now.SyncFile(c), 1, "those of %s in %s wait for %s", rules.List(groups), u.dir, rules.List(providers)))
	}
	return slices.Concat([]*manifest.Node{s.gitRepository(c, main, sharing)}, own, kustomizations)
}

const lateSuffix = "-custom-resources"

// unitNames names each unit after as little of the end of its path as tells it from the others. A name becomes a label.
// It keeps clear of the names that begin with those of the cluster's other fluxds.
func unitNames(main string, units []*unit, others []string) []string {
	if len(units) == 1 {
		return []string{main}
	}
	tail := func(u *unit, n int) string {
		parts := strings.Split(u.dir, "/")
		return strings.Join(parts[max(len(parts)-n, 0):], "/")
	}
	names := make([]string, len(units))
	for i, u := range units {
		n := 1
		for tail(u, n) != u.dir && slices.ContainsFunc(units, func(other *unit) bool { return other != u && tail(other, n) == tail(u, n) }) {
			n++
		}
		stem := edit.Name(append([]string{main}, edit.Words(cmp.Or(strings.Trim(tail(u, n), "."), "root"))...), edit.MaxName-len(lateSuffix)-3)
		if slices.ContainsFunc(others, func(other string) bool { return len(other) > len(main) && strings.HasPrefix(stem+"-", other+"-") }) {
			stem = edit.Name(append([]string{main, "path"}, edit.Words(stem[len(main):])...), edit.MaxName-len(lateSuffix)-3)
		}
		for names[i], n = stem, 2; names[i] == main || slices.Contains(names[:i], names[i]); n++ {
			names[i] = fmt.Sprintf("%s-%d", stem, n)
		}
	}
	return names
}

func (s *sequel) gitRepository(c *inventory.Cluster, name string, units []*unit) *manifest.Node {
	from, _ := s.origin(c, func(f report.Finding) *report.Finding { return &f })
	spec := manifest.Map(
		manifest.StringPair("interval", edit.Duration(cmp.Or(c.Fluxd.Duration("git-poll-interval"), fluxdInterval))),
		manifest.StringPair("url", from.url),
		manifest.Pair("ref", manifest.Map(manifest.StringPair("branch", from.branch))),
		manifest.Pair("secretRef", edit.NameRef(from.secret)),
		manifest.StringPair("timeout", edit.Seconds(c.Fluxd.Duration("git-timeout"))),
	)
	if verifiesSignatures(c.Fluxd) {
		manifest.Set(spec, "verify", manifest.Map(manifest.StringPair("mode", "head"), manifest.Pair("secretRef", edit.NameRef(s.syncSecretName(c, signersSecret)))))
	}
	var lines []string
	for _, u := range units {
		if len(u.only) > 0 {
			lines = append(lines, strings.TrimSuffix(s.ignoreRule(u.dir), "/")+"/*")
		} else if u.dir == "." && len(u.overlays)+len(u.files) > 0 && s.now.Graph.At(".") == nil {
			lines = append(lines, s.ignoreRule(inventory.SyncDir+"/"))
		}
		for _, file := range u.only {
			lines = append(lines, "!"+s.ignoreRule(file))
		}
		for _, hidden := range u.hidden {
			lines = append(lines, s.ignoreRule(hidden))
		}
	}
	if len(lines) > 0 {
		manifest.Set(spec, "ignore", manifest.Literal("# Flux's defaults, which any other rule would turn off.\n"+strings.Join(defaultIgnores, "\n")+
			"\n# What is not for these Kustomizations to apply.\n"+strings.Join(lines, "\n")+"\n"))
	}
	return edit.Object(s.target, fluxapi.GitRepository, s.sourceNamespace, name, spec)
}

var globCharacter = regexp.MustCompile(`[\\*?\[]`)

// ignoreRule matches one path of the tree, and no other.
func (s *sequel) ignoreRule(name string) string {
	rule := globCharacter.ReplaceAllString(path.Join("/", s.fromGitRoot(name)), `\$0`)
	if strings.HasSuffix(name, "/") && rule != "/" {
		rule += "/"
	}
	return rule
}

func (s *sequel) kustomization(c *inventory.Cluster, u *unit, name, source string, after []string, patches []*manifest.Node) *manifest.Node {
	spec := manifest.Map(
		manifest.StringPair("interval", edit.Duration(cmp.Or(c.Fluxd.Duration("sync-interval"), fluxdInterval))),
		manifest.StringPair("timeout", edit.Seconds(c.Fluxd.Duration("sync-timeout"))),
		manifest.Pair("sourceRef", manifest.Map(manifest.StringPair("kind", fluxapi.GitRepository), manifest.StringPair("name", source))),
		manifest.StringPair("path", "./"+strings.TrimPrefix(path.Join("/", s.fromGitRoot(u.dir)), "/")),
		manifest.Pair("prune", manifest.Bool(false)),
	)
	if len(after) > 0 {
		list := manifest.Seq()
		for _, name := range after {
			list.Content = append(list.Content, edit.NameRef(name))
		}
		manifest.Set(spec, "dependsOn", list)
	}
	if decrypts(c, u) {
		manifest.Set(spec, "decryption", manifest.Map(manifest.StringPair("provider", "sops"), manifest.Pair("secretRef", edit.NameRef(s.syncSecretName(c, sopsSecret)))))
	}
	if len(patches) > 0 {
		manifest.Set(spec, "patches", manifest.Seq(patches...))
	}
	n := edit.Object(s.target, fluxapi.GitRepository, s.sourceNamespace, name, spec)
	// The two kinds reached each API version together.
	manifest.Set(n, "apiVersion", manifest.String(fluxapi.KustomizeGroup+"/"+manifest.IDOf(n).Version()))
	manifest.Set(n, "kind", manifest.String("Kustomization"))
	return n
}

// decrypts reports whether fluxd decrypted, or, where that is not known, whether there is something to decrypt.
func decrypts(c *inventory.Cluster, u *unit) bool {
	return c.Fluxd.Bool("sops") || slices.ContainsFunc(u.objects, func(o *inventory.Object) bool {
		return (c.Fluxd == nil || c.Fluxd.Incomplete) && o.Origin.File != nil && edit.HasSOPS(o.Origin.Node)
	})
}
