package resolve

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
)

// gap is how the branch differs from a conversion of the base: the lines that only one of them has, each after the path
// of its file and a colon.
type gap struct {
	onlyBranch, onlyConverted []string
}

func (g gap) size() int { return len(g.onlyBranch) + len(g.onlyConverted) }

func (c *converter) gapTo(converted *conversion) (g gap) {
	for _, name := range union(converted.changed, c.changedIn(c.branch)) {
		if !isManifest(name) && !slices.Contains(converted.changed, name) {
			continue
		}
		surplus := map[string]int{}
		for line := range strings.Lines(string(content(c.branch.Tree, name))) {
			surplus[strings.TrimSpace(line)]++
		}
		for line := range strings.Lines(string(content(converted.after.Tree, name))) {
			surplus[strings.TrimSpace(line)]--
		}
		for line, count := range surplus {
			g.onlyBranch = append(g.onlyBranch, slices.Repeat([]string{name + ":" + line}, max(count, 0))...)
			g.onlyConverted = append(g.onlyConverted, slices.Repeat([]string{name + ":" + line}, max(-count, 0))...)
		}
	}
	return g
}

func union(lists ...[]string) []string {
	return subset.SortedSet(slices.Concat(lists...))
}

// guess is a flag that the branch may have been converted with.
type guess struct {
	flag string
	// values returns those that are worth a conversion, likeliest first.
	values func(gap) []string
}

// ifLine guesses a fixed value if a line of the gap matches an expression.
func ifLine(expression, value string) func(gap) []string {
	pattern := regexp.MustCompile(expression)
	return func(g gap) []string {
		if slices.ContainsFunc(g.onlyBranch, pattern.MatchString) || slices.ContainsFunc(g.onlyConverted, pattern.MatchString) {
			return []string{value}
		}
		return nil
	}
}

// fromLines guesses what an expression captures most often in the lines that only the branch has.
func fromLines(expression string) func(gap) []string {
	pattern := regexp.MustCompile(expression)
	return func(g gap) []string {
		counts := map[string]int{}
		for _, line := range g.onlyBranch {
			if m := pattern.FindStringSubmatch(line); m != nil {
				counts[cmp.Or(strings.Trim(m[1], `"'`), ".")]++
			}
		}
		values := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
		return values[:min(len(values), 1)]
	}
}

const (
	inSyncFile    = `^` + inventory.SyncDir + `/[^:]*:`
	inSourcesFile = `flux-sources[^/:]*:`
)

// guesses has the flags that shape a conversion, but for those of trySelection and trySync.
var guesses = []guess{
	{"git-url", fromLines(`(?:` + inSyncFile + `|` + inSourcesFile + `)url: (\S+)`)},
	{"git-branch", fromLines(`(?:` + inSyncFile + `|` + inSourcesFile + `)branch: (\S+)`)},
	{"images", ifLine(`\$imagepolicy`, "true")},
	{"remove-flux-v1", ifLine(`fluxcd/(flux|helm-operator)|charts\.fluxcd\.io|weaveworks/(flux|helm-operator)|\.flux\.yaml:`, "true")},
	{"localize-values", ifLine(`A copy of`, "true")},
	{"drop-values-namespace", ifLine(`KeyRef`, "true")},
	{"defaults", ifLine(`maxHistory|crds: Skip`, config.FluxDefaults)},
	{"flux-version", olderTargets},
	{"chart-style", ifLine(`chartRef`, config.Inline)},
	{"source-namespace", fromLines(inSourcesFile + `namespace: (\S+)`)},
	{"sources-dir", fromLines(`^(?:([^:]*)/)?` + inSourcesFile + `kind:`)},
	{"reconcile-strategy", fromLines(`reconcileStrategy: (\w+)`)},
	{"keep-heritage", ifLine(`Tiller`, "true")},
	{"helm-version", ifLine(`storageNamespace|createNamespace|maxHistory|Wait`, "v3")},
	{"default-namespace", fromLines(`:(?:namespace|targetNamespace|storageNamespace): (\S+)`)},
	{"interval", fromLines(`:interval: (\S+)`)},
	{"git-poll-interval", fromLines(inSourcesFile + `interval: (\S+)`)},
	{"git-timeout", fromLines(inSourcesFile + `timeout: (\S+)`)},
	{"git-secret", fromLines(`(?:` + inSyncFile + `|` + inSourcesFile + `)name: (\S+)`)},
	{"git-default-ref", fromLines(inSourcesFile + `branch: (\S+)`)},
}

