package rules

import (
	"regexp"
	"strings"
)

var (
	// The user of an SSH URL is no secret. That of another often is a token. A password may hold a slash.
	urlCredentials = regexp.MustCompile(`(?i)\b(ssh://[^/\s:@]*:|[a-z][a-z0-9+.-]*://)([^\s/]*:\S*|[^\s/]*)@`)
	// A password may also hold spaces. It is then told from a port and the words after it by a character that is no digit.
	spacedPassword = regexp.MustCompile(`://[^\s/:@]+:\d*[^\s\d/@,;][^\n/@]* [^\n/@]*@`)
	urlQuery       = regexp.MustCompile(`(://[^\s?]*\?)[^\s"'` + "`" + `]+`)
	hostAndPath    = regexp.MustCompile(`^[^:/]*(:\d+)?/`)
)

// RedactURL hides the credentials and the query of each URL in a text.
func RedactURL(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	text = spacedPassword.ReplaceAllString(text, "://***@")
	text = urlCredentials.ReplaceAllStringFunc(text, func(found string) string {
		parts := urlCredentials.FindStringSubmatch(found)
		if strings.EqualFold(parts[1], "ssh://") || hostAndPath.MatchString(parts[2]) {
			return found // A user of SSH, or an @ in the path.
		}
		return parts[1] + "***@"
	})
	return urlQuery.ReplaceAllString(text, "${1}***")
}

var programName = regexp.MustCompile(`^[\w./-]+$`)

// Program is all that a message shows of a command line, since any other word may be a secret.
func Program(command string) string {
	words := strings.Fields(command)
	switch {
	case len(words) == 0 || !programName.MatchString(words[0]):
		return "…"
	case len(words) > 1:
		return words[0] + " …"
	}
	return words[0]
}
