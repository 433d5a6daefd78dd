package revision

import (
	"net/url"
	"path"
	"strings"

	"fluxmigrate/internal/tree"
)

// Identify returns the name of the repository around a folder, and the commit that is checked out. Each is empty if it is
// not known. The name comes from the remote "origin", and holds neither credentials nor a place on this machine.
func Identify(dir string) (name, commit string) {
	r := &Repository{top: tree.FindUp(dir, ".git")}
	if r.top == "" {
		return "", ""
	}
	remote, _ := r.git("config", "--get", "remote.origin.url") // A report is complete without either.
	commit, _ = r.Commit("HEAD")
	return remoteName(remote), commit
}

// remoteName is the host and path of a remote. Of a remote that is a folder, it is that folder's own name.
func remoteName(remote string) string {
	remote = strings.ReplaceAll(remote, `\`, "/")
	host, rest, hasColon := strings.Cut(remote, ":")
	switch {
	case strings.Contains(remote, "://"):
		u, err := url.Parse(remote)
		if err != nil || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") { // A password may have ended the host early.
			return ""
		}
		host, rest = u.Hostname(), u.Path
	case !hasColon || len(host) == 1 || strings.Contains(host, "/"): // One letter is a drive of Windows.
		host, rest = "", remote
	case strings.HasPrefix(rest, ":") || strings.Contains(rest, "@"): // A helper's command line, or a password.
		return ""
	default:
		host = host[strings.LastIndex(host, "@")+1:]
	}
	rest = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(rest, "/"), ".git"), "/")
	if host == "" {
		return strings.Trim(path.Base(rest), "./")
	}
	return path.Join(host, rest)
}
