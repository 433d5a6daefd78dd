package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

const doNotMerge = "Do not merge this while Flux v1 and the Helm Operator run: releases get uninstalled, or have two controllers."

const previewNotice = "This is a preview of what the legacy releases will become. The change itself does not convert them."

// nextSteps follow a conversion. With since set, the report is a comment on a change that is not that conversion.
func nextSteps(repo *inventory.Repository, r *report.Report, written, since bool) []string {
	if len(r.Changes) == 0 {
		return nil
	}
	if since && !written {
		return []string{previewNotice}
	}
	steps := []string{doNotMerge}
	if !written {
		if !repo.Stream {
			steps = append(steps, howToApply(repo, r))
		}
		return steps
	}
	converts := func(row report.Release) bool { return row.Status == report.Ready || row.Status == report.Check }
	if repo.Config.RemoveFluxV1 && !slices.ContainsFunc(r.Releases, converts) {
		return []string{"Review `git diff`, commit and merge.", "Once each cluster has synced that, run `migrate cutover finalize` for it."}
	}
	return append(steps,
		"Review `git diff`, deal with the warnings, and commit to a branch that fluxd does not sync.",
		"Install Flux "+r.Target.Flux+" beside Flux v1, and run `migrate cutover plan` in this checkout.",
		"Run `migrate cutover run`. It stops the old controllers, hands the releases over, and says when to merge.")
}

// howToApply warns where `git apply` would skip files, as it does in a subfolder for every path outside it.
func howToApply(repo *inventory.Repository, r *report.Report) string {
	here, _ := os.Getwd()
	here, _ = filepath.EvalSymlinks(here)
	top := tree.FindUp(repo.Tree.Dir(), ".git")
	outside := slices.ContainsFunc(r.Changes, func(c report.Change) bool {
		rel, err := filepath.Rel(here, filepath.Join(repo.Tree.Dir(), c.File))
		return err != nil || !filepath.IsLocal(rel)
	})
	if top == "" {
		top, outside = repo.Tree.Dir(), here != repo.Tree.Dir()
	}
	if rel, err := filepath.Rel(here, top); outside && err == nil {
		return fmt.Sprintf("Run this again with --write, or apply the patch with `git apply` from the repository's root (%s). "+
			"From here, Git would skip or miss files.", rel)
	}
	return "Run this again with --write, or apply the patch with `git apply`."
}
