package revision

import "testing"

func TestARemotesNameHoldsNoCredentialsAndNoLocalPath(t *testing.T) {
	for remote, want := range map[string]string{
		"": "",
		"https://git.example.com/shop/config.git":                 "git.example.com/shop/config",
		"https://bot:hunter2@git.example.com:8443/shop/config/":   "git.example.com/shop/config",
		"https://hunter2@git.example.com/shop/config?key=hunter2": "git.example.com/shop/config",
		"https://bot:12/hunter2@git.example.com/shop/config":      "",
		"https://bot:hunter/2@git.example.com/shop/config":        "",
		"ssh://git@git.example.com:22/shop/config.git":            "git.example.com/shop/config",
		"git@git.example.com:shop/config.git":                     "git.example.com/shop/config",
		"bot:hunter2@git.example.com:shop/config.git":             "",
		"ext::fetch --key hunter2":                                "",
		"/home/someone/config/.git":                               "config",
		"file:///home/someone/config.git":                         "config",
		`C:\Users\someone\config`:                                 "config",
		"../config":                                               "config",
	} {
		if got := remoteName(remote); got != want {
			t.Errorf("%q gives %q, want %q", remote, got, want)
		}
	}
}
