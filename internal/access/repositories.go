// Package access reads the files that tell Helm, Git and SSH how to reach a server: repositories.yaml, an SSH
// configuration and .netrc. They may be the user's own, or mounted into fluxd or the Helm Operator.
//
// It is given their text, and opens no file. No error quotes that text, which holds passwords.
package access

import (
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"

	"fluxmigrate/internal/charts/repourl"
)

// Repository is an entry of repositories.yaml, which has the same fields in every Helm.
type Repository struct {
	Name     string `yaml:"name"`
	URL      string `yaml:"url"`
	Username string `yaml:"username"`
	Password string `yaml:"password"`
	CAFile   string `yaml:"caFile"`
	CertFile string `yaml:"certFile"`
	KeyFile  string `yaml:"keyFile"`
	// SkipsVerification is true if Helm takes any certificate of the server.
	SkipsVerification bool `yaml:"insecure_skip_tls_verify"`
	// PassesCredentials is true if Helm sends the login to every host that the index names.
	PassesCredentials bool `yaml:"pass_credentials_all"`
}

// HasLogin reports whether the entry has a username or a password.
func (r Repository) HasLogin() bool { return r.Username+r.Password != "" }

// HasTLS reports whether the system's certificates are not enough for the server.
func (r Repository) HasTLS() bool { return r.CAFile+r.CertFile+r.KeyFile != "" || r.SkipsVerification }

// IsPrivate reports whether a client needs anything but the URL.
func (r Repository) IsPrivate() bool { return r.HasLogin() || r.HasTLS() }

// Repositories are the entries of one or more such files.
type Repositories []Repository

// ParseRepositories reads a repositories.yaml.
func ParseRepositories(text string) (Repositories, error) {
	var file struct{ Repositories Repositories }
	if yaml.Unmarshal([]byte(text), &file) != nil {
		return nil, errors.New("it is no list of Helm repositories")
	}
	return file.Repositories, nil
}

// At returns the private entry for a URL, or a zero one.
func (all Repositories) At(url string) Repository {
	i := slices.IndexFunc(all, func(r Repository) bool { return r.IsPrivate() && repourl.Helm(r.URL) == repourl.Helm(url) })
	if i < 0 {
		return Repository{}
	}
	return all[i]
}

// Named returns the entry that a chart's dependency calls @name, or a zero one.
func (all Repositories) Named(name string) Repository {
	i := slices.IndexFunc(all, func(r Repository) bool { return r.Name == name })
	if i < 0 {
		return Repository{}
	}
	return all[i]
}
