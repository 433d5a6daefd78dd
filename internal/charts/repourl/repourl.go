// Package repourl tells whether two URLs name one Git or Helm repository, and knows the Helm repositories that were retired.
package repourl

import (
	"regexp"
	"strings"
)

var (
	// urlParts are the scheme, the user, the host, the port and the rest.
	urlParts = regexp.MustCompile(`^([A-Za-z][\w+.-]*)://(?:([^/]*)@)?(\[[^\]]*\]|[^/:?]*)(?::(\d+)(?:/|$))?[:/]*(.*)$`)
	scpParts = regexp.MustCompile(`^([^/:]+|[^/:]*\[[^\]]*\]):/*(.*)$`)

	defaultPorts = map[string]string{"ssh": "22", "http": "80", "https": "443"}
)

// address is equal for the spellings of one URL. It leaves out the credentials of HTTP, which are compared apart.
var address = remembered(findAddress)

func findAddress(url string) string {
	m := urlParts.FindStringSubmatch(strings.TrimSpace(url))
	if m == nil {
		return url
	}
	scheme, user, host, port := strings.ToLower(m[1]), "", strings.ToLower(m[3]), m[4]
	if strings.Contains(scheme, "ssh") {
		scheme, user = "ssh", m[2]+"@"
	}
	if port != "" && port != defaultPorts[scheme] {
		host += ":" + port
	}
	return scheme + "://" + user + host + "/" + strings.TrimRight(m[5], "/")
}

// Git is equal for the spellings of a Git repository's URL.
func Git(url string) string {
	if m := scpParts.FindStringSubmatch(url); m != nil && !strings.Contains(url, "://") {
		url = "ssh://" + m[1] + "/" + m[2]
	}
	return strings.TrimSuffix(address(url), ".git")
}

// Helm is equal for the spellings of a Helm repository's URL, and follows one that is Archived. It keeps the query,
// which may hold a token.
func Helm(url string) string {
	url, query, _ := strings.Cut(Current(url), "?")
	return strings.TrimSuffix(address(url)+"?"+query, "?")
}

// Bare returns a Helm repository's URL without its credentials, its query and a slash at the end.
func Bare(url string) string {
	url, _, _ = strings.Cut(url, "?")
	return strings.TrimSuffix(address(url), "/")
}

// UserInfo returns the credentials within a URL that is not SSH's.
func UserInfo(url string) string {
	if m := urlParts.FindStringSubmatch(url); m != nil && !strings.Contains(m[1], "ssh") && !NamesAccount(url) {
		return m[2]
	}
	return ""
}

var azureDevOps = regexp.MustCompile(`(?i)(^|\.)(dev\.azure\.com|visualstudio\.com)$`)

// IsAzureDevOps reports whether a URL is that of a repository in Azure DevOps.
func IsAzureDevOps(url string) bool {
	m := urlParts.FindStringSubmatch(url)
	return m != nil && azureDevOps.MatchString(m[3])
}

// NamesAccount reports whether the user in a URL is a name and no secret, as in those that Azure DevOps gives for cloning.
func NamesAccount(url string) bool {
	const shortestToken = 52 // A token may stand in the user's place too. An organisation's name is shorter.
	m := urlParts.FindStringSubmatch(url)
	return IsAzureDevOps(url) && !strings.Contains(m[2], ":") && len(m[2]) < shortestToken
}
