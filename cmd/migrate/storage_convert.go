package main

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/storage"
)

func newStorageConvert() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert [RELEASE...]",
		Short: "Copy Helm v2 releases into Helm v3's storage",
		Long: `Copy Helm v2 releases into Helm v3's storage: all of them, or those named.

Without --write it shows the plan. Tiller's records are never changed, a second
run changes nothing, and a run that stopped goes on where it was.`,
		Example: `  migrate storage convert
  migrate storage convert --map-apis --adopt --write
  kubectl get configmaps,secrets -A -l OWNER=TILLER -o yaml | migrate storage convert --from -`,
	}
	s := addStorageFlags(cmd, "write Helm v3's records",
		"Tiller's records are unchanged. Run the same command again to go on, or keep using Helm v2 to go back.")
	releases, flags := addReleaseFlags(cmd), cmd.Flags()
	var opts storage.Options
	flags.IntVar(&opts.MaxRevisions, "release-versions-max", 0,
		"most revisions to keep of a release, always with the deployed and the newest; 0 is all")
	flags.BoolVar(&opts.SkipUnreadable, "skip-unreadable", false, "leave out old revisions that are corrupt or too large")
	flags.BoolVar(&opts.MapAPIs, "map-apis", false, "replace removed APIs in the stored manifests, also in Helm v3's own records")
	flags.StringVar(&opts.Backup, "backup", "",
		"new file for the records of Helm v3 that --map-apis changes (default helm3-backup-TIME.jsonl)")
	flags.BoolVar(&opts.Adopt, "adopt", false, "give the live objects Helm v3's ownership metadata")
	from := flags.StringArray("from", nil, "read this dump in place of a cluster, and print Helm v3's records; - is stdin; may be repeated")
	kubeVersion := flags.String("kube-version", "", "with --from, the Kubernetes for which APIs are checked (default the newest)")
	accept(flags, "ignore-already-migrated", "delete-v2-releases")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if opts.Settings, err = releases.parse(args); err != nil {
			return err
		}
		if deletes, _ := flags.GetBool("delete-v2-releases"); deletes {
			return errors.New("converting never deletes; run `migrate storage cleanup` afterwards, " +
				"which verifies and writes a backup first")
		}
		if opts.Backup != "" && (!opts.MapAPIs || len(*from) > 0) {
			return errors.New("--backup is for --map-apis on a live cluster; leave it out")
		}
		opts.MapHelm3 = opts.MapAPIs
		opts.Backup = cmp.Or(opts.Backup, backupName("helm3"))
		if opts.MaxRevisions < 0 {
			return errors.New("--release-versions-max cannot be negative; 0 keeps every revision")
		}
		if *kubeVersion != "" {
			var ok bool
			if opts.Minor, ok = (cluster.Server{Version: *kubeVersion}).Minor(); !ok || len(*from) == 0 {
				return errors.New("--kube-version takes a version such as 1.25, and only with --from")
			}
		}
		// Helm's encoder makes a megabyte of garbage for each record while the live heap is tiny, so the collector
		// would run all the time. These pages are never touched, and unlike a higher GOGC they cost a fixed amount.
		defer runtime.KeepAlive(make([]byte, 32<<20))
		if len(*from) > 0 {
			return convertDump(cmd, s, releases.connection, *from, opts)
		}
		live, err := releases.connection.Connect(cmd.Context())
		if err != nil {
			return err
		}
		ctx, stop := interruptible(cmd)
		defer stop()
		if !s.write {
			opts.Progress = newProgress(cmd.ErrOrStderr(), "Checking", "releases")
			result, err := storage.Plan(ctx, live, opts)
			return s.conclude(cmd.OutOrStdout(), result, err)
		}
		opts.Progress = newProgress(cmd.ErrOrStderr(), "Converting", "releases")
		result, err := storage.Convert(ctx, live, opts)
		return s.conclude(cmd.OutOrStdout(), result, err)
	}
	return cmd
}

func convertDump(cmd *cobra.Command, s *storageCommand, connection *cluster.Flags, paths []string, opts storage.Options) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if connection.Has(flag.Name) || (flag.Name == "write" && s.write) || (flag.Name == "adopt" && opts.Adopt) {
			err = fmt.Errorf("--%s needs a live cluster, and --from only prints; leave out one of the two", flag.Name)
		}
	})
	if err != nil {
		return err
	}
	dump, err := cluster.OpenDumps(paths, cmd.InOrStdin())
	if err != nil {
		return err
	}
	if !s.isText() {
		result, err := storage.Plan(cmd.Context(), dump, opts)
		if result != nil {
			result.NextSteps = nil
		}
		return s.conclude(cmd.OutOrStdout(), result, err)
	}
	result, err := storage.Export(cmd.Context(), dump, opts, cmd.OutOrStdout())
	return s.conclude(cmd.ErrOrStderr(), result, err)
}
