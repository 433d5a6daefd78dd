package rules

import "regexp"

var (
	// The user of an SSH URL is no secret. That of another often is a token.
	urlCredentials = regexp.MustCompile(`(?i)\b(ssh://[^/\s:@]*:|(?:https?|oci|git|s3|gs)://)[^/\s]*@`)
	urlQuery       = regexp.MustCompile(`(://[^\s?]*\?)[^\s"'` + "`" + `]+`)
	assignment     = regexp.MustCompile(`(?i)((?:password|passwd|token|secret|key)\w*[= ])("[^"]*"|'[^']*'|[^\s|;&/.$-][^\s|;&]*)`)
)

// RedactURL hides the credentials and the query of each URL in a text.
func RedactURL(text string) string {
	return urlQuery.ReplaceAllString(urlCredentials.ReplaceAllString(text, "${1}***@"), "${1}***")
}

// Redact also hides what a command line assigns to a secret-looking name.
func Redact(command string) string { return assignment.ReplaceAllString(RedactURL(command), "${1}***") }
