package main

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/storage"
)

func newStorageCleanup() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cleanup [RELEASE...]",
		Short: "Delete Tiller's records of converted releases",
		Long: `Delete Tiller's records of converted releases: all of them, or those named.

Without --write it shows the plan. It compares each record with Helm v3's copy,
refuses while a legacy HelmRelease uses the release through Helm v2, and writes
a backup before it deletes anything.`,
	}
	s := addStorageFlags(cmd, "write the backup, and delete", "")
	releases, flags := addReleaseFlags(cmd), cmd.Flags()
	var opts storage.CleanupOptions
	flags.StringVar(&opts.Backup, "backup", "", "new file for the backup (default tiller-backup-TIME.jsonl)")
	flags.BoolVar(&opts.RemoveTiller, "tiller", false, "also remove each Tiller that holds nothing unconverted")
	flags.BoolVar(&opts.DropHistory, "drop-history", false, "also delete old revisions that Helm v3 has no copy of")
	name := flags.String("name", "", "")
	flags.Lookup("name").Hidden = true
	accept(flags, "skip-confirmation", "release-cleanup", "tiller-cleanup", "config-cleanup")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		on := func(name string) bool { value, _ := flags.GetBool(name); return value }
		if on("config-cleanup") {
			return errors.New("migrate never deletes Helm v2's home; run `migrate storage move-config`, then delete the folder yourself")
		}
		// In helm-2to3, --tiller-cleanup by itself leaves the records.
		opts.KeepRecords = on("tiller-cleanup") && !on("release-cleanup") && !opts.RemoveTiller
		opts.RemoveTiller = opts.RemoveTiller || on("tiller-cleanup")
		// Also an empty one, as from an unset variable, must not mean every release.
		if flags.Changed("name") {
			args = append(args, *name)
		}
		if opts.Settings, err = releases.parse(args); err != nil {
			return err
		}
		opts.Write, opts.Progress = s.write, newProgress(cmd.ErrOrStderr(), "Verifying", "releases")
		opts.Backup = cmp.Or(opts.Backup, backupName("tiller"))
		s.resume = "Run the command again, with a new backup file, to go on. To go back: migrate storage restore --write " + opts.Backup
		live, err := releases.connection.Connect(cmd.Context())
		if err != nil {
			return err
		}
		ctx, stop := interruptible(cmd)
		defer stop()
		result, err := storage.Cleanup(ctx, live, opts)
		return s.conclude(cmd.OutOrStdout(), result, err)
	}
	return cmd
}

// backupName is that of a new backup of one Helm's records.
func backupName(helm string) string {
	return helm + "-backup-" + time.Now().UTC().Format("20060102-150405.000") + ".jsonl"
}

func newStorageRestore() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore BACKUP",
		Short: "Put back what a cleanup deleted, or --map-apis changed",
		Long:  "Put back the records, and Tiller, from a backup. Nothing is overwritten, but for APIs that were mapped.",
		Args:  cobra.ExactArgs(1),
	}
	s := addStorageFlags(cmd, "create what is missing", "Run the same command again to go on.")
	var opts storage.RestoreOptions
	cmd.Flags().BoolVar(&opts.OtherCluster, "other-cluster", false, "accept a backup that was made of another cluster")
	cmd.Flags().IntVar(&opts.Concurrency, "concurrency", storage.DefaultConcurrency, "releases to work on at once")
	connection := cluster.AddFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkConcurrency(opts.Concurrency); err != nil {
			return err
		}
		live, err := connection.Connect(cmd.Context())
		if err != nil {
			return err
		}
		ctx, stop := interruptible(cmd)
		defer stop()
		opts.Backup, opts.Write = args[0], s.write
		result, err := storage.Restore(ctx, live, opts)
		return s.conclude(cmd.OutOrStdout(), result, err)
	}
	return cmd
}