// olderTargets returns the targets, newest first, whose releases have the API version that the branch's do.
func olderTargets(g gap) (names []string) {
	written := fromLines(`apiVersion: "?(` + regexp.QuoteMeta(fluxapi.HelmGroup) + `/\w+)`)(g)
	written = append(written, fluxapi.Newest().APIVersion(fluxapi.HelmRelease))
	for _, t := range slices.Backward(fluxapi.Targets()) {
		if t.APIVersion(fluxapi.HelmRelease) == written[0] && t.Name != fluxapi.Newest().Name && len(g.onlyConverted) > 0 {
			names = append(names, t.Name)
		}
	}
	return names
}

// search holds the conversion of the base that has come closest to the branch.
type search struct {
	*converter
	best *conversion
	gap  gap
}

// repeatBranch converts the base as the branch did. A flag that is in no file counts if it brings the result closer to the
// branch. If one is missed, what it did to the branch is carried over like an edit by hand.
func (c *converter) repeatBranch() (*conversion, error) {
	first, err := c.convert(c.base.Tree, c.then, c.given, nil)
	if err != nil {
		return nil, err
	}
	if len(c.waves) > 0 { // The lock file has their flags.
		return first, nil
	}
	s := &search{converter: c, best: first, gap: c.gapTo(first)}
	// A flag may show only once another is set.
	for before := -1; s.gap.size() > 0 && s.gap.size() != before; {
		before = s.gap.size()
		s.trySelection()
		s.trySync()
		for _, g := range guesses {
			s.tryGuess(g)
		}
	}
	return s.best, nil
}

// try keeps a recipe if it comes closer. It reports false if it is no better, nor even as good.
func (s *search) try(r recipe) bool {
	converted, err := s.convert(s.base.Tree, s.then, r, nil)
	if err != nil { // The branch's conversion cannot have failed.
		return false
	}
	g := s.gapTo(converted)
	if g.size() < s.gap.size() {
		s.best, s.gap = converted, g
	}
	return g.size() <= s.gap.size()
}

func (s *search) tryGuess(g guess) {
	from := s.best.recipe
	for _, value := range g.values(s.gap) {
		if r, ok := s.with(from, g.flag, value); !ok || !s.try(r) {
			return
		}
	}
}

// with returns a recipe with one more flag. It fails if the option is set already, or the value is not valid.
func (s *search) with(r recipe, flag, value string) (recipe, bool) {
	text := manifest.Encode(manifest.Map(manifest.StringPair(flag, value)))
	if value == "true" {
		text = flag + ": true"
	}
	option, err := config.Parse(manifest.Parse("", []byte(text)))
	if err != nil || r.flags.Sets(flag) || s.then.Sets(flag) {
		return r, false
	}
	r.flags, _ = r.flags.Over(option) // Both have been checked.
	r.shown = append(slices.Clip(r.shown), strings.TrimSuffix("--"+flag+"="+value, "=true"))
	return r, true
}

// trySelection deals with a branch that has converted only some releases, by --select or by a PATH.
func (s *search) trySelection() {
	if s.best.left != nil || len(s.best.flags.ForClusters) > 0 {
		return
	}
	r := s.best.recipe
	if r.left = s.leftBy(s.best); r.left == nil {
		return
	}
	s.try(r)
	changed := slices.DeleteFunc(s.changedIn(s.branch), func(name string) bool {
		return !isManifest(name) || name == config.FileName || tree.Within(name, inventory.SyncDir)
	})
	if dir := tree.CommonDir(changed); dir != "." && slices.Equal(r.paths, []string{"."}) {
		r.paths, r.shown = []string{dir}, append(slices.Clip(r.shown), dir)
		s.try(r)
	}
}

// trySync sets the flags that --sync may need together, since it writes nothing without them.
func (s *search) trySync() {
	urls := fromLines(inSyncFile + `url: (\S+)`)(s.gap)
	if len(urls) == 0 {
		return
	}
	r, _ := s.with(s.best.recipe, "sync", "true")
	if len(r.shown) > len(s.best.shown) {
		s.try(r)
	}
	r, _ = s.with(r, "git-url", urls[0])
	s.try(r)
	paths := inventory.SyncedPaths(s.branch.Tree, path.Join(inventory.SyncDir, "default", inventory.SyncFileName))
	if len(paths) > 0 && len(r.flags.Clusters) == 0 {
		r.flags.SetSyncPaths(paths)
		r.shown = append(slices.Clip(r.shown), "--sync-path="+strings.Join(paths, ","))
		s.try(r)
	}
}
