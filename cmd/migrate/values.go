package main

import (
	"errors"

	"github.com/spf13/cobra"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/urlvalues"
)

// valuesFlags say where the content of a URL in valuesFrom comes from. No repository can set them.
type valuesFlags struct {
	cmd   *cobra.Command
	files []string
	fetch bool
}

func addValuesFlags(cmd *cobra.Command, c *config.Config) *valuesFlags {
	v, flags := &valuesFlags{cmd: cmd}, cmd.Flags()
	flags.BoolVar(&c.LocalizeValues, "localize-values", false,
		"copy values from URLs and from other namespaces' ConfigMaps into ConfigMaps beside the releases")
	flags.BoolVar(&c.DropValuesNamespace, "drop-values-namespace", false,
		"read values from other namespaces in the release's own, and list the copies to make there")
	flags.StringArrayVar(&v.files, "values-file", nil, "what a URL of values serves, as `URL=FILE`; repeat for more")
	flags.BoolVar(&v.fetch, "fetch-values", false, "download what the URLs of values serve")
	return v
}

// forPlan is load for a repository that is to be converted.
func (v *valuesFlags) forPlan(repo *inventory.Repository) error {
	if (v.fetch || len(v.files) > 0) && !repo.Config.LocalizeValues {
		return errors.New("--values-file and --fetch-values need --localize-values")
	}
	return v.load(repo)
}

func (v *valuesFlags) load(repo *inventory.Repository) (err error) {
	repo.Config.Values, err = urlvalues.Load(v.cmd.Context(), repo, v.files, v.fetch)
	return err
}
