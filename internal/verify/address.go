package verify

import (
	"regexp"
	"strings"
)

var (
	fullHash  = regexp.MustCompile(`^[0-9a-fA-F]{40}$`)
	shortHash = regexp.MustCompile(`^[0-9a-fA-F]{7,40}$`)
	// urlParts are the scheme, the user, the host, the port and the rest.
	urlParts = regexp.MustCompile(`^([A-Za-z][\w+.-]*)://(?:([^/]*)@)?(\[[^\]]*\]|[^/:?]*)(?::(\d+)(?:/|$))?[:/]*(.*)$`)
	scpParts = regexp.MustCompile(`^([^/:]+|[^/:]*\[[^\]]*\]):/*(.*)$`)
	retired  = regexp.MustCompile(`^https?://(?:kubernetes-charts(-incubator)?\.storage\.googleapis\.com/|storage\.googleapis\.com/kubernetes-charts(-incubator)?)$`)
)

// address is equal for the spellings of one URL. It leaves out the credentials of HTTP, which are compared apart.
func address(url string) string {
	m := urlParts.FindStringSubmatch(strings.TrimSpace(url))
	if m == nil {
		return url
	}
	scheme, user, host, port := strings.ToLower(m[1]), "", strings.ToLower(m[3]), m[4]
	if strings.Contains(scheme, "ssh") {
		scheme, user = "ssh", m[2]+"@"
	}
	if port != "" && port != map[string]string{"ssh": "22", "http": "80", "https": "443"}[scheme] {
		host += ":" + port
	}
	return scheme + "://" + user + host + "/" + strings.TrimRight(m[5], "/")
}

func gitAddress(url string) string {
	if m := scpParts.FindStringSubmatch(url); m != nil && !strings.Contains(url, "://") {
		url = "ssh://" + m[1] + "/" + m[2]
	}
	return strings.TrimSuffix(address(url), ".git")
}

// helmAddress follows the two retired repositories to their archive. It keeps the query, which may hold a token.
func helmAddress(url string) string {
	url, query, _ := strings.Cut(url, "?")
	url = address(url)
	switch m := retired.FindStringSubmatch(url); {
	case m == nil:
		return strings.TrimSuffix(url+"?"+query, "?")
	case m[1]+m[2] != "":
		return "https://charts.helm.sh/incubator"
	}
	return "https://charts.helm.sh/stable"
}

// ArchiveOf returns the URL at which a Helm repository is served today.
func ArchiveOf(url string) string {
	if retired.MatchString(address(url)) {
		return helmAddress(url)
	}
	return url
}

// userInfo returns the credentials within a URL that is not SSH's.
func userInfo(url string) string {
	if m := urlParts.FindStringSubmatch(url); m != nil && !strings.Contains(m[1], "ssh") {
		return m[2]
	}
	return ""
}

// sameRef reports whether Git could resolve the operator's revision to the ref that Flux v2 checks out.
func sameRef(was, is string) bool {
	if shortHash.MatchString(was) && fullHash.MatchString(is) {
		return strings.HasPrefix(strings.ToLower(is), strings.ToLower(was))
	}
	return !fullHash.MatchString(was) && strings.HasPrefix(is, "refs/") &&
		(is == was || is == "refs/"+was || is == "refs/heads/"+was || is == "refs/tags/"+was)
}
