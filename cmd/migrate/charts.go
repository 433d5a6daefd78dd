package main

import "github.com/spf13/cobra"

func newCharts() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "charts",
		Short: "Make sure that Flux v2 can get each release's chart",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newChartsCheck(), newChartsRescue())
	return cmd
}
