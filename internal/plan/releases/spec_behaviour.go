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
		ID: "force-dropped", Severity: report.Warning, Scope: report.ScopeRepository,
		Title: "A force setting is not carried over",
		Why: "Helm 2's force recreated an object only when a patch failed, and rollback.force never reached Helm 3. " +
			"Flux v2's force replaces every object every time.",
		Remedy: "Nothing, unless upgrades must replace objects: then set upgrade.force or rollback.force after the hand-over.",

		Question: "Can upgrades do without force?",
		Answer:   "Yes. An upgrade that changes an immutable field then fails, and recreates nothing.",
		Settle:   "accept: [{rule: force-dropped, reason: not needed}]",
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
		ID: "early-operator", Severity: report.Warning, First: true,
		Title:  "The repository's operator read a setting differently",
		Why:    "The output follows the last operator, 1.4, so this release will behave as it would have after upgrading to that.",
		Remedy: "To keep today's behaviour, remove the field from the legacy release, and convert again.",
	})
	zeroTimeout = rules.Declare(rules.Rule{
		ID: "zero-timeout", Severity: report.Warning, First: true,
		Title:  "A timeout is zero",
		Why:    "It carries over as 0s, which Helm versions read as either no limit or no time at all.",
		Remedy: "Set the time that the release may take.",
	})
	fluxDefaults = rules.Declare(rules.Rule{
		ID: "flux-defaults", Severity: report.Warning, Scope: report.ScopeRepository,
		Title:  "A release gets Flux v2's defaults",
		Why:    "With --defaults=flux, nothing is written where Flux v2's default differs from the operator's.",
		Remedy: "Nothing, if that is wanted. --defaults=preserve keeps the old behaviour.",

		Question: "Should the releases take Flux v2's defaults?",
		Answer:   "Yes, as --defaults=flux asks.",
		Settle:   "accept: [{rule: flux-defaults, reason: wanted}]",
	})
)

// The operator's defaults.
const (
	legacyTimeout = 300
	legacyHistory = 10
	legacyRetries = 5
)

// behaviourSettings carries over how a release installs, upgrades, rolls back and tests.
func behaviourSettings(opt *options, r *release, spec *legacy.Spec, s settings) {
	s.text("interval", edit.Duration(r.operator.Interval))
	s.seconds("timeout", spec.Timeout)
	if spec.MaxHistory != nil {
		s["maxHistory"] = manifest.Int(max(*spec.MaxHistory, 0))
	} else if opt.preserve {
		s["maxHistory"] = manifest.Int(legacyHistory) // Flux v2 keeps 5, and would prune the rest at once.
	}
	install, upgrade := spec.Waits()
	waitSettings(opt, s, "install", install, legacy.IsFalse(spec.Wait))
	waitSettings(opt, s, "upgrade", upgrade, legacy.IsFalse(spec.Wait))
	if spec.SkipCRDs {
		s.text("install.crds", "Skip") // Not skipCRDs, which Flux reads only up to 2.1.
	}
	if spec.SkipCRDs || opt.preserve {
		s.text("upgrade.crds", "Skip") // From Flux 2.2 an upgrade creates missing CRDs.
	}
	s.flag("install.disableOpenAPIValidation", spec.DisableOpenAPIValidation)
	s.flag("upgrade.force", spec.ForceUpgrade && r.helm3(spec))
	s.flag("upgrade.preserveValues", spec.Generation == 3 && legacy.IsFalse(spec.ResetValues))
	rollbackSettings(opt, spec, s)
	s.optional("test.enable", spec.Test.Enable)
	s.optional("test.ignoreFailures", spec.Test.IgnoreFailures)
	ownTimeout(opt, s, "test.timeout", spec.Test.Timeout, legacy.IsTrue(spec.Test.Enable), spec)
}

// waitSettings turns off what Flux v2 waits for and the operator did not. No operator waited for Jobs.
func waitSettings(opt *options, s settings, action string, waits, refused bool) {
	s.flag(action+".disableWait", !waits && (opt.preserve || refused))
	s.flag(action+".disableWaitForJobs", waits && opt.preserve)
}

