package overlay

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
)

// Top-level keys that a staged build adds to objects, to learn where each came from and which patches hit it.
const (
	originKey = "migrateOrigin"
	patchKey  = "migratePatch"
)

// leniency is how much of a kustomization that does not build as it stands is let go.
type leniency int

const (
	strict leniency = iota
	// unmatchedPatches lets a patch match nothing.
	unmatchedPatches
	// unresolvedReferences also leaves out what reads other objects and cannot change a release.
	unresolvedReferences
)

// staging writes a shard into memory for Kustomize. Every path in it is one that it made, so the library finds
// nothing to download or to run.
type staging struct {
	graph    *Graph
	shard    *shard
	needed   map[*Layer]bool
	leniency leniency
	// files are in the order in which they were made, so that equal shards give equal files.
	files []stagedFile
	// steps are the staged patches, by the number in their mark. An origin's number is its place among the members.
	steps []Step
	count int
	// ownSchema and deprecated are set if some kustomization has `openapi`, or a field that Kustomize remarks on.
	ownSchema, deprecated bool
	err                   error
}

type stagedFile struct{ path, content string }

// put stores a file in a folder, and returns its name there.
func (s *staging) put(dir, content string) string {
	s.count++
	name := "f" + strconv.Itoa(s.count) + ".yaml"
	s.files = append(s.files, stagedFile{path.Join(dir, name), content})
	return name
}

// copy stores a file of the tree. A missing one is empty, as those with secrets are often kept out of Git.
func (s *staging) copy(l *Layer, dir, name string) string {
	resolved, _ := s.graph.tree.Resolve(path.Join(l.Dir, name))
	raw, _ := s.graph.tree.Read(resolved)
	return s.put(dir, string(raw))
}

// layer stages a layer in a folder of its own, and returns that.
func (s *staging) layer(l *Layer) string {
	s.count++
	dir := "/k" + strconv.Itoa(s.count)
	spec := l.Spec
	// Whatever names a file is staged anew below, or left out.
	spec.Bases, spec.PatchesJson6902, spec.PatchesStrategicMerge = nil, nil, nil //nolint:staticcheck // Flux v1's users have them.
	spec.Components, spec.Patches, spec.Replacements = nil, nil, nil
	spec.Generators, spec.Transformers, spec.Validators = nil, nil, nil
	spec.Configurations, spec.Crds, spec.OpenAPI = nil, nil, nil
	spec.HelmCharts, spec.HelmChartInflationGenerator, spec.HelmGlobals = nil, nil, nil
	spec.SortOptions, spec.BuildMetadata = nil, nil

	spec.Resources = []string{s.put(dir, s.resources(l))} // Even if empty: Kustomize refuses a kustomization with nothing.
	for _, child := range l.children {
		switch {
		case !s.needed[child]:
		case child.IsComponent():
			spec.Components = append(spec.Components, ".."+s.layer(child))
		default:
			spec.Resources = append(spec.Resources, ".."+s.layer(child))
		}
	}
	s.patches(l, dir, &spec)
	s.references(l, dir, &spec)
	s.ownSchema = s.ownSchema || spec.OpenAPI != nil
	s.deprecated = s.deprecated || len(*spec.CheckDeprecatedFields()) > 0
	content, err := json.Marshal(spec)
	s.err = errors.Join(s.err, err)
	s.files = append(s.files, stagedFile{path.Join(dir, "kustomization.yaml"), string(content)})
	return dir
}

// asRead returns a node as its reader saw it: as YAML 1.1, unless it is or may patch an object of Flux v2, and with the
// last of each repeated key.
func asRead(n *manifest.Node) *manifest.Node {
	if manifest.ReadsAlike(n) {
		return n
	}
	id := manifest.IDOf(n)
	ofFluxV2 := id.APIVersion == "" || fluxapi.IsToolkit(id) || id.Kind == fluxapi.HelmRelease
	if manifest.IsSeq(n) || fluxapi.IsLegacy(id) || !ofFluxV2 {
		return manifest.AsFluxV1(n)
	}
	return withStringKeys(n)
}

// withStringKeys lets an object build that only an old Kustomize would take, such as a ConfigMap keyed by ports.
func withStringKeys(n *manifest.Node) *manifest.Node {
	c := manifest.Expand(n)
	manifest.Walk(c, func(m *manifest.Node) {
		for i := 0; manifest.IsMap(m) && i < len(m.Content); i += 2 {
			m.Content[i].Tag = "!!str"
		}
	})
	return c
}

func (s *staging) resources(l *Layer) string {
	var b strings.Builder
	for i, m := range s.shard.members {
		if m.layer == l {
			fmt.Fprintf(&b, "---\n%s%s: \"%d\"\n", s.graph.cache.text(m.object.Node), originKey, i)
		}
	}
	return b.String()
}

func (s *staging) patch(step Step) types.Patch {
	p := step.Patch
	staged := types.Patch{Patch: s.graph.cache.text(p.Body.Node)}
	if p.Body.IsJSON() {
		staged.Patch += fmt.Sprintf("- {op: add, path: /%s%d, value: x}\n", patchKey, len(s.steps))
	} else {
		staged.Patch += fmt.Sprintf("%s%d: x\n", patchKey, len(s.steps))
	}
	s.steps = append(s.steps, step)
	s.decode(p.Target, &staged.Target)
	s.decode(manifest.Get(p.Entry.Node, "options"), &staged.Options)
	if staged.Target == nil && s.leniency >= unmatchedPatches && !p.Body.IsJSON() {
		id := manifest.IDOf(p.Body.Node)
		if id.Namespace == "" && strings.HasSuffix(id.Kind, fluxapi.HelmRelease) {
			id.Namespace = "default"
		}
		quote := regexp.QuoteMeta
		staged.Target = &types.Selector{ResId: resid.ResId{
			Gvk:  resid.Gvk{Group: quote(id.Group()), Version: quote(id.Version()), Kind: quote(id.Kind)},
			Name: quote(id.Name), Namespace: quote(id.Namespace),
		}}
	}
	return staged
}

