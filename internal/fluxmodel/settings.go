package fluxmodel

import "time"

// Settings is how a controller runs Helm for one release, with that controller's defaults filled in.
type Settings struct {
	Timeout time.Duration
	// InstallTimeout and UpgradeTimeout are Flux v2's, which default to Timeout.
	InstallTimeout, UpgradeTimeout time.Duration
	// History is the number of revisions kept, or 0 for all.
	History                    int64
	Install, Upgrade, Rollback Action
	// InstallCRDs and UpgradeCRDs are policies in Flux v2's words: Skip, Create or CreateReplace.
	InstallCRDs, UpgradeCRDs string
	ReusesValues             bool
	// WaitsWithKstatus is false if waiting means Helm 3's checks of Kubernetes' own kinds.
	WaitsWithKstatus bool
	PostRendersHooks bool
	// CreatesNamespace is true if helm-controller's install does. Tiller's always did, and Helm 3's in the operator never.
	CreatesNamespace bool

	RollsBack, Recreates bool
	// Retries counts the attempts after a failed upgrade. It is -1 if there is no limit.
	Retries         int64
	RollbackTimeout time.Duration

	Tests, IgnoresTestFailures bool
	TestTimeout                time.Duration
}

// Waits reports whether any action that can run waits for the objects to be ready.
func (s Settings) Waits() bool {
	return s.Install.Waits || s.Upgrade.Waits || (s.RollsBack && s.Rollback.Waits)
}

// Action is an install, an upgrade or a rollback.
type Action struct {
	Waits, WaitsForJobs, Forces, SkipsHooks, SkipsValidation bool
	// TakesOwnership is true if it takes over objects that exist and are not the release's. A rollback never checks.
	TakesOwnership bool
	// ServerSide is true if it uses server-side apply on a release that the operator deployed, or on a new one.
	ServerSide bool
}

const (
	defaultTimeout = 5 * time.Minute
	unlimited      = -1
)
