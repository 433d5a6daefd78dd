package images

import (
	"regexp"
	"strings"
)

// Reference is an image, spelled as in its manifest.
type Reference struct{ Name, Tag, Digest string }

var referencePattern = regexp.MustCompile(
	`^((?:[A-Za-z0-9][A-Za-z0-9.-]*(?::\d+)?/)?[a-z0-9][a-z0-9._-]*(?:/[a-z0-9][a-z0-9._-]*)*)(?::(\w[\w.-]{0,127}))?(?:@(\w+:\w+))?$`)

// parseReference reads "name", "name:tag", or either with "@digest".
func parseReference(text string) (Reference, bool) {
	m := referencePattern.FindStringSubmatch(text)
	if m == nil {
		return Reference{}, false
	}
	return Reference{m[1], m[2], m[3]}, true
}

// Canonical returns an image's host and path with nothing left to convention.
func Canonical(name string) (host, path string) {
	host, path, found := strings.Cut(name, "/")
	if !found || (!strings.ContainsAny(host, ".:") && host != "localhost") {
		host, path = "docker.io", name
	}
	if host != "docker.io" && host != "index.docker.io" {
		return host, path
	}
	if !strings.Contains(path, "/") {
		path = "library/" + path
	}
	return "index.docker.io", path
}

// FullName is Canonical as one text.
func FullName(name string) string {
	host, path := Canonical(name)
	return host + "/" + path
}

var ecrHost = regexp.MustCompile(`^(\d+)\.dkr\.ecr(?:-fips)?\.([a-z0-9-]+)\.amazonaws\.com(\.cn)?$`)

// ECR returns the account and region of an image in Amazon's registry, or empty strings.
func ECR(name string) (account, region string) {
	host, _ := Canonical(name)
	if m := ecrHost.FindStringSubmatch(host); m != nil {
		return m[1], m[2]
	}
	return "", ""
}

// Provider returns the cloud whose identity Flux v1 used for an image's registry, as an ImageRepository names it, or "".
func Provider(name string) string {
	switch host, _ := Canonical(name); {
	case ecrHost.MatchString(host):
		return "aws"
	case host == "gcr.io" || (strings.HasSuffix(host, ".gcr.io") && host != "k8s.gcr.io") || strings.HasSuffix(host, "-docker.pkg.dev"):
		return "gcp"
	case strings.Contains(host, ".azurecr."):
		return "azure"
	}
	return ""
}

func globExpression(glob string) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, ".*") + "$"
}

// Glob reports whether a text fits one of Flux v1's globs, in which a star is the only wildcard.
func Glob(glob, text string) bool {
	ok, _ := regexp.MatchString(globExpression(glob), text) // Only text that is not UTF-8 fails, and fits nothing.
	return ok
}
