package access

import (
	"errors"
	"net/url"
	"strings"

	"github.com/bgentry/go-netrc/netrc"
)

// Netrc holds the logins that Git sends over HTTP. The zero value has none.
type Netrc struct{ file *netrc.Netrc }

// ParseNetrc reads a .netrc.
func ParseNetrc(text string) (Netrc, error) {
	file, err := netrc.Parse(strings.NewReader(text))
	if err != nil {
		return Netrc{}, errors.New("it is no .netrc")
	}
	return Netrc{file}, nil
}

// Login is a username with its password.
type Login struct {
	Username, Password string
	// IsDefault is true if the file has it for every host that it does not name.
	IsDefault bool
}

// Login returns the login for the host of an HTTP or HTTPS URL, and whether there is one.
func (n Netrc) Login(address string) (Login, bool) {
	u, err := url.Parse(address)
	if n.file == nil || err != nil || !strings.HasPrefix(u.Scheme, "http") {
		return Login{}, false
	}
	machine := n.file.FindMachine(u.Hostname())
	if machine == nil {
		return Login{}, false
	}
	return Login{machine.Login, machine.Password, machine.IsDefault()}, true
}
