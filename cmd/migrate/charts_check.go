package main

import (
	"errors"

	"github.com/spf13/cobra"

	"fluxmigrate/internal/chartcheck"
	"fluxmigrate/internal/review"
)

// conversionFlags shape only what a conversion writes. `charts check` takes them, so that one set serves every command.
var conversionFlags = []string{
	"defaults", "chart-style", "source-namespace", "sources-dir", "images", "tags", "check-registry", "sync", "remove-flux-v1",
	"keep-heritage", "kube-version", "localize-values", "values-file", "fetch-values", "interval", "helm-version", "git-secret",
	"git-poll-interval", "git-timeout", "reconcile-strategy", "drop-values-namespace", "enable-pruning", "show-values",
}

func newChartsCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [PATH...]",
		Short: "Say for each chart and dependency whether Flux v2 can get it",
		Long: `Say for each chart, and each of its dependencies, whether Flux v2 can get it. Nothing is changed.

Each is available, moved, needs access, gone, or not checked. By itself the command knows the charts in the checkout
and a table of retired repositories. With --fetch-charts it asks the Helm repositories, OCI registries and Git remotes,
with your own credentials for Helm, Docker and Git.`,
		Example: `  migrate charts check
  migrate charts check --fetch-charts --select 'shop/*' -o json`,
	}
	out := addReviewer(cmd)
	flags := out.addRepositoryFlags()
	cluster := addLiveFlags(cmd)
	for _, name := range conversionFlags {
		if flag := cmd.Flags().Lookup(name); flag != nil {
			flag.Hidden = true
		}
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		repo, err := cluster.open(flags, args)
		if err == nil {
			err = errors.Join(repo.CheckForClusters(), out.narrow(repo, flags))
		}
		if err != nil {
			return err
		}
		r, err := chartcheck.Run(repo, newProgress(cmd.ErrOrStderr(), "Checking", "charts"))
		if err != nil {
			return err
		}
		return out.publish(r, review.Review{Repository: repo})
	}
	return cmd
}
