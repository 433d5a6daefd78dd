package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"fluxmigrate/internal/charts"
	"fluxmigrate/internal/charts/rescue"
	"fluxmigrate/report"
)

// rescueFlags are those of `migrate charts rescue`.
type rescueFlags struct {
	*storageCommand
	live            *liveFlags
	options         rescue.Options
	push, chartsDir string
	plainHTTP       bool
	fetchCharts     bool
}

func newChartsRescue() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rescue [RELEASE...]",
		Short: "Recover deployed charts from Tiller's and Helm v3's records",
		Long: `Recover the chart of each deployed release, or of those named as NAME or
NAMESPACE/NAME, from Tiller's and Helm v3's records.

Each chart is rendered with its release's stored values, and compared with the
stored manifest. Without --write it shows the plan. It never changes the cluster,
and replaces no file and no tag.`,
		Example: `  migrate charts rescue --cluster
  migrate charts rescue --cluster --fetch-charts --dir rescued-charts --write shop-db
  migrate charts rescue --from records.yaml --push oci://registry.example.com/charts --write`,
	}
	f, flags := &rescueFlags{}, cmd.Flags()
	f.storageCommand = addStorageFlags(cmd, "write the archives, and push them if --push is given", "")
	flags.StringVarP(&f.options.Namespace, "namespace", "n", "", "only releases whose objects are in this namespace")
	flags.StringVar(&f.options.Dir, "dir", "", "`folder` for the archives (default "+rescue.DefaultDir+", or none with --push)")
	flags.StringVar(&f.push, "push", "", "upload the archives below this oci:// `URL`")
	flags.BoolVar(&f.plainHTTP, "plain-http", false, "let the registry of --push answer over plain HTTP")
	flags.StringVar(&f.chartsDir, "charts", "", "take missing subcharts from this `folder` of archives or unpacked charts")
	flags.BoolVar(&f.fetchCharts, "fetch-charts", false, "download missing subcharts from their repositories")
	f.live = addLiveFlags(cmd)
	flags.Lookup("cluster").Usage = "read the records from the live cluster"
	flags.Lookup("from").Usage = "read them from this `dump` of kubectl get -o yaml; - is stdin; may be repeated"
	cmd.RunE = f.run
	return cmd
}

func (f *rescueFlags) run(cmd *cobra.Command, args []string) error {
	if err := f.settle(args); err != nil {
		return err
	}
	src, _, err := f.live.source()
	if err != nil {
		return err
	}
	result, err := rescue.Run(cmd.Context(), src, f.options)
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	style := report.Options{Format: report.Format(f.format.value), Color: wantsColor(out), Verbose: f.verbose}
	if err := result.Print(out, style); err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	return f.verdict(result.Report())
}

// settle checks the flags, and completes the options.
func (f *rescueFlags) settle(names []string) error {
	f.options.Names, f.options.Write = names, f.write
	err := f.live.check(nil)
	switch {
	case err != nil:
	case !f.live.on && len(f.live.from) == 0:
		err = errors.New("say where the records are: pass --cluster, or --from with a dump")
	case f.push != "":
		f.options.Registry, err = rescue.NewRegistry(f.push, f.plainHTTP)
	case f.plainHTTP:
		err = errors.New("--plain-http has no effect without --push; add that, or leave it out")
	case f.options.Dir == "":
		f.options.Dir = rescue.DefaultDir
	}
	if err != nil || (f.chartsDir == "" && !f.fetchCharts) {
		return err
	}
	cache, err := chartCache(f.fetchCharts)
	if err != nil {
		return err
	}
	f.options.Library, err = charts.Open(f.chartsDir, cache)
	return err
}
