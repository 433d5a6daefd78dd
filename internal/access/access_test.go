package access

import (
	"strings"
	"testing"
)

func TestResolve(t *testing.T) {
	const text = `# One key for each repository.
Host mill
  HostName forge.example.org
  Port=2200
  IdentityFile "/keys/mill"
Host *.lan !old.lan
  hostname %h.example.org
  User builder
Host plain
  HostName forge.example.org
  Port 22
Host *
  IdentityFile /keys/any
`
	for _, ending := range []string{"\n", "\r\n"} {
		config, err := ParseSSH(strings.ReplaceAll(text, "\n", ending))
		if err != nil {
			t.Fatal(err)
		}
		for url, want := range map[string]string{
			"git@mill:team/a.git":        "ssh://git@forge.example.org:2200/team/a.git /keys/mill",
			"ssh://git@mill:23/team/a":   "ssh://git@forge.example.org:23/team/a /keys/mill",
			"vault.lan:/srv/a":           "ssh://builder@vault.lan.example.org/srv/a /keys/any",
			"me@vault.lan:a":             "ssh://me@vault.lan.example.org/a /keys/any",
			"git@old.lan:a":              "git@old.lan:a /keys/any",
			"git+ssh://git@plain/team/a": "ssh://git@forge.example.org/team/a /keys/any",
			"https://mill/team/a":        "https://mill/team/a ",
		} {
			if resolved, key := config.Resolve(url); resolved+" "+key != want {
				t.Errorf("%s is %s %s, want %s", url, resolved, key, want)
			}
		}
	}
}

func TestRepositories(t *testing.T) {
	all, err := ParseRepositories(`
repositories:
- {name: open, url: "https://a.example.org", username: "", caFile: ""}
- {name: closed, url: "https://A.example.org/", username: me, password: 1234}
- {name: signed, url: "https://b.example.org/charts", caFile: /ca.crt}
`)
	if err != nil {
		t.Fatal(err)
	}
	if got := all.At("https://a.example.org"); got.Password != "1234" || got.HasTLS() {
		t.Errorf("the login is %+v", got)
	}
	if !all.At("https://b.example.org/charts/").HasTLS() || all.At("https://b.example.org").IsPrivate() {
		t.Error("the certificate is not for its URL alone")
	}
	if all.Named("open").URL != "https://a.example.org" || all.Named("other").URL != "" {
		t.Error("an entry is not found by its name")
	}
}

func TestNetrc(t *testing.T) {
	file, err := ParseNetrc("# Git\r\nmachine forge.example.org\r\n  login me\r\n  password hunter2\r\n")
	if err != nil {
		t.Fatal(err)
	}
	if login, _ := file.Login("https://forge.example.org:8443/a"); login != (Login{Username: "me", Password: "hunter2"}) {
		t.Errorf("the login is %+v", login)
	}
	for _, url := range []string{"https://other.example.org/a", "ssh://git@forge.example.org/a"} {
		if _, found := file.Login(url); found {
			t.Errorf("%s has a login", url)
		}
	}
}

func TestErrorsQuoteNothing(t *testing.T) {
	_, repositories := ParseRepositories("repositories: hunter2")
	_, netrc := ParseNetrc("machine a login b hunter2")
	_, include := ParseSSH("Include /hunter2")
	_, match := ParseSSH("Match exec hunter2")
	for _, err := range []error{repositories, netrc, include, match} {
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error is %v", err)
		}
	}
}

func TestQuotesTokensAndAddressesInAnSSHConfiguration(t *testing.T) {
	config, err := ParseSSH("Host \"charts\" other\n  HostName fd00::22\n  IdentityFile %d/keys/%r-%n\n")
	url, key := config.Resolve("git@charts:shop/a.git")
	if err != nil || url != "ssh://git@[fd00::22]/shop/a.git" || key != "~/keys/git-charts" {
		t.Errorf("got %s with %s, and %v", url, key, err)
	}
}
