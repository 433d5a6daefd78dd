package cutover

import (
	"errors"
	"fmt"
	"slices"

	"fluxmigrate/internal/cutover/journal"
)

// mayRun, mayMerge, mayRollBack and mayFinalize refuse a command in a phase from which it cannot go on.
func mayRun(phase journal.Phase) error {
	if phase == journal.Syncing || phase == journal.RollingBack || phase == journal.AwaitingRevert {
		return fmt.Errorf("the hand-over is %s, which must be finished first", phase)
	}
	return nil
}

func mayMerge(phase journal.Phase) error {
	if !slices.Contains([]journal.Phase{journal.AwaitingMerge, journal.Syncing, journal.FollowingBranch, journal.Complete}, phase) {
		return fmt.Errorf("the hand-over is %s, and --merged comes after awaiting-merge; see `migrate cutover status`", phase)
	}
	return nil
}

func mayRollBack(phase journal.Phase) error {
	if phase == journal.Finalized {
		return errors.New("the hand-over is finalized, and Flux v1 is gone; finalize's backup has its objects")
	}
	return nil
}

func mayFinalize(phase journal.Phase) error {
	if phase.Open() || phase == journal.FollowingBranch {
		return fmt.Errorf("the hand-over is %s, and finalize comes after complete; see `migrate cutover status`", phase)
	}
	return nil
}

// advice says how to go on or go back after a command has stopped.
func advice(j *journal.Journal) string {
	switch j.Phase {
	case journal.HandingOver:
		return "Do not merge, and leave the old controllers as they are. " +
			"To go on, remove the cause and run `migrate cutover run` again. To go back, run `migrate cutover rollback`."
	case journal.AwaitingMerge:
		return "The old controllers are down. " +
			"To go on, merge and run `migrate cutover run --merged REV`. To go back, run `migrate cutover rollback` before you merge."
	case journal.Syncing:
		again := "migrate cutover run --merged " + short(j.Merged)
		if j.Branch != "" {
			again += " --sync-branch " + j.Branch
		}
		return "Flux v2 has the releases. Do not start the Helm Operator by hand. " +
			"To go on, remove the cause and run `" + again + "`. To go back, run `migrate cutover rollback` before you revert anything."
	case journal.RollingBack:
		return "Do not start the Helm Operator by hand. To go on, remove the cause and run the rollback again."
	case journal.AwaitingRevert:
		if j.Branch != "" && j.FollowsSinceThisRound() {
			return "Nothing syncs the cluster now. If " + j.Branch + " has been merged, revert the merge in Git and push. " +
				"Then run `migrate cutover rollback --reverted REV` with the newest commit of the branch that the cluster synced before."
		}
		return "Nothing syncs the cluster now. Revert the merge in Git, push, and run `migrate cutover rollback --reverted REV`."
	}
	return "To go on, remove the cause and run the same command again."
}

const syncStoppedAdvice = "Nothing syncs the cluster. Mend the sync, and run `migrate cutover rollback` again to start it."

const recordHandOver = "If a gate holds its pull request, add this cluster to `handedOver` in the main branch's .migrate.yaml first."

// nextSteps says what follows a command that has ended well.
func nextSteps(j *journal.Journal, releases []Release) []string {
	switch j.Phase {
	case journal.NotStarted, journal.RolledBack:
		if j.SyncStopped {
			return []string{syncStoppedAdvice}
		}
		return []string{"Run `migrate cutover plan` in a checkout of the migration branch."}
	case journal.AwaitingMerge:
		return []string{
			"Merge the migration branch. Until the next step, nothing syncs this cluster. " + recordHandOver,
			"Run `git fetch`, and then `migrate cutover run --merged REV` with the merge's commit.",
		}
	case journal.FollowingBranch:
		return []string{"Keep the branch " + j.Branch +
			". After the last cluster, merge it, and run `migrate cutover run --merged REV` in each. " + recordHandOver}
	case journal.Complete:
		if slices.ContainsFunc(releases, func(r Release) bool { return r.State == journal.Legacy && !r.FluxV1 }) {
			return []string{"Convert more releases on a new branch, and run `migrate cutover run` again."}
		}
		return []string{"Merge the result of `migrate convert --remove-flux-v1`, and then run `migrate cutover finalize`."}
	case journal.Finalized:
		return nil
	}
	return []string{advice(j)}
}
