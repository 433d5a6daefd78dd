package fluxapi

import (
	"fmt"
	"regexp"
	"strconv"
)

var kubernetesVersion = regexp.MustCompile(`^v?1\.([1-9]\d{0,2})(\.\d+)?([-+].*)?$`)

// ParseKubernetes returns the minor version of a text such as "1.25" or "v1.25.3".
func ParseKubernetes(version string) (int, error) {
	m := kubernetesVersion.FindStringSubmatch(version)
	if m == nil {
		return 0, fmt.Errorf("%q is not a version of Kubernetes; give one such as 1.25", version)
	}
	return strconv.Atoi(m[1])
}
