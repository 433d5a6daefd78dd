package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // A kubeconfig's auth-provider, as in kubectl.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/flowcontrol"
)

// Flags are kubectl's connection flags, --qps and --tiller-sql-file.
type Flags struct {
	kubectl  *genericclioptions.ConfigFlags
	set      *pflag.FlagSet
	qps      float32
	sqlFiles []string
}

// AddFlags adds the connection flags to a command. kubectl's --cluster is --kube-cluster here, --server has no
// shorthand, and --namespace is left to the command, which alone knows what it would select.
func AddFlags(to *pflag.FlagSet) *Flags {
	f := &Flags{kubectl: genericclioptions.NewConfigFlags(false), set: pflag.NewFlagSet("connection", pflag.ContinueOnError)}
	f.kubectl.Namespace, f.kubectl.CacheDir = nil, nil
	theirs := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	f.kubectl.AddFlags(theirs)
	theirs.VisitAll(func(flag *pflag.Flag) {
		flag.Shorthand = ""
		switch flag.Name {
		case "cluster":
			flag.Name = "kube-cluster"
		case "request-timeout":
			flag.Usage = "how long to wait for one request, such as 30s; 0 means a minute"
		}
		f.set.AddFlag(flag)
	})
	f.set.Float32Var(&f.qps, "qps", 0, "most requests per second to the API server; 0 is no limit")
	f.set.StringArrayVar(&f.sqlFiles, "tiller-sql-file", nil,
		"`[NAMESPACE=]FILE` with the connection string of a Tiller's PostgreSQL; may be repeated (default $"+sqlVariable+")")
	f.set.StringVar(f.kubectl.Context, "kube-context", "", "the same as --context")
	f.set.Lookup("kube-context").Hidden = true
	to.AddFlagSet(f.set)
	return f
}

// Has reports whether a flag is one of the connection flags.
func (f *Flags) Has(name string) bool { return f.set.Lookup(name) != nil }

var helmVariables = map[string]string{
	"HELM_KUBECONTEXT": "context", "HELM_KUBEAPISERVER": "server", "HELM_KUBETOKEN": "token",
	"HELM_KUBECAFILE": "certificate-authority", "HELM_KUBEASUSER": "as", "HELM_KUBEASGROUPS": "as-group",
	"HELM_KUBETLS_SERVER_NAME": "tls-server-name", "HELM_KUBEINSECURE_SKIP_TLS_VERIFY": "insecure-skip-tls-verify",
	"HELM_QPS": "qps",
}

// Config returns the connection that the flags, Helm's variables and the kubeconfig describe, in that order of rank.
func (f *Flags) Config() (*rest.Config, error) {
	if err := f.readVariables(); err != nil {
		return nil, err
	}
	if f.qps < 0 {
		return nil, errors.New("--qps cannot be negative; 0 is no limit")
	}
	loader := f.kubectl.ToRawKubeConfigLoader()
	config, err := loader.ClientConfig()
	// With no kubeconfig at all, kubectl falls back to a port on this machine, which is nobody's cluster any more.
	fellBack := err == nil && *f.kubectl.APIServer == "" && config.Host == clientcmd.ClusterDefaults.Server
	if clientcmd.IsEmptyConfig(err) || (fellBack && !hasContext(loader, *f.kubectl.Context)) {
		return nil, errors.New("no cluster is configured; set KUBECONFIG, or pass --kubeconfig or --context")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot load the kubeconfig: %w", err)
	}
	if exec := config.ExecProvider; exec != nil && exec.APIVersion == "client.authentication.k8s.io/v1alpha1" {
		return nil, fmt.Errorf("the kubeconfig runs %s with the apiVersion %s, which Kubernetes clients dropped in 1.24. "+
			"Change the user's exec.apiVersion to client.authentication.k8s.io/v1beta1, and update that program if it is from before 2022; "+
			"for EKS, `aws eks update-kubeconfig` of a current AWS CLI writes the entry anew", exec.Command, exec.APIVersion)
	}
	config.UserAgent = "migrate"
	config.WarningHandler = rest.NoWarnings{}
	if config.Timeout == 0 {
		config.Timeout = time.Minute
	}
	config.QPS = -1
	if f.qps > 0 {
		// One limiter for every client that is made from this configuration.
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(f.qps, 1)
	}
	return config, nil
}

func hasContext(loader clientcmd.ClientConfig, chosen string) bool {
	raw, err := loader.RawConfig()
	return err == nil && (chosen != "" || raw.CurrentContext != "")
}

func (f *Flags) readVariables() error {
	for variable, name := range helmVariables {
		value := os.Getenv(variable)
		if value == "" || f.set.Changed(name) || (name == "context" && f.set.Changed("kube-context")) {
			continue
		}
		if name == "as-group" {
			*f.kubectl.ImpersonateGroup = strings.Fields(strings.ReplaceAll(value, ",", " "))
		} else if err := f.set.Lookup(name).Value.Set(value); err != nil {
			return fmt.Errorf("%s is not a valid value for --%s", variable, name)
		}
	}
	return nil
}

// Connect returns the cluster that the flags describe. It makes no request, unless a Tiller's database is given.
func (f *Flags) Connect(ctx context.Context) (*Live, error) {
	config, err := f.Config()
	if err != nil {
		return nil, err
	}
	connections, err := f.sqlConnections()
	if err != nil {
		return nil, err
	}
	live, err := NewLive(config)
	if err != nil {
		return nil, err
	}
	for _, c := range connections {
		if err := live.ConnectSQL(ctx, c); err != nil {
			return nil, err
		}
	}
	return live, nil
}
