package releases

import (
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

var failedInstallStays = rules.Declare(rules.Rule{
	ID: "failed-install-stays", Severity: report.Note, Scope: report.ScopeRepository,
	Title: "Flux v2 does not retry a failed install",
	Why: "The operator uninstalled the release and tried again without end. Nothing is written to keep that, because after a " +
		"mistake in a release's name it would uninstall the live objects.",
	Remedy: "After the hand-over, set install.remediation.retries where a rebuilt cluster needs more than one attempt.",
})

// helmSettings keeps the ways of the operator's Helm, where the target's has others.
func helmSettings(opt *options, r *release, spec *legacy.Spec, s settings) {
	if !opt.preserve {
		return
	}
	// If the release is not found after all, the install then fails where it would take over the live objects.
	s.flag("install.disableTakeOwnership", opt.target.Has(fluxapi.DisableTakeOwnership))
	s.flag("upgrade.disableTakeOwnership", opt.target.Has(fluxapi.DisableTakeOwnership))
	// It does nothing where the namespace exists, so one line in a base serves all its overlays.
	s.flag("install.createNamespace", slices.ContainsFunc(r.group.members, func(r *release) bool { return r.lacksNamespace }))
	if opt.target.Has(fluxapi.InstallsServerSide) {
		s["install.serverSideApply"] = manifest.Bool(false) // An upgrade applies as the revision before it did.
	}
	if opt.target.Has(fluxapi.WaitsWithKstatus) && waitsAtAll(spec) {
		s.text("waitStrategy.name", "legacy")
	}
	if opt.target.Has(fluxapi.PostRendersHooks) {
		s.text("postRenderStrategy", "nohooks")
	}
}

func waitsAtAll(spec *legacy.Spec) bool {
	install, upgrade := spec.Waits()
	return install || upgrade || (spec.Rollback.Enable && legacy.IsTrue(spec.Rollback.Wait))
}

// checkHelm finds a namespace that only Tiller created, and reports what --defaults=flux changes.
func checkHelm(opt *options, r *release) {
	namespace := r.spec.Target(r.Namespace())
	r.lacksNamespace = !r.helm3(r.spec) && !opt.namespaces.Exists(namespace, r.Object)
	if opt.preserve {
		return
	}
	has := opt.target.Has
	r.declareDefault(verify.Ownership, has(fluxapi.DisableTakeOwnership), "an install or upgrade takes over objects that exist already")
	r.declareDefault(verify.Namespace, r.lacksNamespace, "an install does not create "+namespace+" as Tiller did, so commit that Namespace")
	r.declareDefault(verify.ServerSideApply, has(fluxapi.InstallsServerSide), "a fresh install uses server-side apply")
	r.declareDefault(verify.Waiting, has(fluxapi.WaitsWithKstatus) && waitsAtAll(r.spec), "it waits for objects of every kind, and fails fast")
	r.declareDefault(verify.HookPostRendering, has(fluxapi.PostRendersHooks), "its hooks pass through Kustomize, which needs a name on each")
}
