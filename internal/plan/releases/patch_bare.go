package releases

import (
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/overlay"
)

// respellBarePatches lets Flux v2 build each overlay with a converted release. It follows all other edits of `patches`.
func respellBarePatches(c *conversion) {
	byOverlay := map[*inventory.Overlay][]*inventory.Object{}
	for _, r := range c.releases {
		byOverlay[r.Overlay] = append(byOverlay[r.Overlay], r.Object)
	}
	owners := map[*overlay.Kustomization][]*inventory.Object{}
	for _, o := range c.repo.Overlays {
		for _, k := range o.Root.Reach() {
			if len(byOverlay[o]) > 0 && len(k.BarePatches()) > 0 && !c.repo.IsReadOnly(k.File.Path) {
				owners[k] = append(owners[k], byOverlay[o]...)
			}
		}
	}
	c.respelled = map[string]bool{}
	for k, objects := range owners {
		c.editor.RespellBarePatches(k, objects...)
		c.respelled[k.File.Path] = true
	}
}
