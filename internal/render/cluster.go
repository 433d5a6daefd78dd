package render

import (
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"k8s.io/client-go/kubernetes/scheme"
)

var (
	// The second form has the API in a variable, and so no group.
	asksForAPI = regexp.MustCompile(`APIVersions\.Has\s+(?:"([^"/]*)|[$.(])`)
	looksUp    = regexp.MustCompile(`\{\{(?:-?|[^}]*[(=|]|-?\s*(?:if|with|range))\s*lookup\s`)
)

// AsksCluster reports whether a chart's objects can depend on what only a cluster knows: its objects, or the APIs that
// it serves beyond Kubernetes' own. A rendering here gets "no" to both, and so may lack objects.
func AsksCluster(c *chart.Chart) bool {
	for _, template := range c.Templates {
		if looksUp.Match(template.Data) {
			return true
		}
		for _, m := range asksForAPI.FindAllSubmatch(template.Data, -1) {
			if !isKubernetesGroup(string(m[1])) {
				return true
			}
		}
	}
	return slices.ContainsFunc(c.Dependencies(), AsksCluster)
}

// isKubernetesGroup is false for the groups under k8s.io that only a CRD brings.
func isKubernetesGroup(group string) bool {
	if !strings.Contains(group, ".") {
		return group != ""
	}
	return scheme.Scheme.IsGroupRegistered(group) || group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io"
}

// checkUnseenObjects counts a release as not known if objects that were not rendered may differ. With the same inputs
// they cannot.
func (c *check) checkUnseenObjects(was, is job) {
	if was.sameInputs(is) && is.BuildMetadata == "" {
		return
	}
	if AsksCluster(was.Chart) || AsksCluster(is.Chart) {
		c.Unknown = true
		c.Detail += ", without what its templates ask of a cluster"
	}
}
