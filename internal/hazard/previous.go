package hazard

// ImmutableFields is for callers that do not use ImmutablePaths yet.
func ImmutableFields(kind string, hasSelector bool) [][]string {
	paths := immutablePaths(kind, hasSelector, false)
	switch kind {
	case "StatefulSet", "Job":
		return paths[:2]
	case "Deployment", "DaemonSet", "ReplicaSet", "PersistentVolumeClaim":
		return paths[:1]
	}
	return nil
}
