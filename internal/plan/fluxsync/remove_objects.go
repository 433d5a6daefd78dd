package fluxsync

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
)

// fluxV1Objects returns fluxd, the operator, the legacy CRDs, and the objects that serve those and nothing else.
func fluxV1Objects(repo *inventory.Repository) []*inventory.Object {
	all := keep(repo.Objects, func(o *inventory.Object) bool { return o.Origin.File != nil && !repo.Tree.IsNested(o.File()) })
	own, daemonDirs := map[*inventory.Object]bool{}, map[string]bool{}
	for _, o := range keep(all, repo.IsSurelyFluxV1) {
		own[o], daemonDirs[path.Dir(o.File())] = true, true
	}
	for _, o := range keep(all, isCRD) {
		own[o] = fluxapi.IsLegacyGroup(manifest.Str(o.Read(), "spec", "group"))
	}
	// A part lies in the folder of what it serves. One from elsewhere may have users that no manifest shows.
	parts := keep(all, func(o *inventory.Object) bool {
		return !own[o] && daemonDirs[path.Dir(o.File())] && !isAggregated(o, all) && !edit.IsEncrypted(o.Origin.File)
	})
	served := map[*inventory.Object][]*inventory.Object{}
	for _, part := range parts {
		served[part] = keep(all, func(user *inventory.Object) bool {
			return user != part && part.SharesCluster(user) && serves(part, user)
		})
	}
	for again := true; again; {
		again = false
		for _, part := range parts {
			allUsersSeen := len(served[part]) >= max(len(manifest.Items(part.Read(), "subjects")), 1)
			hasOtherUser := slices.ContainsFunc(served[part], func(o *inventory.Object) bool { return !own[o] })
			if !own[part] && allUsersSeen && !hasOtherUser {
				own[part], again = true, true
			}
		}
	}
	// A document goes only if it is Flux v1's in every overlay that builds it.
	kept := map[*manifest.Node]bool{}
	for _, o := range all {
		kept[o.Origin.Node] = kept[o.Origin.Node] || !own[o]
	}
	return slices.DeleteFunc(all, func(o *inventory.Object) bool { return kept[o.Origin.Node] || !repo.WithinPaths(o) })
}

func isCRD(o *inventory.Object) bool { return o.ID.Kind == "CustomResourceDefinition" }

// isAggregated reports whether a ClusterRole may lend its rules to another, whose users no binding of its own shows.
func isAggregated(o *inventory.Object, all []*inventory.Object) bool {
	if o.ID.Kind != "ClusterRole" {
		return false
	}
	return slices.ContainsFunc(manifest.Fields(manifest.Get(o.Read(), "metadata", "labels")), func(label manifest.Field) bool {
		return strings.Contains(label.Key.Value, "aggregate-to-") || slices.ContainsFunc(all, func(other *inventory.Object) bool {
			return other.ID.Kind == "ClusterRole" && mentions(manifest.Get(other.Read(), "aggregationRule"), label.Key.Value, false)
		})
	})
}

// serves reports whether one object is there for another's sake.
func serves(part, user *inventory.Object) bool {
	n, other := part.Read(), user.Read()
	nearby := part.Namespace() == user.Namespace()
	switch part.ID.Kind {
	case "Deployment":
		memcached := strings.Contains(part.ID.Name, "memcached") && len(manifest.Items(n, "spec", "template", "spec", "containers")) == 1
		if !memcached || !nearby || user.ID.Kind == "Service" {
			return false
		}
		fluxd, _ := inventory.FromDeployment(user)
		host, _, _ := strings.Cut(cmp.Or(fluxd.Flag("memcached-hostname"), "memcached"), ".")
		return (fluxd != nil && host == part.ID.Name) || (fluxd == nil && mentions(manifest.Get(other, "spec"), part.ID.Name, true))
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
			found = found || (manifest.IsMap(n) && mentions(manifest.Get(n, key), name, false))
		}
	})
	return found
}

// mentions reports whether some scalar is a text, or holds it.
func mentions(root *manifest.Node, text string, within bool) (found bool) {
	if root != nil {
		manifest.Walk(root, func(n *manifest.Node) {
			found = found || n.Value == text || (within && strings.Contains(n.Value, text))
		})
	}
	return found
}
