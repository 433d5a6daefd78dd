package releases

import (
	"strconv"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

var (
	forceDropped = rules.Declare(rules.Rule{
		ID: "force-dropped", Severity: report.Warning,
		Title: "A force setting is not carried over",
		Why: "Helm 2's force recreated an object only when a patch failed, and rollback.force never reached Helm 3. " +
			"Flux v2's force replaces every object every time.",
		Remedy: "Nothing, unless upgrades must replace objects: then set upgrade.force or rollback.force after the hand-over.",
	})
	noEffect = rules.Declare(rules.Rule{
		ID: "setting-without-effect", Severity: report.Note,
		Title:  "A setting has no effect in Flux v2",
		Why:    "It was idle before, or Flux v2 has nothing like it and needs nothing like it.",
		Remedy: "Nothing.",
	})
	testsDiffer = rules.Declare(rules.Rule{
		ID: "tests-differ", Severity: report.Note,
		Title:  "Chart tests run a little differently",
		Why:    "Flux v2 leaves a first install in place when its tests fail, and has no setting to delete test pods.",
		Remedy: "To delete test pods, give them helm.sh/hook-delete-policy in the chart.",
	})
	earlyOperator = rules.Declare(rules.Rule{
		ID: "early-operator", Severity: report.Warning,
		Title:  "The repository's operator read a setting differently",
		Why:    "The output follows the last operator, 1.4, so this release will behave as it would have after upgrading to that.",
		Remedy: "To keep today's behaviour, remove the field from the legacy release, and convert again.",
	})
	zeroTimeout = rules.Declare(rules.Rule{
		ID: "zero-timeout", Severity: report.Warning,
		Title:  "A timeout is zero",
		Why:    "It carries over as 0s, which Helm versions read as either no limit or no time at all.",
		Remedy: "Set the time that the release may take.",
	})
	fluxDefaults = rules.Declare(rules.Rule{
		ID: "flux-defaults", Severity: report.Warning,
		Title:  "A release gets Flux v2's defaults",
		Why:    "With --defaults=flux, nothing is written where Flux v2's default differs from the operator's.",
		Remedy: "Nothing, if that is wanted. --defaults=preserve keeps the old behaviour.",
	})
)

// The operator's defaults.
const (
	legacyTimeout = 300
	legacyHistory = 10
	legacyRetries = 5
)

// behaviour carries over how a release installs, upgrades, rolls back and tests.
func (p *planner) behaviour(r *release, spec *legacy.Spec, s settings) {
	s.text("interval", edit.Duration(r.operator.Interval))
	s.seconds("timeout", spec.Timeout)
	if spec.MaxHistory != nil {
		s["maxHistory"] = manifest.Int(max(*spec.MaxHistory, 0))
	} else if p.preserve {
		s["maxHistory"] = manifest.Int(legacyHistory) // Flux v2 keeps 5, and would prune the rest at once.
	}
	install, upgrade := spec.Waits()
	p.waiting(s, "install", install, legacy.IsFalse(spec.Wait))
	p.waiting(s, "upgrade", upgrade, legacy.IsFalse(spec.Wait))
	if spec.SkipCRDs {
		s.text("install.crds", "Skip") // Not skipCRDs, which Flux reads only up to 2.1.
	}
	if spec.SkipCRDs || p.preserve {
		s.text("upgrade.crds", "Skip") // From Flux 2.2 an upgrade creates missing CRDs.
	}
	s.flag("install.disableOpenAPIValidation", spec.DisableOpenAPIValidation)
	// If the release is not found after all, the install then fails where it would take over the live objects.
	s.flag("install.disableTakeOwnership", p.preserve && p.target.Has(fluxapi.DisableTakeOwnership))
	s.flag("upgrade.force", spec.ForceUpgrade && r.helm3(spec))
	s.flag("upgrade.preserveValues", spec.Generation == 3 && legacy.IsFalse(spec.ResetValues))
	p.rollback(spec, s)
	s.optional("test.enable", spec.Test.Enable)
	s.optional("test.ignoreFailures", spec.Test.IgnoreFailures)
	p.ownTimeout(s, "test.timeout", spec.Test.Timeout, legacy.IsTrue(spec.Test.Enable), spec)
}

// waiting turns off what Flux v2 waits for and the operator did not. No operator waited for Jobs.
func (p *planner) waiting(s settings, action string, waits, refused bool) {
	s.flag(action+".disableWait", !waits && (p.preserve || refused))
	s.flag(action+".disableWaitForJobs", waits && p.preserve)
}

func (p *planner) rollback(spec *legacy.Spec, s settings) {
	rollback := spec.Rollback
	s.optional("rollback.disableHooks", rollback.DisableHooks)
	s.optional("rollback.recreate", rollback.Recreate)
	p.ownTimeout(s, "rollback.timeout", rollback.Timeout, rollback.Enable, spec)
	if !rollback.Enable {
		return
	}
	// Flux v2 rolls back the last failure unasked only if it retries.
	s.flag("upgrade.remediation.remediateLastFailure", true)
	p.waiting(s, "rollback", legacy.IsTrue(rollback.Wait), legacy.IsFalse(rollback.Wait))
	if !rollback.Retry {
		return
	}
	switch limit := rollback.MaxRetries; {
	case limit == nil:
		s["upgrade.remediation.retries"] = manifest.Int(legacyRetries)
	case *limit == 0:
		s["upgrade.remediation.retries"] = manifest.Int(-1) // Each one's word for no limit.
	default:
		s["upgrade.remediation.retries"] = manifest.Int(max(*limit, 0))
	}
}

// ownTimeout stops a rollback or test from inheriting the release's timeout, as it does in Flux v2.
func (p *planner) ownTimeout(s settings, path string, own *int64, runs bool, spec *legacy.Spec) {
	s.seconds(path, own)
	if p.preserve && wouldInherit(own, runs, spec) {
		s.text(path, edit.Duration(legacyTimeout*time.Second))
	}
}

func wouldInherit(own *int64, runs bool, spec *legacy.Spec) bool {
	return runs && own == nil && spec.Timeout != nil && *spec.Timeout != legacyTimeout
}

// seconds keeps the number as it was written, so that a comment beside it stays true.
func (s settings) seconds(path string, n *int64) {
	if n != nil {
		s.text(path, strconv.FormatInt(*n, 10)+"s")
	}
}

func (p *planner) checkBehaviour(r *release) {
	spec, rollback := r.spec, r.spec.Rollback
	if spec.ForceUpgrade && !r.helm3(spec) {
		r.add(forceDropped, inSpec("forceUpgrade"), "forceUpgrade is dropped, as the release ran on Helm 2")
	}
	if rollback.Force {
		r.add(forceDropped, inSpec("rollback", "force"), "rollback.force is dropped")
	}
	for _, idle := range []struct {
		applies     bool
		key, reason string
	}{
		{rollback.Retry && !rollback.Enable, "retry", "is dropped: it did nothing without rollback.enable"},
		{rollback.MaxRetries != nil && (!rollback.Enable || !rollback.Retry), "maxRetries", "is dropped: it did nothing without rollback.enable and retry"},
		{legacy.IsTrue(rollback.Wait) && !rollback.Enable, "wait", "is dropped: it did nothing without rollback.enable"},
		{legacy.IsTrue(rollback.Recreate) && !p.target.Has(fluxapi.RollbackRecreates), "recreate", "is kept, but restarts no pods from Flux 2.8"},
	} {
		if idle.applies {
			r.add(noEffect, inSpec("rollback", idle.key), "rollback.%s %s", idle.key, idle.reason)
		}
	}
	if spec.Test.Cleanup != nil {
		r.add(testsDiffer, inSpec("test", "cleanup"), "test.cleanup is dropped")
	} else if legacy.IsTrue(spec.Test.Enable) {
		r.add(testsDiffer, inSpec("test", "enable"), "tests stay on")
	}
	for path, timeout := range map[string]*int64{"timeout": spec.Timeout, "rollback.timeout": rollback.Timeout, "test.timeout": spec.Test.Timeout} {
		if timeout != nil && *timeout == 0 {
			r.add(zeroTimeout, inSpec(strings.Split(path, ".")...), "%s is 0", path)
		}
	}
	r.checkEarlyOperator()
	if !p.preserve {
		p.declareDefaults(r)
	}
}

var firstStable, firstToHonourWait = semver.MustParse("1.0.0"), semver.MustParse("1.2.0")

func (r *release) checkEarlyOperator() {
	if r.operator.Daemon == nil || r.spec.Generation < 3 {
		return
	}
	version, err := semver.NewVersion(r.operator.Daemon.Version)
	if err != nil || version.Major() != 1 {
		return
	}
	if version.LessThan(firstStable) && legacy.IsFalse(r.spec.ResetValues) {
		r.add(earlyOperator, inSpec("resetValues"), "operator %s reset the values despite resetValues: false, unless there were none", version)
	}
	if version.LessThan(firstToHonourWait) && r.spec.Rollback.Enable && legacy.IsFalse(r.spec.Wait) {
		r.add(earlyOperator, inSpec("wait"), "operator %s waited for upgrades despite wait: false, so it rolled back unhealthy ones", version)
	}
}

// declareDefaults reports what --defaults=flux changes.
func (p *planner) declareDefaults(r *release) {
	spec := r.spec
	install, upgrade := spec.Waits()
	waiting := "it waits for Jobs too"
	if (!install || !upgrade) && !legacy.IsFalse(spec.Wait) {
		waiting = "installs and upgrades wait until everything is ready, Jobs included"
	}
	for _, change := range []struct {
		applies bool
		aspect  verify.Aspect
		message string
	}{
		{!legacy.IsFalse(spec.Wait), verify.Waiting, waiting},
		{spec.Rollback.Enable && !legacy.IsFalse(spec.Rollback.Wait), verify.Waiting, "a rollback waits until everything is ready, Jobs included"},
		{spec.MaxHistory == nil, verify.History, "its history shrinks to 5 revisions (maxHistory)"},
		{wouldInherit(spec.Rollback.Timeout, spec.Rollback.Enable, spec), verify.RollbackTimeout, "a rollback gets the release's timeout, not 5m"},
		{wouldInherit(spec.Test.Timeout, legacy.IsTrue(spec.Test.Enable), spec), verify.TestTimeout, "tests get the release's timeout, not 5m"},
		{!spec.SkipCRDs && p.target.Has(fluxapi.UpgradeCreatesCRDs), verify.CRDUpgrades, "an upgrade creates CRDs that are missing"},
		{spec.FromGit(), verify.FollowsCommits, "a commit deploys only if it changes the version in Chart.yaml"},
		{p.target.Has(fluxapi.DisableTakeOwnership), verify.Ownership, "an install takes over objects that exist already"},
	} {
		if change.applies {
			r.add(fluxDefaults, nil, "%s", change.message)
		}
		r.declared = append(r.declared, change.aspect)
	}
}
