package main

import (
	"github.com/spf13/cobra"

	"fluxmigrate/internal/storage"
)

func newStorageMoveConfig() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "move-config",
		Short: "Carry repositories and starters from Helm v2's home to Helm v3",
		Long: `Carry repositories and starters from Helm v2's home to Helm v3, and list its plugins.

It reads HELM_V2_HOME (default ~/.helm), and adds to HELM_V3_CONFIG and
HELM_V3_DATA (default Helm v3's own folders). Nothing is overwritten or deleted.`,
		Args: cobra.NoArgs,
	}
	s := addStorageFlags(cmd, "add to Helm v3's configuration", "")
	accept(cmd.Flags(), "skip-confirmation")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		result, err := storage.MoveConfig(storage.DefaultHomes(), s.write)
		return s.conclude(cmd.OutOrStdout(), result, err)
	}
	return cmd
}
