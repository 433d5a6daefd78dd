package audit

import (
	"slices"

	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/syncmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/verify"
)

// synced adds what comparing the two trees cannot show, since one Kustomize builds both and nothing applies them.
func (a *audit) synced(pairs []verify.Pair) {
	target := fluxmodel.TargetOf(a.before)
	a.findings = append(a.findings, syncmodel.Check(a.after, target)...)
	patched := a.before
	if a.plan == nil { // People may have dealt with a difference.
		patched = a.after
	}
	legacyOf := map[*inventory.Object]*inventory.Object{}
	for _, p := range pairs {
		legacyOf[p.Before.Object], legacyOf[p.After.Object] = p.Before.Object, p.Before.Object
	}
	for _, change := range syncmodel.Patches(patched, target) {
		release := legacyOf[change.Object]
		if release != nil {
			v := a.verdict(release)
			v.Same, v.Unknown = v.Same && !change.Certain, v.Unknown || !change.Certain
			a.add(release, change.Finding)
		} else if !change.Object.IsRelease() && !slices.Contains(a.findings, change.Finding) {
			a.add(nil, change.Finding)
		}
	}
}
