package access

import (
	"cmp"
	"errors"
	"net"
	"regexp"
	"strings"

	"github.com/kevinburke/ssh_config"
)

// SSHConfig holds configurations in the order in which ssh reads them. The first to set an option counts.
type SSHConfig []*ssh_config.Config

// The library would read an included file from this machine's disk, and it knows no Match.
var unsupportedDirective = regexp.MustCompile(`(?im)^\s*(include|match)\b`)

// The library would take the quotes around a host's pattern for a part of it.
var hostLine = regexp.MustCompile(`(?im)^[ \t]*host[ \t=].*`)

// ParseSSH reads one configuration.
func ParseSSH(text string) (SSHConfig, error) {
	if m := unsupportedDirective.FindStringSubmatch(text); m != nil {
		return nil, errors.New("it uses " + m[1])
	}
	text = hostLine.ReplaceAllStringFunc(text, func(line string) string { return strings.ReplaceAll(line, `"`, "") })
	parsed, err := ssh_config.Decode(strings.NewReader(text))
	if err != nil {
		return nil, errors.New("it is no SSH configuration")
	}
	return SSHConfig{parsed}, nil
}

func (c SSHConfig) option(host, name string) string {
	for _, file := range c {
		value, _ := file.Get(host, name) // It fails only on what ParseSSH refuses.
		if value != "" {
			return strings.Trim(strings.TrimSpace(value), `"`)
		}
	}
	return ""
}

// Values returns what any host has for an option.
func (c SSHConfig) Values(name string) (values []string) {
	for _, file := range c {
		for _, host := range file.Hosts {
			for _, node := range host.Nodes {
				if option, ok := node.(*ssh_config.KV); ok && strings.EqualFold(option.Key, name) {
					values = append(values, strings.Trim(strings.TrimSpace(option.Value), `"`))
				}
			}
		}
	}
	return values
}

var (
	// Both have the user, the host, the port and the path.
	sshURL = regexp.MustCompile(`^(?:git\+ssh|ssh\+git|ssh)://(?:([^@/]+)@)?([^@/:]+)(?::(\d+))?/(.*)$`)
	scpURL = regexp.MustCompile(`^(?:([^@/:]+)@)?([^@/:]+)():/?([^/].*)$`)
)

// Resolve returns a Git URL with the host, port and user that ssh connects to, and the file of the key that it offers
// first. The URL is as it was if the configuration changes none of those, and the file is "" if it names none.
func (c SSHConfig) Resolve(url string) (resolved, identityFile string) {
	pattern := scpURL
	if strings.Contains(url, "://") {
		pattern = sshURL
	}
	m := pattern.FindStringSubmatch(strings.TrimSpace(url))
	if m == nil {
		return url, ""
	}
	alias, identityFile := m[2], c.option(m[2], "IdentityFile")
	user, port := cmp.Or(m[1], c.option(alias, "User")), cmp.Or(m[3], c.option(alias, "Port"))
	host := strings.ReplaceAll(cmp.Or(c.option(alias, "HostName"), alias), "%h", alias)
	tokens := strings.NewReplacer("%%", "%", "%d", "~", "%h", host, "%n", alias, "%p", cmp.Or(port, "22"), "%r", user)
	identityFile = tokens.Replace(identityFile)
	if user == m[1] && host == alias && port == m[3] {
		return url, identityFile
	}
	host = strings.TrimSuffix(net.JoinHostPort(host, cmp.Or(port, "22")), ":22")
	if user != "" {
		host = user + "@" + host
	}
	return "ssh://" + host + "/" + m[4], identityFile
}
