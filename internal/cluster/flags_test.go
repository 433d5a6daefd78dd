package cluster_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"fluxmigrate/internal/cluster"
)

func TestFlagsOutrankHelmsVariables(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "config")
	equal(t, nil, os.WriteFile(kubeconfig, []byte(`
current-context: a
contexts: [{name: a, context: {cluster: a}}, {name: b, context: {cluster: b}}]
clusters: [{name: a, cluster: {server: "https://a.invalid"}}, {name: b, cluster: {server: "https://b.invalid"}}]
`), 0o600))
	t.Setenv("KUBECONFIG", kubeconfig)
	t.Setenv("HELM_KUBECONTEXT", "b")
	for args, want := range map[string]string{"--qps=5": "b", "--context=a": "a", "--kube-context=a": "a", "--kube-cluster=a": "a"} {
		set := pflag.NewFlagSet("", pflag.ContinueOnError)
		set.Bool("cluster", false, "")
		flags := cluster.AddFlags(set)
		equal(t, nil, set.Parse(strings.Fields(args)))
		config, err := flags.Config()
		equal(t, nil, err)
		equal(t, "https://"+want+".invalid", config.Host)
		equal(t, args == "--qps=5", config.RateLimiter != nil)
	}
}

// logIn uses a kubeconfig with one user, for a server that notes who has called.
func logIn(t *testing.T, user string, args ...string) (authorization string, err error) {
	t.Helper()
	calls := make(chan string, 100)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls <- r.Header.Get("Authorization")
		fmt.Fprint(w, `{"kind": "SecretList", "apiVersion": "v1"}`)
	}))
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "config")
	equal(t, nil, os.WriteFile(kubeconfig, fmt.Appendf(nil, `
current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {server: %q, insecure-skip-tls-verify: true}}]
users: [{name: a, user: %s}]
`, server.URL, strings.ReplaceAll(user, "SERVER", server.URL)), 0o600))
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags := cluster.AddFlags(set)
	equal(t, nil, set.Parse(append(args, "--kubeconfig", kubeconfig)))
	live, err := flags.Connect(t.Context())
	if err != nil {
		return "", err
	}
	_, _ = live.Record(t.Context(), cluster.Store{Namespace: "a", Driver: cluster.Secrets}, "a") // Only the request matters.
	close(calls)
	return <-calls, nil
}

func TestAnOIDCUserSendsItsToken(t *testing.T) {
	token := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp": 99999999999}`)) + ".c2ln"
	got, err := logIn(t, `{auth-provider: {name: oidc, config: {idp-issuer-url: "SERVER", client-id: a, id-token: `+token+`}}}`)
	equal(t, nil, err)
	equal(t, "Bearer "+token, got)
}

func TestRemovedWaysToLogInSayWhatToChange(t *testing.T) {
	for user, want := range map[string]string{
		`{exec: {apiVersion: client.authentication.k8s.io/v1alpha1, command: aws}}`: "exec.apiVersion to client.authentication.k8s.io/v1beta1",
		`{auth-provider: {name: gcp}}`:                                              "gke-gcloud-auth-plugin",
		`{auth-provider: {name: azure}}`:                                            "kubelogin",
	} {
		if _, err := logIn(t, user); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want a word of %s", user, err, want)
		}
	}
}

func TestAConnectionStringIsNeverRepeated(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	file := func(text string) string {
		name := filepath.Join(t.TempDir(), "sql")
		equal(t, nil, os.WriteFile(name, []byte(strings.ReplaceAll(text, "SERVER", server.Listener.Addr().String())), 0o600))
		return name
	}
	for argument, want := range map[string]string{
		file("postgres://tiller:hunter2@[::1/helm"):                           "is not valid",
		file("postgres://tiller:hunter2%@SERVER/helm"):                        "percent-encoded",
		file("postgres://SERVER/helm?sslmode=verify-ca&sslrootcert=/hunter2"): "names a file that cannot be read here",
		"postgres://tiller:hunter2@localhost/helm":                            "must name a file",
	} {
		_, err := logIn(t, "{token: a}", "--tiller-sql-file", argument)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("err = %v, want %q and no password", err, want)
		}
	}
}

func TestNoKubeconfigIsAnError(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	if _, err := cluster.AddFlags(pflag.NewFlagSet("", pflag.ContinueOnError)).Config(); err == nil || !strings.Contains(err.Error(), "no cluster is configured") {
		t.Errorf("err = %v", err)
	}
}

// client-go asks an exec plugin for a new token after a 401, and leaves it to the caller to repeat the request.
func TestAnExpiredTokenIsRenewed(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer new" {
			http.Error(w, "expired", http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, "{}")
	}))
	defer server.Close()
	const api = "client.authentication.k8s.io/v1beta1"
	script := `token=old; [ -e "$0" ] && token=new; : >"$0"
		echo '{"apiVersion": "` + api + `", "kind": "ExecCredential", "status": {"token": "'$token'"}}'`
	live, err := cluster.NewLive(&rest.Config{
		Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true},
		ExecProvider: &clientcmdapi.ExecConfig{
			APIVersion: api, Command: "sh", Args: []string{"-c", script, filepath.Join(t.TempDir(), "asked")},
			InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		},
	})
	equal(t, nil, err)
	_, err = live.Server(t.Context())
	equal(t, "<nil>", fmt.Sprint(err))

	live, err = cluster.NewLive(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}, BearerToken: "old"})
	equal(t, nil, err)
	_, err = live.Server(t.Context())
	equal(t, true, strings.Contains(fmt.Sprint(err), "log in again"))
}
