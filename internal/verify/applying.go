package verify

import "fluxmigrate/internal/fluxmodel"

// applying compares the ways of applying a release in which the target's Helm differs from the operator's.
func (p *pairCheck) applying(was, is fluxmodel.Settings) {
	takesOver := func(action string, was, is fluxmodel.Action) {
		same(p, Ownership, "takes over foreign objects on "+action, action+".disableTakeOwnership", was.TakesOwnership, is.TakesOwnership)
	}
	serverSide := func(action string, was, is fluxmodel.Action) {
		same(p, ServerSideApply, action+" uses server-side apply", action+".serverSideApply", was.ServerSide, is.ServerSide)
	}
	takesOver("install", was.Install, is.Install)
	p.mark(func() {
		takesOver("upgrade", was.Upgrade, is.Upgrade)
		serverSide("install", was.Install, is.Install)
		same(p, HookPostRendering, "hooks pass through Kustomize", "postRenderStrategy", was.PostRendersHooks, is.PostRendersHooks)
	}, func(d *Difference) { d.Latent = true })
	serverSide("upgrade", was.Upgrade, is.Upgrade)
	if is.RollsBack {
		serverSide("rollback", was.Rollback, is.Rollback)
	}
	// Where only the later side waits, that is the difference.
	if was.Waits() && is.Waits() {
		same(p, Waiting, "waits for objects of every kind, and fails fast", "waitStrategy.name", was.WaitsWithKstatus, is.WaitsWithKstatus)
	}
	if p.was.Helm != "v3" && !is.CreatesNamespace && !p.namespaces.Exists(p.is.Namespace, p.is.Object) {
		const text = "Tiller created the namespace %s; no manifest defines it, so an install in a rebuilt cluster fails (spec.%s)"
		p.add(Namespace, p.is.Object, specField("install.createNamespace"), text, p.is.Namespace, "install.createNamespace")
	}
}
