package overlay

import (
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"fluxmigrate/internal/manifest"
)

// Replacements, vars and name references tie objects together: one object reads another. Most releases only read.
// So each shard of releases is built with a copy of all that may be read, which is its context.

// tiedShardSize is the least number of releases in such a shard. An overlay with no more than that is built whole.
const tiedShardSize = 48

// readsObjects reports whether the layer has something by which one object reads another.
func (l *Layer) readsObjects() bool {
	return len(l.Spec.Vars)+len(l.Replacements)+len(l.Configs) > 0 //nolint:staticcheck // Flux v1's users have vars.
}

// readObjects returns the kind and name of what may be read, where "" stands for any. It reports false if something may
// also rename an object, or is not understood.
func (u *layerBuilder) readObjects() (read map[manifest.ID]bool, ok bool) {
	read = map[manifest.ID]bool{}
	for _, l := range u.layers {
		for _, v := range l.Spec.Vars { //nolint:staticcheck // Flux v1's users have them.
			read[manifest.ID{Kind: v.ObjRef.Kind, Name: v.ObjRef.Name}] = true
		}
		for _, place := range l.Replacements {
			var r types.Replacement
			if decode(place.Node, &r) != nil || slices.ContainsFunc(r.Targets, mayRenameTarget) {
				return nil, false
			}
			if r.Source != nil {
				read[manifest.ID{Kind: r.Source.Kind, Name: r.Source.Name}] = true
			}
		}
		for _, f := range l.Configs {
			isOther := func(f manifest.Field) bool { return f.Key.Value != "nameReference" && f.Key.Value != "varReference" }
			if slices.ContainsFunc(manifest.Fields(firstDoc(f)), isOther) {
				return nil, false
			}
			for _, reference := range manifest.Items(firstDoc(f), "nameReference") {
				read[manifest.ID{Kind: manifest.Str(reference, "kind")}] = true
			}
		}
	}
	return read, !slices.ContainsFunc(u.layers, (*Layer).hasTransformer)
}

// mayRenameTarget reports whether a replacement may write an object's kind or name. With no field, it writes the name.
func mayRenameTarget(target *types.TargetSelector) bool {
	return target == nil || len(target.FieldPaths) == 0 || slices.ContainsFunc(target.FieldPaths, func(field string) bool {
		harmless := []string{"spec.", "data.", "stringData.", "metadata.labels.", "metadata.annotations.", "metadata.namespace"}
		return !slices.ContainsFunc(harmless, func(start string) bool { return strings.HasPrefix(field, start) })
	})
}

// mayBeRead counts all but Flux's kinds, since Kustomize has name references of its own among those of Kubernetes.
func (m *member) mayBeRead(read map[manifest.ID]bool) bool {
	return !isFlux(m.id) || read[manifest.ID{}] || read[manifest.ID{Kind: m.id.Kind}] ||
		slices.ContainsFunc(m.names, func(id manifest.ID) bool {
			return read[manifest.ID{Name: id.Name}] || read[manifest.ID{Kind: id.Kind, Name: id.Name}]
		})
}

// splitTied returns the shards of an overlay in which objects read each other, or nil if it is built whole.
func (u *layerBuilder) splitTied(members []*member) (shards []*shard) {
	read, ok := u.readObjects()
	if !ok || len(members) <= tiedShardSize {
		return nil
	}
	loose, rest := u.connect(members), &shard{steps: map[int]bool{}, rest: true}
	var readers [][]*member
	for _, group := range groupsOf(members) {
		if slices.ContainsFunc(group, func(m *member) bool { return m.mayBeRead(read) }) {
			rest.add(group)
		} else {
			readers = append(readers, group)
		}
	}
	context := &shard{members: rest.members, steps: maps.Clone(rest.steps)}
	for _, step := range loose {
		rest.steps[step.Order] = true
		if step.Patch.maySelectGenerated() {
			context.steps[step.Order] = true
		}
	}
	// The copies of the context must not cost more than the shards save.
	size := max(tiedShardSize, 4*(len(context.members)+u.generated()))
	if len(readers) <= size {
		return nil
	}
	for groups := range slices.Chunk(readers, size) {
		s := &shard{steps: maps.Clone(context.steps), hasContext: true}
		s.add(slices.Concat(groups...))
		s.members, s.copies = append(s.members, context.members...), len(context.members)
		shards = append(shards, s)
	}
	return append(shards, rest)
}

// generated counts the objects that generators make or change.
func (u *layerBuilder) generated() (count int) {
	for _, l := range u.layers {
		count += l.generators()
	}
	return count
}

func (l *Layer) generators() int { return len(l.Spec.ConfigMapGenerator) + len(l.Spec.SecretGenerator) }

func (p *Patch) maySelectGenerated() bool {
	return slices.ContainsFunc([]string{"ConfigMap", "Secret"}, func(kind string) bool {
		if p.Target == nil {
			return manifest.IDOf(p.Body.Node).Kind == kind
		}
		return SelectsType(p.Target, manifest.ID{APIVersion: "v1", Kind: kind})
	})
}
