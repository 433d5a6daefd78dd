package inventory

import (
	"cmp"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/subset"
)

// IsLegacyCRD reports whether an object defines a kind of the Helm Operator.
func IsLegacyCRD(o *Object) bool {
	return o.ID.Kind == "CustomResourceDefinition" && fluxapi.IsLegacyGroup(manifest.Str(o.Read(), "spec", "group"))
}

// AddParts adds to own each candidate that serves objects of own and none of the others in all, such as a daemon's
// account, that account's binding, and that binding's role.
func AddParts(own map[*Object]bool, candidates, all []*Object) {
	served := map[*Object][]*Object{}
	for _, part := range candidates {
		served[part] = subset.Where(all, func(user *Object) bool { return user != part && part.SharesCluster(user) && serves(part, user) })
	}
	for again := true; again; {
		again = false
		for _, part := range candidates {
			allUsersSeen := len(served[part]) >= max(len(manifest.Items(part.Read(), "subjects")), 1)
			hasOtherUser := slices.ContainsFunc(served[part], func(o *Object) bool { return !own[o] })
			if !own[part] && allUsersSeen && !hasOtherUser {
				own[part], again = true, true
			}
		}
	}
}

// serves reports whether one object is there for another's sake.
func serves(part, user *Object) bool {
	n, other := part.Read(), user.Read()
	nearby := part.Namespace() == user.Namespace()
	switch part.ID.Kind {
	case "Deployment":
		memcached := strings.Contains(part.ID.Name, "memcached") && len(manifest.Items(n, "spec", "template", "spec", "containers")) == 1
		if !memcached || !nearby || user.ID.Kind == "Service" {
			return false
		}
		fluxd, _ := FromDeployment(user)
		host, _, _ := strings.Cut(cmp.Or(fluxd.Flag("memcached-hostname"), "memcached"), ".")
		if fluxd != nil {
			return host == part.ID.Name
		}
		return manifest.Mentions(manifest.Get(other, "spec"), part.ID.Name, true)
	case "Service":
		selector := manifest.Fields(manifest.Get(n, "spec", "selector"))
		return nearby && len(selector) > 0 && !slices.ContainsFunc(selector, func(f manifest.Field) bool {
			return manifest.Str(other, "spec", "template", "metadata", "labels", f.Key.Value) != f.Value.Value
		})
	case "ServiceAccount":
		return nearby && namedUnder(other, part.ID.Name, "serviceAccount", "serviceAccountName")
	case "RoleBinding", "ClusterRoleBinding":
		return user.ID.Kind == "ServiceAccount" && slices.ContainsFunc(manifest.Items(n, "subjects"), func(subject *manifest.Node) bool {
			return manifest.Str(subject, "kind") == user.ID.Kind && manifest.Str(subject, "name") == user.ID.Name &&
				cmp.Or(manifest.Str(subject, "namespace"), part.Namespace()) == user.Namespace()
		})
	case "Role", "ClusterRole":
		return (nearby || part.ID.Kind == "ClusterRole") &&
			manifest.Str(other, "roleRef", "kind") == part.ID.Kind && manifest.Str(other, "roleRef", "name") == part.ID.Name
	case "Secret", "ConfigMap", "SealedSecret":
		return nearby && namedUnder(other, part.ID.Name, "secretName", "secretRef", "secretKeyRef", "secret",
			"configMap", "configMapRef", "configMapKeyRef", "valuesFrom", "valueFileSecrets", "imagePullSecrets", "existingSecret")
	}
	return false
}

// namedUnder reports whether a name stands anywhere below one of some keys.
func namedUnder(object *manifest.Node, name string, keys ...string) (found bool) {
	manifest.Walk(object, func(n *manifest.Node) {
		for _, key := range keys {
			found = found || (manifest.IsMap(n) && manifest.Mentions(manifest.Get(n, key), name, false))
		}
	})
	return found
}
