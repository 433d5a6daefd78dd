package repourl

import "testing"

func TestSpellings(t *testing.T) {
	for _, c := range []struct {
		address func(string) string
		a, b    string
		same    bool
	}{
		{Git, "git@Git.example:team/config.git", "ssh://git@git.example:22/team/config", true},
		{Git, "https://me:token@git.example/team/config/", "https://git.example:443/team/config.git", true},
		{Git, "ssh://git@git.example/config", "ssh://git@git.example:2222/config", false},
		{Git, "ssh://git@git.example/config", "ssh://me@git.example/config", false},
		{Git, "ssh://git@git.example/config", "https://git.example/config", false},
		{Helm, "https://kubernetes-charts.storage.googleapis.com/", "https://charts.helm.sh/stable", true},
		{Helm, "http://storage.googleapis.com/kubernetes-charts-incubator", "https://charts.helm.sh/incubator/", true},
		{Helm, "https://charts.example?sig=a", "https://charts.example?sig=b", false},
	} {
		if a, b := c.address(c.a), c.address(c.b); (a == b) != c.same {
			t.Errorf("%s is %s, and %s is %s", c.a, a, c.b, b)
		}
	}
}

func TestCurrent(t *testing.T) {
	for url, want := range map[string]string{
		"https://kubernetes-charts.storage.googleapis.com": "https://charts.helm.sh/stable",
		"https://me:token@Charts.example/":                 "https://me:token@Charts.example/",
	} {
		if got := Current(url); got != want {
			t.Errorf("%s is served at %s, want %s", url, got, want)
		}
	}
}

func TestUserInfo(t *testing.T) {
	for url, want := range map[string]string{"https://me:token@git.example/a": "me:token", "ssh://git@git.example/a": "", "git@host:a": ""} {
		if got := UserInfo(url); got != want {
			t.Errorf("%s holds %q, want %q", url, got, want)
		}
	}
}

func TestRetired(t *testing.T) {
	for url, want := range map[string]bool{
		"https://me:token@Shop.azurecr.io/helm/v1/repo/": true, "oci://shop.azurecr.io/helm/v1/repo": false,
		"https://shop.azurecr.io/helm": false, "http://charts.bitnami.com:80/bitnami?a=b": true,
		"https://charts.bitnami.com.example.org/bitnami": false, "https://example.org/helm.min.io": false,
	} {
		if got := Retired(url) != nil; got != want {
			t.Errorf("%s is retired: %t", url, got)
		}
	}
	for _, row := range Retirements {
		if row.Source == "" || row.What == "" || (row.Successor == "") != (row.Fate == Closed) || Retired(row.Successor) != nil {
			t.Errorf("the row for %s is not whole", row.Address)
		}
	}
}
