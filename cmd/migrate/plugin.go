package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
)

// restoreNamespace gives back the -n that Helm takes off a plugin's command line. Without it, a command that was meant
// for one namespace would work on all.
func restoreNamespace(cmd *cobra.Command, args []string) error {
	flags, namespace := cmd.Flags(), os.Getenv("HELM_NAMESPACE")
	if os.Getenv("HELM_PLUGIN_NAME") == "" || namespace == "" || flags.Lookup("namespace") == nil || flags.Changed("namespace") {
		return nil
	}
	overrides := &clientcmd.ConfigOverrides{CurrentContext: os.Getenv("HELM_KUBECONTEXT")}
	kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), overrides)
	usual, _, err := kubeconfig.Namespace()
	if err != nil {
		usual = "default" // As Helm does.
	}
	if namespace != usual {
		return flags.Set("namespace", namespace)
	}
	// Helm sets the variable to the context's namespace whether or not -n named that.
	if len(args) > 0 {
		return nil
	}
	if write, _ := flags.GetBool("write"); write && cmd.Name() == "cleanup" {
		return fmt.Errorf("helm does not tell a plugin whether -n %s was given; write -n%[1]s with no space for that namespace, "+
			"name the releases, or run %s itself for every namespace", namespace, os.Args[0])
	}
	fmt.Fprintf(cmd.ErrOrStderr(),
		"migrate: this covers every namespace; through helm, write -n%s with no space for that one alone\n", namespace)
	return nil
}
