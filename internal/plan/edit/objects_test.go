package edit

import (
	"testing"
	"time"

	"fluxmigrate/internal/manifest"
)

func TestSpelling(t *testing.T) {
	for _, tc := range []struct{ got, want string }{
		{Duration(3 * time.Minute), "3m"},
		{Duration(time.Hour), "1h"},
		{Duration(90 * time.Second), "1m30s"},
		{Duration(10 * time.Second), "10s"},
		{Seconds(time.Hour), "3600s"},
		{Seconds(0), ""},
		{Name(Words("_My.Chart/v2"), MaxName), "my-chart-v2"},
		{Name(Words("my chart"), 3), "my"},
		{ShellQuote("ssh://git@host/a.git"), "ssh://git@host/a.git"},
		{ShellQuote("it's $HOME"), `'it'\''s $HOME'`},
		{ShellQuote(""), "''"},
	} {
		if tc.got != tc.want {
			t.Errorf("got %q, want %q", tc.got, tc.want)
		}
	}
}

func TestIgnoreMode(t *testing.T) {
	for annotations, want := range map[string]string{
		`{fluxcd.io/ignore: "true"}`:                                     Ignored,
		`{fluxcd.io/ignore: true}`:                                       Ignored,
		`{flux.weave.works/ignore: sync_only}`:                           SyncOnly,
		`{fluxcd.io/ignore: "false"}`:                                    "",
		`{fluxcd.io/ignore: "yes"}`:                                      "",
		`{fluxcd.io/ignore: sync_only, flux.weave.works/ignore: "true"}`: SyncOnly,
	} {
		if got := IgnoreMode(manifest.Parse("", []byte(annotations)).Docs[0]); got != want {
			t.Errorf("%s: got %q, want %q", annotations, got, want)
		}
	}
}
