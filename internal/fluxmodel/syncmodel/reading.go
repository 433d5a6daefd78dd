package syncmodel

import (
	"slices"
	"time"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/kubetypes"
	"fluxmigrate/internal/manifest"
)

const syncRespells = " `migrate convert --sync` does that in each manifest that it can edit."

// checkReading compares YAML 1.1, which fluxd and kubectl read, with YAML 1.2, which Kustomize reads.
func (c *check) checkReading(o *inventory.Object) {
	for _, d := range o.Documents() {
		if manifest.ReadsAlike(d.Node) {
			continue
		}
		for _, key := range keysThatAreNoText(d.Node) {
			c.add(at(inventory.SyncWillFail, d, key, "the key %s is not in quotes, so Kustomize does not take it for text", key.Value),
				"Put the key in quotes."+syncRespells)
		}
		if c.hadFluxd && c.repo.ReadAsYAML11(o) && !isIgnored(o) {
			c.checkMeaning(d)
		}
	}
}

func keysThatAreNoText(root *manifest.Node) (keys []*manifest.Node) {
	manifest.Walk(root, func(n *manifest.Node) {
		for i := 0; n.Alias == nil && manifest.IsMap(n) && i < len(n.Content); i += 2 {
			if key := manifest.Resolve(n.Content[i]); key.Tag != "!!str" && key.Tag != "!!merge" {
				keys = append(keys, key)
			}
		}
	})
	return keys
}

func (c *check) checkMeaning(d inventory.Document) {
	refused := kubetypes.TextReadAsBoolean(d.Node)
	for _, word := range refused {
		c.add(at(changesObject, d, word, "fluxd could not apply it, as it read a boolean where text belongs; Flux v2 applies it"),
			"Check that the manifest is still right for the cluster, and put the word in quotes.")
	}
	booleans := booleanFields(d.Node)
	walkValues(d.Node, func(n *manifest.Node) {
		switch {
		case slices.Contains(refused, n):
		case manifest.IsOldBoolean(n) && slices.Contains(booleans, n):
			c.add(at(inventory.SyncWillFail, d, n, "Flux v2 reads a word such as yes or off as text, where a boolean belongs"),
				"Write true or false."+syncRespells)
		case manifest.IsOldBoolean(n):
			c.add(at(changesObject, d, n, "a word such as yes or off was a boolean, and becomes text"), "Write true or false."+syncRespells)
		case isRewrittenDate(n):
			c.add(at(changesObject, d, n, "a date stayed as it is written, and becomes a full timestamp"), "Put it in quotes."+syncRespells)
		}
	})
	dialect := manifest.Respell(manifest.Copy(d.Node))
	for _, key := range dialect.BooleanKeys {
		c.add(at(changesObject, d, key, `fluxd turned the key %s into "true" or "false", and Flux v2 keeps it`, key.Value),
			"Check which key the object's readers expect, and write that one in quotes.")
	}
	for _, key := range dialect.BeforeMerge {
		c.add(at(changesObject, d, key, "the `<<` below overrode the key %s, and now the key wins", key.Value),
			"Delete the key to keep the old value, or move it below the `<<` to confirm the new one.")
	}
}

// walkValues visits the scalars that are no keys, each where it is written.
func walkValues(n *manifest.Node, visit func(*manifest.Node)) {
	if n.Alias == nil && manifest.IsScalar(n) {
		visit(n)
	}
	for i, child := range n.Content {
		if !manifest.IsMap(n) || i%2 == 1 {
			walkValues(child, visit)
		}
	}
}

func isRewrittenDate(n *manifest.Node) bool {
	var date time.Time
	return n.Tag == "!!timestamp" && n.Decode(&date) == nil && date.Format(time.RFC3339Nano) != n.Value
}
