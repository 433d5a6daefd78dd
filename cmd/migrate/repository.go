package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"fluxmigrate/convert"
	"fluxmigrate/inspect"
	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/review"
)

// repositoryFlags are those of every command that reads a repository.
type repositoryFlags struct {
	config      config.Config
	root        string
	syncPaths   []string
	fetchCharts bool
	values      *valuesFlags
	// review is nil for a command that publishes no report on the repository.
	review *reviewer
	// base is set if the repository was read with the exemptions of --since's revision.
	base *review.Base
}

func addRepositoryFlags(cmd *cobra.Command) *repositoryFlags {
	r := &repositoryFlags{}
	c, flags := &r.config, cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&c.Select, "select", nil, "only releases that match this `namespace/name`, with globs; repeat for more")
	flags.StringSliceVar(&c.ForClusters, "for-cluster", nil, "only clusters that match this `name`, with globs; repeat for more")
	flags.StringVar(&c.FluxVersion, "flux-version", "",
		"target Flux `version`, from "+fluxapi.Oldest().Name+" to "+fluxapi.Newest().Name+" (default the newest)")
	flags.StringVar(&c.Defaults, "defaults", "",
		"`preserve` writes out what Flux v2 would do differently; flux only reports it (default preserve)")
	flags.StringVar(&c.ChartStyle, "chart-style", "", "`chartref` for a HelmChart beside each release, or inline (default chartref)")
	flags.StringVar(&c.ReconcileStrategy, "reconcile-strategy", "",
		"`Revision` upgrades a Git chart with each commit; ChartVersion only with a new version (default Revision)")
	flags.StringVar(&c.SourceNamespace, "source-namespace", "", "`namespace` of the sources and HelmCharts (default flux-system)")
	flags.StringVar(&c.SourcesDir, "sources-dir", "",
		"`folder` for the sources, from the root (default: where each cluster applies them once)")
	flags.BoolVar(&c.Images, "images", false, "carry image automation over: write policies, markers and an automation for each cluster")
	flags.StringVar(&c.TagsFile, "tags", "", "show which tag each image policy picks among those in this `file`")
	flags.BoolVar(&c.CheckRegistry, "check-registry", false,
		"show which tag each image policy picks in its registry, with your Docker credentials")
	flags.BoolVar(&c.Sync, "sync", false, "also write the GitRepository and Kustomizations that replace each cluster's fluxd")
	flags.BoolVar(&c.RemoveFluxV1, "remove-flux-v1", false,
		"delete fluxd, the Helm Operator and their CRDs, once no legacy release remains")
	flags.BoolVar(&c.EnablePruning, "enable-pruning", false, "with --remove-flux-v1, set prune: true in the Kustomizations of --sync")
	flags.BoolVar(&c.KeepHeritage, "keep-heritage", false,
		"add a post-renderer where a chart has Helm 2's word Tiller in an immutable field")
	r.values = addValuesFlags(cmd, c)
	flags.StringVar(&c.KubeVersion, "kube-version", "",
		"Kubernetes `version` for which charts are rendered (default: the oldest that the target Flux runs on)")
	flags.StringVar(&c.ChartsDir, "charts", "", "also render the charts in this `folder`: archives, unpacked charts or Git checkouts")
	flags.BoolVar(&r.fetchCharts, "fetch-charts", false, "ask each chart's repository, registry or Git remote for it, and render it")
	flags.StringVar(&r.root, "root", "", "`folder` of the repository (default: the nearest with "+config.FileName+", else the Git root)")
	flags.StringArrayVar(&c.Exclude, "exclude", nil, "do not read paths that match this `glob`, from the root; repeat for more")
	flags.StringSliceVar(&r.syncPaths, "sync-path", nil, "a `path` that the cluster syncs, from the root (default: fluxd's --git-path)")
	flags.DurationVar(&c.Interval, "interval", 0, "how often releases reconcile (default: the operator's, else 3m)")
	flags.StringVar(&c.HelmVersion, "helm-version", "", "`v2` or v3, for releases that name none (default: the operator's, else v2)")
	flags.StringVar(&c.DefaultNamespace, "default-namespace", "", "`namespace` of releases that name none (default: fluxd's, else default)")
	flags.StringVar(&c.GitURL, "git-url", "", "`URL` of the repository from which FluxHelmReleases took their charts")
	flags.StringVar(&c.GitBranch, "git-branch", "", "its `branch` (default: the operator's, else master)")
	flags.StringVar(&c.GitChartsPath, "git-charts-path", "", "its `folder` of charts (default: the operator's, else charts)")
	flags.StringVar(&c.GitDefaultRef, "git-default-ref", "", "`ref` of Git charts that name none (default: the operator's, else master)")
	flags.StringVar(&c.GitSecret, "git-secret", "", "`name` of the Secret for SSH sources (default: the operator's, else flux-git-deploy)")
	flags.DurationVar(&c.GitPollInterval, "git-poll-interval", 0, "how often Git sources are fetched (default: the operator's, else 5m)")
	flags.DurationVar(&c.GitTimeout, "git-timeout", 0, "how long that may take (default: the operator's, else Flux's)")
	return r
}

func isStream(args []string) bool { return slices.Contains(args, "-") }

// settle completes the configuration once the flags are parsed.
func (r *repositoryFlags) settle() error {
	r.config.SetSyncPaths(r.syncPaths)
	r.config.ShowValues = r.review != nil && r.review.showValues
	if _, err := r.config.Over(config.Config{}); err != nil { // A wrong flag need not wait for the repository to be read.
		return err
	}
	var err error
	r.config.ChartCache, err = chartCache(r.fetchCharts)
	return err
}

// chartCache returns the folder for downloads, or "" without --fetch-charts.
func chartCache(fetchCharts bool) (string, error) {
	if !fetchCharts {
		return "", nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("--fetch-charts needs a folder for its cache: %w", err)
	}
	return filepath.Join(cache, "migrate", "charts"), nil
}

// open reads the repository around the paths, or standard input for "-".
func (r *repositoryFlags) open(args []string) (*inventory.Repository, error) {
	if err := r.settle(); err != nil {
		return nil, err
	}
	if r.review != nil && r.review.isGate() && !isStream(args) {
		defer showProgress("Reading the repository")()
		repo, base, err := review.OpenGated(r.root, args, r.config, r.review.since)
		r.base = base
		return repo, err
	}
	inv, err := r.load(args)
	if err != nil {
		return nil, err
	}
	// The command has more options than the public API. They play no part in reading, so they go on top.
	repo := repositoryOf(inv)
	c, err := r.config.Over(repo.Config)
	repo.SetConfig(c)
	return repo, err
}

func (r *repositoryFlags) load(args []string) (*inspect.Inventory, error) {
	c := r.config
	opts := inspect.Options{Root: r.root, Exclude: c.Exclude, SyncPaths: r.syncPaths,
		GitURL: c.GitURL, DefaultNamespace: c.DefaultNamespace}
	if !isStream(args) {
		defer showProgress("Reading the repository")()
		return inspect.Load(args, opts)
	}
	if len(args) > 1 {
		return nil, errors.New("give either - for standard input or paths, not both")
	}
	return inspect.Read(os.Stdin, opts)
}

func repositoryOf(inv *inspect.Inventory) *inventory.Repository {
	return inventory.Unwrap((*inventory.Handle)(inv))
}

func newPlan(repo *inventory.Repository) (*convert.Plan, error) {
	defer showProgress("Converting and checking")()
	return convert.NewPlan((*inspect.Inventory)(inventory.Wrap(repo)), convert.Options{})
}
