package overlay

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/mute"
)

// cache holds work that several overlays, or two states of a repository, have in common.
type cache struct{ texts, nodes, builds sync.Map }

// once returns the value for a key, which the first caller computes.
func once[K comparable, V any](m *sync.Map, key K, compute func() V) V {
	held, ok := m.Load(key)
	if !ok {
		held, _ = m.LoadOrStore(key, sync.OnceValue(compute))
	}
	return held.(func() V)()
}

func (c *cache) text(n *manifest.Node) string {
	return once(&c.texts, n, func() string { return manifest.Encode(asRead(n)) })
}

// node returns an object as a build leaves it that does nothing to it. That is mostly the object itself.
func (c *cache) node(n *manifest.Node) *manifest.Node {
	return once(&c.nodes, n, func() *manifest.Node { return manifest.Graft(asRead(n), n) })
}

// output is a built object, with the numbers in its marks.
type output struct {
	node    *manifest.Node
	origin  int
	patches []int
}

func (c *cache) run(s *staging, dir string) ([]output, error) {
	type result struct {
		outputs []output
		err     error
	}
	if s.err != nil {
		return nil, readable(s.err)
	}
	hash := sha256.New()
	for _, f := range s.files {
		fmt.Fprintf(hash, "%s %d %s", f.path, len(f.content), f.content)
	}
	r := once(&c.builds, string(hash.Sum(nil)), func() result {
		outputs, err := s.run(dir)
		return result{outputs, err}
	})
	return r.outputs, r.err
}

// schema guards the library's global state. Builds may share it unless one brings its own.
var schema sync.RWMutex

func (s *staging) run(dir string) (outputs []output, err error) {
	fs := filesys.MakeFsInMemory()
	for _, f := range s.files {
		if err := fs.WriteFile(f.path, []byte(f.content)); err != nil {
			return nil, err
		}
	}
	if s.ownSchema {
		schema.Lock()
		defer schema.Unlock()
		openapi.ResetOpenAPI()
		defer openapi.ResetOpenAPI()
	} else {
		schema.RLock()
		defer schema.RUnlock()
	}
	if s.deprecated {
		// Kustomize warns of deprecated fields in both ways.
		defer mute.Log()()
		defer mute.Stderr()()
	}
	defer func() {
		if r := recover(); r != nil {
			err = readable(fmt.Errorf("kustomize stopped: %v", r))
		}
	}()
	built, err := krusty.MakeKustomizer(&krusty.Options{
		Reorder:          krusty.ReorderOptionNone,
		LoadRestrictions: types.LoadRestrictionsNone,
		PluginConfig:     types.DisabledPluginConfig(),
	}).Run(fs, dir)
	if err != nil {
		return nil, readable(err)
	}
	for _, resource := range built.Resources() {
		outputs = append(outputs, s.unmark(resource.YNode()))
	}
	return outputs, nil
}

func (s *staging) unmark(n *manifest.Node) output {
	manifest.Walk(n, func(n *manifest.Node) {
		// A patch's value takes on the quotes of the one that it replaces, and is text once it is printed.
		if n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 && n.Style&yaml.TaggedStyle == 0 {
			n.Tag = yaml.NodeTagString
		}
		n.Tag = n.ShortTag() // Some filters leave it empty.
	})
	out := output{node: n, origin: -1}
	if i, err := strconv.Atoi(manifest.Str(manifest.Take(n, originKey).Value)); err == nil {
		out.origin = i
	}
	for _, f := range manifest.Fields(n) {
		number, isMark := strings.CutPrefix(f.Key.Value, patchKey)
		if i, err := strconv.Atoi(number); isMark && err == nil && i >= 0 && i < len(s.steps) {
			manifest.Take(n, f.Key.Value)
			out.patches = append(out.patches, i)
		}
	}
	if out.origin >= 0 && out.origin < len(s.shard.members) {
		out.node = manifest.Graft(n, s.shard.members[out.origin].object.Node)
	}
	return out
}

var (
	// Kustomize's errors name staged paths, and some quote a whole patch or object, which may hold a secret.
	stagedPath = regexp.MustCompile(`(accumulating (resources|components)( from '[^']*')?|accumulation err='|accumulateDirectory|` +
		`recursed (accumulation|merging) (of|from) path '[^']*'|merging resources from '[^']*'|` +
		`\w+ builtin \w+|cannot read content from non-file '[^']*'+)(: "?)?`)
	quotedInput = regexp.MustCompile(`(?s)\[patch: .*?"\]|\n.*|map\[.*|\{.*|': must (build|resolve).*|` +
		`': (file is not|must be a) directory.*|` + "`.*")
)

// generatorProblems stand for the errors that quote a generator's input, by how those start.
var generatorProblems = map[string]string{
	"literal sources [":  "a literal of a generator is not of the form key=value",
	"env source files: ": "a file in the envs of a generator is missing, or has a line that is not of the form key=value",
}

func readable(err error) error {
	for start, problem := range generatorProblems {
		if strings.Contains(err.Error(), start) {
			return errors.New(problem)
		}
	}
	text := quotedInput.ReplaceAllString(stagedPath.ReplaceAllString(err.Error(), ""), "")
	text = strings.Trim(text, `:'" `)
	if strings.Count(text, `"`)%2 == 1 {
		text += `"`
	}
	return errors.New(text)
}