// decode fills one of Kustomize's types from a node, as Kustomize would.
func decode(n *manifest.Node, into any) error {
	if n == nil {
		return nil
	}
	raw, err := json.Marshal(manifest.Data(manifest.AsFluxV1(n)))
	if err != nil {
		return err
	}
	return json.Unmarshal(raw, into)
}

func (s *staging) decode(n *manifest.Node, into any) { s.err = errors.Join(s.err, decode(n, into)) }

// builtin is the configuration of a built-in transformer.
type builtin struct {
	APIVersion   string                   `json:"apiVersion"`
	Kind         string                   `json:"kind"`
	Metadata     types.ObjectMeta         `json:"metadata"`
	Replacements []types.ReplacementField `json:"replacements,omitempty"`
	types.Patch
}

func (s *staging) transformer(dir string, config builtin) string {
	config.APIVersion, config.Metadata.Name = "builtin", "t"+strconv.Itoa(s.count)
	content, err := json.Marshal(config)
	s.err = errors.Join(s.err, err)
	return s.put(dir, string(content))
}

func (s *staging) patches(l *Layer, dir string, spec *types.Kustomization) {
	custom := map[*Patch]Step{}
	for _, step := range l.steps {
		if !s.shard.steps[step.Order] {
			continue
		}
		switch step.Patch.Field {
		case FieldTransformers:
			custom[step.Patch] = step
		case FieldJSON:
			spec.PatchesJson6902 = append(spec.PatchesJson6902, s.patch(step)) //nolint:staticcheck // It applies after renames.
		default:
			spec.Patches = append(spec.Patches, s.patch(step))
		}
	}
	own := l.Replacements
	for _, step := range l.custom {
		for _, p := range step.patches {
			if own, ok := custom[p]; ok {
				spec.Transformers = append(spec.Transformers, s.transformer(dir, builtin{Kind: "PatchTransformer", Patch: s.patch(own)}))
			}
		}
		if step.config != nil {
			spec.Transformers = append(spec.Transformers, s.put(dir, manifest.Encode(step.config)))
		}
		if list := s.replacements(step.replacements); len(list) > 0 {
			spec.Transformers = append(spec.Transformers, s.transformer(dir, builtin{Kind: "ReplacementTransformer", Replacements: list}))
		}
		own = own[len(step.replacements):]
	}
	spec.Replacements = s.replacements(own)
}

func (s *staging) replacements(places []Place) []types.ReplacementField {
	var list []types.ReplacementField
	for _, place := range places {
		var r types.Replacement
		s.decode(place.Node, &r)
		if s.leniency < unresolvedReferences || slices.ContainsFunc(r.Targets, func(t *types.TargetSelector) bool {
			return t != nil && t.Select != nil && (t.Select.Kind == "" || strings.HasSuffix(t.Select.Kind, fluxapi.HelmRelease))
		}) {
			list = append(list, types.ReplacementField{Replacement: r})
		}
	}
	return list
}

// references stages the other files that a kustomization reads.
func (s *staging) references(l *Layer, dir string, spec *types.Kustomization) {
	for _, f := range l.Configs {
		spec.Configurations = append(spec.Configurations, s.put(dir, f.Text()))
	}
	for _, name := range l.Spec.Crds {
		if resolved, _ := s.graph.tree.Resolve(path.Join(l.Dir, name)); s.graph.tree.IsFile(resolved) {
			spec.Crds = append(spec.Crds, s.copy(l, dir, name))
		}
	}
	if name := l.Spec.OpenAPI["path"]; name != "" {
		spec.OpenAPI = map[string]string{"path": s.copy(l, dir, name)}
	}
	if !s.shard.rest && !s.shard.hasContext {
		spec.ConfigMapGenerator, spec.SecretGenerator = nil, nil
	}
	spec.ConfigMapGenerator, spec.SecretGenerator = slices.Clone(spec.ConfigMapGenerator), slices.Clone(spec.SecretGenerator)
	for i := range spec.ConfigMapGenerator {
		s.generator(l, dir, &spec.ConfigMapGenerator[i].GeneratorArgs)
	}
	for i := range spec.SecretGenerator {
		s.generator(l, dir, &spec.SecretGenerator[i].GeneratorArgs)
	}
	if s.leniency >= unresolvedReferences {
		spec.Vars = nil //nolint:staticcheck // Flux v1's users have them.
		spec.Replicas = nil
		spec.ConfigMapGenerator = slices.DeleteFunc(spec.ConfigMapGenerator, func(a types.ConfigMapArgs) bool { return amends(a.Behavior) })
		spec.SecretGenerator = slices.DeleteFunc(spec.SecretGenerator, func(a types.SecretArgs) bool { return amends(a.Behavior) })
	}
}

// amends reports whether a generator changes an object of a base.
func amends(behavior string) bool { return behavior == "merge" || behavior == "replace" }

func (s *staging) generator(l *Layer, dir string, args *types.GeneratorArgs) {
	var files, envs []string
	for _, source := range args.FileSources {
		key, name := splitFileSource(source)
		files = append(files, key+"="+s.copy(l, dir, name))
	}
	for _, name := range append(slices.Clone(args.EnvSources), args.EnvSource) {
		if name != "" {
			envs = append(envs, s.copy(l, dir, name))
		}
	}
	args.FileSources, args.EnvSources, args.EnvSource = files, envs, ""
}
