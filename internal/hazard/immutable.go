package hazard

import (
	"slices"
	"strings"
)

const selector = "spec.selector"

// immutable lists, by kind, the fields in which Kubernetes refuses a change.
var immutable = map[string][]string{
	"Deployment":            {selector},
	"DaemonSet":             {selector},
	"ReplicaSet":            {selector},
	"StatefulSet":           {selector, "spec.volumeClaimTemplates", "spec.serviceName", "spec.podManagementPolicy"},
	"Job":                   {selector, "spec.template", "spec.completions"},
	"PersistentVolumeClaim": {selector, "spec.storageClassName", "spec.accessModes", "spec.volumeMode", "spec.volumeName"},
	"Service":               {"spec.clusterIP"},
	"Secret":                {"type"},
	"RoleBinding":           {"roleRef"},
	"ClusterRoleBinding":    {"roleRef"},
	"StorageClass":          {"provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"},
}

// ImmutablePaths returns the paths in a decoded object at which Kubernetes refuses a change.
func ImmutablePaths(object map[string]any) [][]string {
	kind, _ := object["kind"].(string)
	spec, _ := object["spec"].(map[string]any)
	return immutablePaths(kind, spec["selector"] != nil, object["immutable"] == true)
}

// immutablePaths adds the content of a ConfigMap or Secret that is marked as immutable.
func immutablePaths(kind string, hasSelector, marked bool) (paths [][]string) {
	for _, path := range immutable[kind] {
		// The beta APIs copied a missing selector from the pods' labels.
		if path == selector && !hasSelector && slices.Contains(workloads, kind) {
			path = "spec.template.metadata.labels"
		}
		paths = append(paths, strings.Split(path, "."))
	}
	if marked {
		paths = append(paths, []string{"data"}, []string{"stringData"}, []string{"binaryData"})
	}
	return paths
}
