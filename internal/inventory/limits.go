package inventory

import (
	"cmp"
	"fmt"
	"slices"

	"fluxmigrate/internal/manifest"
)

// checkAliases holds all manifests together to the limit of one file, which many small files would otherwise evade.
func (r *Repository) checkAliases() error {
	var total manifest.Size
	for _, f := range r.Files {
		total.Written += f.Size.Written
		total.Aliased += f.Size.Aliased
	}
	if total.Excessive() == "" {
		return nil
	}
	most := slices.MaxFunc(r.Files, func(a, b *manifest.File) int { return cmp.Compare(a.Size.Aliased, b.Size.Aliased) })
	return fmt.Errorf("the aliases of all manifests together %s, most of all in %s; pass such files to --exclude",
		total.Excessive(), most.Path)
}
