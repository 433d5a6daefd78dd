package charts

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	dockerconfig "github.com/docker/cli/cli/config"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"helm.sh/helm/v3/pkg/helmpath"

	"fluxmigrate/internal/access"
	"fluxmigrate/internal/manifest"
)

// credentials are the user's own. Those of the operator are never sent anywhere.
type credentials struct {
	repositories access.Repositories
	netrc        access.Netrc
}

func readCredentials() (c credentials, err error) {
	file := cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml"))
	c.repositories, err = readOwn(file, access.ParseRepositories)
	if err != nil {
		return c, fmt.Errorf("%s: %w; correct it until `helm repo list` reads it", file, err)
	}
	home, _ := os.UserHomeDir() // Without one there is no such file.
	file = cmp.Or(os.Getenv("NETRC"), filepath.Join(home, ".netrc"))
	c.netrc, err = readOwn(file, access.ParseNetrc)
	if err != nil {
		return c, fmt.Errorf("%s: %w; correct it, or set NETRC to another file", file, err)
	}
	return c, nil
}

// readOwn takes a file that does not exist for an empty one.
func readOwn[T any](file string, parse func(string) (T, error)) (parsed T, err error) {
	raw, err := os.ReadFile(file) //nolint:gosec // The user's environment names it.
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return parsed, err
	}
	return parse(manifest.Text(raw))
}

// tlsSettings returns nil for a repository that needs none.
func tlsSettings(entry access.Repository) (*tls.Config, error) {
	if !entry.HasTLS() {
		return nil, nil
	}
	settings := &tls.Config{InsecureSkipVerify: entry.SkipsVerification} //nolint:gosec // The user has told Helm so.
	if entry.CAFile != "" {
		authority, err := os.ReadFile(entry.CAFile)
		settings.RootCAs, _ = x509.SystemCertPool() // As in source-controller, the file adds to these.
		settings.RootCAs = cmp.Or(settings.RootCAs, x509.NewCertPool())
		if err != nil || !settings.RootCAs.AppendCertsFromPEM(authority) {
			return nil, fmt.Errorf("%s, the caFile in your repositories.yaml, holds no certificate", entry.CAFile)
		}
	}
	if entry.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(entry.CertFile, entry.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("the certFile and keyFile in your repositories.yaml cannot be used: %w", err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	return settings, nil
}

// Keychain has the user's logins for OCI registries: those of `helm registry login`, and then Docker's.
func Keychain() authn.Keychain { return authn.NewMultiKeychain(helmKeychain{}, authn.DefaultKeychain) }

type helmKeychain struct{}

// Resolve implements authn.Keychain.
func (helmKeychain) Resolve(target authn.Resource) (authn.Authenticator, error) {
	path := cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), helmpath.ConfigPath("registry", "config.json"))
	file, err := os.Open(path) //nolint:gosec // The user's environment names it.
	if errors.Is(err, fs.ErrNotExist) {
		return authn.Anonymous, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	logins, err := dockerconfig.LoadFromReader(file)
	if err != nil {
		return nil, fmt.Errorf("%s is no list of logins", path)
	}
	host := target.RegistryStr()
	if host == name.DefaultRegistry {
		host = authn.DefaultAuthKey
	}
	login, err := logins.GetAuthConfig(host)
	if err != nil || login.Password+login.IdentityToken == "" {
		return authn.Anonymous, err
	}
	return authn.FromConfig(authn.AuthConfig{Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken}), nil
}
