// Package mask hides what looks like a secret. It goes by names and shapes, and would rather hide too much.
//
// [Text] is for a message, and [YAML] and [Diff] for files. Their results are for people to read, never to be applied.
package mask

import (
	"regexp"
	"strings"
)

// stars stands in for a value.
const stars = "***"

var (
	secretName = regexp.MustCompile(`passw|passphrase|pass$|pwd|secret|token|credential|creds|key$|keys$|keybase|keydata|keyid|keyjson|` +
		`private|auth$|authorization|bearer|salt$|dsn$|connectionstring|webhook|cookie$|dockerconfig|licen[cs]e$|htpasswd|pw$|psk$`)
	// These name or locate a secret, and the reader of a diff needs them.
	referenceName = regexp.MustCompile(`(name|names|namespace|ref|refs|path|file|enabled|pullsecrets?|filesecrets)$|^existing|` +
		`^(key|valueskey|topologykey)$`)

	userInfo = regexp.MustCompile(`(?i)\b(ssh://[^/\s:@]*:|[a-z][a-z0-9+.-]*://)([^\s/]*:\S*|[^\s/]*)@`)
	query    = regexp.MustCompile(`(://[^\s?]*\?)[^\s"'` + "`" + `]+`)
	hookPath = regexp.MustCompile(`(?i)(://(?:hooks\.[^/\s]+|[^\s]*/(?:incoming)?webhooks?\w*)/)[^\s"'` + "`" + `]+`)
	token    = regexp.MustCompile(`\b(gh[pousr]_\w{16,}|github_pat_\w{16,}|glpat-[\w-]{16,}|xox[a-z]-[\w-]{10,}|(AKIA|ASIA)[A-Z0-9]{16}|` +
		`AIza[\w-]{30,}|[sr]k_(live|test)_\w{10,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)|\$(2[aby]|apr1|[156])\$[^\s"']+`)
	scheme = regexp.MustCompile(`\b(Bearer|Basic) [\w.+/=-]{8,}`)
	random = regexp.MustCompile(`[A-Za-z0-9+/]{32,}={0,2}`)
)

// secret reports whether a key's name promises a secret.
func secret(name string) bool {
	name = fold(name)
	return secretName.MatchString(name) && !referenceName.MatchString(name)
}

func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r < 'a' || r > 'z' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// Text hides the credentials of URLs, and tokens of well-known shapes, in a message.
func Text(text string) string {
	if strings.Contains(text, "://") {
		text = userInfo.ReplaceAllStringFunc(text, func(found string) string {
			m := userInfo.FindStringSubmatch(found)
			if strings.EqualFold(m[1], "ssh://") || (strings.Contains(m[2], "/") && port.MatchString(m[2])) {
				return found // A user of SSH, or an @ in the path.
			}
			return m[1] + stars + "@"
		})
		text = hookPath.ReplaceAllString(query.ReplaceAllString(text, "${1}"+stars), "${1}"+stars)
	}
	return token.ReplaceAllString(text, stars)
}

var port = regexp.MustCompile(`^[^:/]*(:\d+)?/`)

// hideRandom hides long runs of letters and digits that read like no words. A digest has one case, and stays.
func hideRandom(text string) string {
	if len(text) < 32 {
		return text
	}
	return random.ReplaceAllStringFunc(text, func(run string) string {
		var upper, lower, digits int
		for _, c := range run {
			switch {
			case c >= 'a':
				lower++
			case c >= 'A':
				upper++
			case c >= '0':
				digits++
			}
		}
		if digits > 0 && lower > 0 && upper*5 > len(run) {
			return stars
		}
		return run
	})
}
