package verify

import (
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/manifest"
)

// settings compares how the two controllers run Helm.
func (p *pairCheck) settings(was, is fluxmodel.Settings) {
	if p.was.Helm == "v3" {
		was.Rollback.Forces = false // The operator never passed it to Helm 3.
	} else {
		// Helm 2's force has no equivalent, so it may be dropped or kept. Tiller kept every revision.
		was.Upgrade.Forces = was.Upgrade.Forces && is.Upgrade.Forces
		was.Rollback.Forces = was.Rollback.Forces && is.Rollback.Forces
		if is.History == 0 && was.History == 10 {
			was.History = 0
		}
	}
	if is.InstallTimeout == is.Timeout && is.UpgradeTimeout == is.Timeout {
		same(p, Behaviour, "timeout", "timeout", was.Timeout, is.Timeout)
	} else {
		same(p, Behaviour, "install timeout", "install.timeout", was.Timeout, is.InstallTimeout)
		same(p, Behaviour, "upgrade timeout", "upgrade.timeout", was.Timeout, is.UpgradeTimeout)
	}
	same(p, p.unlessStated(History, is.History != 5, "maxHistory"), "revisions kept", "maxHistory", was.History, is.History)
	p.action("install", was.Install, is.Install)
	p.action("upgrade", was.Upgrade, is.Upgrade)
	same(p, Behaviour, "CRDs on install", "install.crds", was.InstallCRDs, is.InstallCRDs)
	same(p, p.unlessStated(CRDUpgrades, is.UpgradeCRDs != "Create"), "CRDs on upgrade", "upgrade.crds", was.UpgradeCRDs, is.UpgradeCRDs)
	same(p, Behaviour, "reuses the last release's values", "upgrade.preserveValues", was.ReusesValues, is.ReusesValues)
	p.minor(func() { p.applying(was, is) })

	same(p, Rollback, "rolls back a failed upgrade", "upgrade.remediation.remediateLastFailure", was.RollsBack, is.RollsBack)
	same(p, Rollback, "retries of a failed upgrade", "upgrade.remediation.retries", was.Retries, is.Retries)
	if was.RollsBack && is.RollsBack {
		p.action("rollback", was.Rollback, is.Rollback)
		aspect := p.unlessStated(RollbackTimeout, is.RollbackTimeout != is.Timeout, "rollback", "timeout")
		same(p, aspect, "rollback timeout", "rollback.timeout", was.RollbackTimeout, is.RollbackTimeout)
		if p.target.Has(fluxapi.RollbackRecreates) {
			same(p, Rollback, "rollback restarts pods", "rollback.recreate", was.Recreates, is.Recreates)
		}
	}
	same(p, Tests, "runs tests", "test.enable", was.Tests, is.Tests)
	if was.Tests && is.Tests {
		same(p, Tests, "ignores failed tests", "test.ignoreFailures", was.IgnoresTestFailures, is.IgnoresTestFailures)
		aspect := p.unlessStated(TestTimeout, is.TestTimeout != is.Timeout, "test", "timeout")
		same(p, aspect, "test timeout", "test.timeout", was.TestTimeout, is.TestTimeout)
	}
}

// unlessStated returns the aspect of a default, unless someone chose the value: in the later release, or in a field of
// the legacy one. That is a changed or lost setting.
func (p *pairCheck) unlessStated(aspect Aspect, chosenNow bool, field ...string) Aspect {
	generation := fluxapi.Generation(p.was.Object.ID)
	known := len(field) > 0 && (generation == 3 || (generation == 2 && field[0] == "rollback"))
	if chosenNow || (known && !manifest.IsNull(manifest.Get(p.legacySpec, field...))) {
		return Behaviour
	}
	return aspect
}

// minor marks the differences that a check records.
func (p *pairCheck) minor(check func()) { p.mark(check, func(d *Difference) { d.Minor = true }) }

func (p *pairCheck) mark(check func(), mark func(*Difference)) {
	first := len(p.list)
	check()
	for i := range p.list[first:] {
		mark(&p.list[first+i])
	}
}

func (p *pairCheck) action(name string, was, is fluxmodel.Action) {
	aspect := p.unlessStated(Waiting, !is.Waits, "wait")
	if name == "rollback" {
		aspect = p.unlessStated(Waiting, !is.Waits, "rollback", "wait")
	}
	same(p, aspect, name+" waits", name+".disableWait", was.Waits, is.Waits)
	if was.Waits && is.Waits {
		p.minor(func() {
			same(p, Waiting, name+" waits for Jobs", name+".disableWaitForJobs", was.WaitsForJobs, is.WaitsForJobs)
		})
	}
	same(p, Behaviour, name+" replaces objects", name+".force", was.Forces, is.Forces)
	same(p, Behaviour, name+" skips hooks", name+".disableHooks", was.SkipsHooks, is.SkipsHooks)
	same(p, Behaviour, name+" skips OpenAPI validation", name+".disableOpenAPIValidation", was.SkipsValidation, is.SkipsValidation)
}
