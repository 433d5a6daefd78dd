package fluxmodel

import (
	"slices"
	"strings"
)

// FailsAsUpgradeHook reports whether an object is a hook that an upgrade runs and cannot delete, because it has only a
// generateName. From version 3, Helm deletes a hook by the name in its manifest, and by default before it creates it.
func (p PostRendering) FailsAsUpgradeHook(object map[string]any) bool {
	events := HookEvents(object)
	runs := slices.Contains(events, "pre-upgrade") || slices.Contains(events, "post-upgrade")
	metadata, _ := object["metadata"].(map[string]any)
	if !runs || metadata["name"] != nil || IsTrue(p.Spec, "upgrade", "disableHooks") {
		return false
	}
	policy, _ := metadataOf(object, "annotations")["helm.sh/hook-delete-policy"].(string)
	return strings.TrimSpace(policy) != "hook-failed"
}