func rollbackSettings(opt *options, spec *legacy.Spec, s settings) {
	rollback := spec.Rollback
	s.optional("rollback.disableHooks", rollback.DisableHooks)
	s.optional("rollback.recreate", rollback.Recreate)
	ownTimeout(opt, s, "rollback.timeout", rollback.Timeout, rollback.Enable, spec)
	if !rollback.Enable {
		return
	}
	// Flux v2 rolls back the last failure unasked only if it retries.
	s.flag("upgrade.remediation.remediateLastFailure", true)
	waitSettings(opt, s, "rollback", legacy.IsTrue(rollback.Wait), legacy.IsFalse(rollback.Wait))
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
func ownTimeout(opt *options, s settings, path string, own *int64, runs bool, spec *legacy.Spec) {
	s.seconds(path, own)
	if opt.preserve && wouldInherit(own, runs, spec) {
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

func checkBehaviour(opt *options, r *release) {
	spec, rollback := r.spec, r.spec.Rollback
	if spec.ForceUpgrade && !r.helm3(spec) {
		r.add(forceDropped, inSpec("forceUpgrade"), "forceUpgrade is dropped, as the release ran on Helm 2")
	}
	if rollback.Force {
		r.add(forceDropped, inSpec("rollback", "force"), "rollback.force is dropped")
	}
	idle := func(applies bool, key, reason string) {
		if applies {
			r.add(noEffect, inSpec("rollback", key), "rollback.%s %s", key, reason)
		}
	}
	const needsEnable = "is dropped: it did nothing without rollback.enable"
	idle(rollback.Retry && !rollback.Enable, "retry", needsEnable)
	idle(rollback.MaxRetries != nil && (!rollback.Enable || !rollback.Retry), "maxRetries", needsEnable+" and retry")
	idle(legacy.IsTrue(rollback.Wait) && !rollback.Enable, "wait", needsEnable)
	recreates := opt.target.Has(fluxapi.RollbackRecreates)
	idle(legacy.IsTrue(rollback.Recreate) && !recreates, "recreate", "is kept, but restarts no pods from Flux 2.8")
	if spec.Test.Cleanup != nil {
		r.add(testsDiffer, inSpec("test", "cleanup"), "test.cleanup is dropped")
	} else if legacy.IsTrue(spec.Test.Enable) {
		r.add(testsDiffer, inSpec("test", "enable"), "tests stay on")
	}
	checkTimeout := func(seconds *int64, keys ...string) {
		if seconds != nil && *seconds == 0 {
			r.add(zeroTimeout, inSpec(keys...), "%s is 0", strings.Join(keys, "."))
		}
	}
	checkTimeout(spec.Timeout, "timeout")
	checkTimeout(rollback.Timeout, "rollback", "timeout")
	checkTimeout(spec.Test.Timeout, "test", "timeout")
	checkEarlyOperator(r)
	if !opt.preserve {
		declareDefaults(opt, r)
	}
}

var firstStable, firstToHonourWait = semver.MustParse("1.0.0"), semver.MustParse("1.2.0")

func checkEarlyOperator(r *release) {
	if r.operator.Daemon == nil || r.spec.Generation < 3 {
		return
	}
	version, err := semver.NewVersion(r.operator.Daemon.Version)
	if err != nil || version.Major() != 1 {
		return
	}
	if version.LessThan(firstStable) && legacy.IsFalse(r.spec.ResetValues) {
		r.add(earlyOperator, inSpec("resetValues"),
			"operator %s reset the values despite resetValues: false, unless there were none", version)
	}
	if version.LessThan(firstToHonourWait) && r.spec.Rollback.Enable && legacy.IsFalse(r.spec.Wait) {
		r.add(earlyOperator, inSpec("wait"),
			"operator %s waited for upgrades despite wait: false, so it rolled back unhealthy ones", version)
	}
}

// declareDefaults reports what --defaults=flux changes.
func declareDefaults(opt *options, r *release) {
	spec := r.spec
	install, upgrade := spec.Waits()
	waiting := "it waits for Jobs too"
	if (!install || !upgrade) && !legacy.IsFalse(spec.Wait) {
		waiting = "installs and upgrades wait until everything is ready, Jobs included"
	}
	declare := r.declareDefault
	rollback, tests := spec.Rollback, legacy.IsTrue(spec.Test.Enable)
	declare(verify.Waiting, !legacy.IsFalse(spec.Wait), waiting)
	declare(verify.Waiting, rollback.Enable && !legacy.IsFalse(rollback.Wait), "a rollback waits until everything is ready, Jobs included")
	declare(verify.History, spec.MaxHistory == nil, "its history shrinks to 5 revisions (maxHistory)")
	declare(verify.RollbackTimeout, wouldInherit(rollback.Timeout, rollback.Enable, spec), "a rollback gets the release's timeout, not 5m")
	declare(verify.TestTimeout, wouldInherit(spec.Test.Timeout, tests, spec), "tests get the release's timeout, not 5m")
	declare(verify.CRDUpgrades, !spec.SkipCRDs && opt.target.Has(fluxapi.UpgradeCreatesCRDs), "an upgrade creates CRDs that are missing")
	if opt.repo.Config.ReconcileStrategy == "" {
		declare(verify.FollowsCommits, followsItsCommits(spec), "a commit deploys only if it changes the version in Chart.yaml")
	}
}

// declareDefault allows a difference in one aspect, and reports it if it applies.
func (r *release) declareDefault(aspect verify.Aspect, applies bool, message string) {
	r.declared = append(r.declared, aspect)
	if applies {
		r.add(fluxDefaults, nil, "%s", message)
	}
}
