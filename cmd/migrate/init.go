package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fleet"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/live"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/tree"
)

type initFlags struct {
	repositoryFlags
	cluster *liveFlags
	name    string
	write   bool
}

func newInit() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init [PATH]",
		Short: "Describe the clusters in a .migrate.yaml",
		Long: `Describe the clusters in a commented .migrate.yaml. It is printed until you add --write.

The clusters come from fluxd's manifests in the repository. Where there are none, they are guessed from the folders.
With --cluster or --from, the running fluxd is read, and its cluster is added to the file if that exists already.`,
		Example: `  migrate init
  migrate init --write
  migrate init --write --cluster --context production --name production`,
		Args: cobra.MaximumNArgs(1),
	}
	f, flags := &initFlags{}, cmd.Flags()
	flags.SortFlags = false
	flags.BoolVarP(&f.write, "write", "w", false, "write the file at the repository's root")
	flags.StringVar(&f.name, "name", "", "`name` for the cluster of --cluster, --from or --sync-path (default: after its paths)")
	flags.StringVar(&f.root, "root", "", "`folder` of the repository (default: the nearest with "+config.FileName+", else the Git root)")
	flags.StringSliceVar(&f.syncPaths, "sync-path", nil, "a `path` that the cluster syncs, from the root (default: fluxd's --git-path)")
	flags.StringArrayVar(&f.config.Exclude, "exclude", nil, "do not read paths that match this `glob`, from the root; repeat for more")
	flags.StringVar(&f.config.FluxVersion, "flux-version", "", "target Flux `version`")
	flags.StringVar(&f.config.KubeVersion, "kube-version", "", "Kubernetes `version` of the clusters")
	flags.StringVar(&f.config.GitURL, "git-url", "", "`URL` of this repository")
	flags.StringVar(&f.config.GitBranch, "git-branch", "", "`branch` that the clusters follow")
	f.cluster = addLiveFlags(cmd)
	cmd.RunE = f.run
	return cmd
}

func (f *initFlags) run(cmd *cobra.Command, args []string) error {
	if isStream(args) {
		return errors.New("init describes a repository; give its folder, or run it there")
	}
	if err := f.cluster.check(args); err != nil {
		return err
	}
	saved, err := f.open(args)
	if err != nil {
		return err
	}
	exists, readsCluster := saved.Tree.IsFile(config.FileName), f.cluster.on || len(f.cluster.from) > 0
	if exists && f.write && !readsCluster {
		return fmt.Errorf("%s exists already; compare it with what `migrate init` prints, or add a cluster with --cluster", config.FileName)
	}
	file, err := f.describe(saved, exists, readsCluster)
	if err != nil {
		return err
	}
	if !f.write {
		_, err = io.WriteString(cmd.OutOrStdout(), file.Text())
		return err
	}
	if err := saved.Tree.Write([]tree.Change{{Path: config.FileName, After: file}}); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s. Check its clusters, and then run `migrate plan`.\n", config.FileName)
	return nil
}

const describing = "Finding the clusters"

// describe reads the repository again without the clusters of its file, so that they do not stand in for what is found.
func (f *initFlags) describe(saved *inventory.Repository, exists, readsCluster bool) (*manifest.File, error) {
	options := saved.Config
	options.Clusters, options.FluxVersion = f.config.Clusters, f.config.FluxVersion
	repo, err := withProgress(describing, func() (*inventory.Repository, error) {
		return inventory.New(saved.Tree, options, []string{"."})
	})
	if err != nil {
		return nil, err
	}
	running := fleet.Running{Name: f.name}
	if !readsCluster {
		defer showProgress(describing)()
		return fleet.Describe(repo, options, running)
	}
	if err := f.cluster.read(repo); err != nil {
		return nil, err
	}
	if repo, err = live.Join(repo, f.cluster.cluster); err != nil {
		return nil, err
	}
	if minor, known := f.cluster.cluster.Server.Minor(); known {
		running.KubeVersion = "1." + strconv.Itoa(minor)
	}
	running.KubeVersion = cmp.Or(running.KubeVersion, f.config.KubeVersion)
	if installed, known := f.cluster.cluster.Flux.Target(); known {
		running.FluxVersion = installed.Name
	}
	defer showProgress(describing)()
	if !exists {
		return fleet.Describe(repo, options, running)
	}
	return fleet.AddRunning(repo, running)
}
