package releases

import (
	"testing"

	"fluxmigrate/internal/manifest"
)

func TestBehaviourSettings(t *testing.T) {
	for _, tc := range []struct {
		spec string
		// preserved is the field's value by default, and flux that with --defaults=flux. "" is unset.
		path, preserved, flux string
	}{
		{"", "maxHistory", "10", ""},
		{"maxHistory: -1", "maxHistory", "0", "0"},
		{"", "upgrade.disableWait", "true", ""},
		{"wait: false", "upgrade.disableWait", "true", "true"},
		{"wait: true", "upgrade.disableWaitForJobs", "true", ""},
		{"rollback: {enable: true}", "upgrade.disableWait", "", ""},
		{"", "upgrade.crds", "Skip", ""},
		{"skipCRDs: true", "upgrade.crds", "Skip", "Skip"},
		{"forceUpgrade: true", "upgrade.force", "true", "true"},
		{"forceUpgrade: true, helmVersion: v2", "upgrade.force", "", ""},
		{"rollback: {retry: true}", "upgrade.remediation.retries", "", ""},
		{"rollback: {enable: true, retry: true}", "upgrade.remediation.retries", "5", "5"},
		{"rollback: {enable: true, retry: true, maxRetries: 0}", "upgrade.remediation.retries", "-1", "-1"},
		{"timeout: 60, test: {enable: true}", "test.timeout", "5m", ""},
		{"timeout: 300, test: {enable: true}", "test.timeout", "", ""},
	} {
		opt, r := releaseWith(t, tc.spec)
		for preserve, want := range map[bool]string{true: tc.preserved, false: tc.flux} {
			s := settings{}
			opt.preserve = preserve
			behaviourSettings(opt, r, r.spec, s)
			if got := manifest.Str(s[tc.path]); got != want {
				t.Errorf("{%s}, preserve %t: %s is %q, want %q", tc.spec, preserve, tc.path, got, want)
			}
		}
	}
}
