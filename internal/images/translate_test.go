package images

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestTranslate(t *testing.T) {
	for _, c := range []struct {
		pattern, tag string
		strict       bool
		verdict      Verdict
		// others are tags in the registry, of which the policy must pick the first.
		others string
	}{
		{"semver:~1.2", "1.2.0", false, Same, "1.2.10 1.2.9 1.3.0 1.2.11-rc.1 latest"},
		{"semver:~v1", "v1.0.0", false, Same, "v1.4.0 v2.0.0"},
		{"semver:>=1.0<2", "1.0.0", false, Same, "1.9.0 2.0.0"},
		{"semver:~1.", "1.2.0", false, Adjusted, "1.9.0 2.0.0"},
		{"semver:~1.", "2.0.0", false, Mismatch, ""},
		{"semver:~11", "11", false, Adjusted, "11 12"},
		{"semver:^1", "1.2", false, Adjusted, "1.10 1.9 2.0"},
		{"semver:^1.0-0", "1.2-alpine", false, Adjusted, "1.3-alpine 1.2"},
		{"semver:>=1.0.0-0 <2.0.0", "1.0.0", false, Adjusted, "1.1.0"},
		{"semver:*", "2020.01.05", false, Same, "2020.02.01"},
		{"semver:*", "2020.01.05", true, Adjusted, "2020.10.01 2020.09.30"},
		{"semver:~0.2", "v0.8.0", false, Mismatch, ""},
		{"semver:soon", "1.0.0", false, Mismatch, ""},
		{"semver:*", "", false, Mismatch, ""},
		{"regexp:^build-[0-9]+$", "build-9", false, Reordered, "build-10 build-x"},
		{`regex:^main-[0-9a-f]+-\d{10}$`, "main-1a2b3c4-1611906956", false, Reordered, "main-0000000-1711906956 main-fffffff-1511906956"},
		{"regex:^(dev|qa)-[0-9a-f]{7}-[0-9]+$", "qa-1a2b3c4-17", false, Reordered, "qa-0000000-100 qa-fffffff-99"},
		{"main-*", "main-1234567-1611906956", false, Reordered, "main-abcdef0-1611906957 main-9999999999"},
		{"glob:main-*", "main-abcdefa-20210129120000", false, Reordered, "main-1234567-20210129120001"},
		{"glob:RELEASE.*", "RELEASE.2019-08-07T01-59-21Z", false, Reordered, "RELEASE.2020-01-01T00-00-00Z RELEASE.hotfix"},
		{"glob:0.9.*", "0.9.2", false, Reordered, "0.9.10 0.9.9 0.10.0 0.9.11-rc1"},
		{"regexp:^v1.*", "v1.0.0", false, Reordered, "v1.10.0 v10.0.0"},
		{`regexp:^(3\.[0-9]+\.[0-9]+-alpine)$`, "3.1.0-alpine", false, Reordered, "3.10.0-alpine 3.11.0"},
		{`regexp:^v([0-9]+\.[0-9]+)$`, "v1.9", false, Reordered, "v1.10"},
		{"glob:latest", "latest", false, Fixed, ""},
		{"regexp:^stable$", "stable", false, Fixed, ""},
		{"glob:prod-*", "prod-1b43bda3", false, Unsortable, ""},
		{"glob:prod-*", "prod-1234567", false, Unsortable, ""},
		{"regexp:^prod-[0-9a-f]+$", "prod-1234567", false, Unsortable, ""},
		{"glob:1.*", "1.2.3.4", false, Unsortable, ""},
		{"glob:1.*", "1.2.3-abcdefa", false, Unsortable, ""},
		{`regexp:^v[0-9]+\.[0-9]+-ls[0-9]+$`, "v1.2-ls34", false, Unsortable, ""},
		{"glob:nightly-*", "nightly-2021-01-29", false, Unsortable, ""},
		{"regexp:^b[0-9]+$", "b1234567890123456", false, Unsortable, ""},
		{"", "1.0.0", false, Unsortable, ""},
		{"*", "main-1611906956", false, Unsortable, ""},
		{"regexp:(", "1.0.0", false, Unsortable, ""},
		{"glob:dev-*", "main-1611906956", false, Mismatch, ""},
	} {
		got := Translate(c.pattern, c.tag, c.strict)
		if got.Verdict != c.verdict {
			t.Errorf("%s with %s: got %+v, want verdict %d", c.pattern, c.tag, got, c.verdict)
			continue
		}
		if others := strings.Fields(c.others); got.Converts() {
			if picked := got.Policy.Pick(append([]string{c.tag}, others...)...); picked != others[0] {
				t.Errorf("%s with %s: %s picks %s, want %s", c.pattern, c.tag, got.Policy, picked, others[0])
			}
		}
	}
}

// TestNarrowing checks that a filter admits the deployed tag, and none that its pattern did not.
func TestNarrowing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := [][2]string{
		{"v", "v"}, {"-", "-"}, {`\.`, "."}, {".", "."}, {"[0-9]+", "12"}, {`\d`, "7"}, {".*", "1.2.3"}, {".*", "1611906956"}, {"[1-8]+", "18"},
		{"[0-9a-f]{7}", "1a2b3c4"}, {"(a|bc)", "bc"}, {"[a-c0-3]+", "abc123a"}, {"x?", ""}, {".+", "main"}, {"1", "1"},
	}
	converted := 0
	for range 3000 {
		var expression, tag string
		for range 1 + random.IntN(5) {
			part := parts[random.IntN(len(parts))]
			expression, tag = expression+part[0], tag+part[1]
		}
		expression = []string{"^", ""}[random.IntN(2)] + expression + []string{"$", ""}[random.IntN(2)]
		got := Translate("regexp:"+expression, tag, false)
		if !got.Converts() {
			continue
		}
		converted++
		original, filter := regexp.MustCompile(expression), regexp.MustCompile(got.Policy.Pattern)
		if !filter.MatchString(tag) {
			t.Fatalf("%s became %s, which leaves out %s", expression, filter, tag)
		}
		for range 50 {
			at := random.IntN(len(tag))
			other := tag[:at] + string("0159afz.-"[random.IntN(9)]) + tag[at+random.IntN(2):]
			if filter.MatchString(other) && !original.MatchString(other) {
				t.Fatalf("%s became %s, which also admits %s", expression, filter, other)
			}
		}
	}
	if converted < 100 {
		t.Errorf("only %d patterns were converted", converted)
	}
}
