package fluxmodel

import "time"

// Settings is how a controller runs Helm for one release, with that controller's defaults filled in.
type Settings struct {
	Timeout time.Duration
	// History is the number of revisions kept, or 0 for all.
	History                    int64
	Install, Upgrade, Rollback Action
	// InstallCRDs and UpgradeCRDs are policies in Flux v2's words: Skip, Create or CreateReplace.
	InstallCRDs, UpgradeCRDs     string
	ReusesValues, TakesOwnership bool

	RollsBack, Recreates bool
	// Retries counts the attempts after a failed upgrade. It is -1 if there is no limit.
	Retries         int64
	RollbackTimeout time.Duration

	Tests, IgnoresTestFailures bool
	TestTimeout                time.Duration
}

// Action is an install, an upgrade or a rollback.
type Action struct{ Waits, WaitsForJobs, Forces, SkipsHooks, SkipsValidation bool }

const (
	defaultTimeout = 5 * time.Minute
	unlimited      = -1
)
