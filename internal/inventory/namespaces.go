package inventory

import "slices"

// Namespaces holds the Namespace objects of a repository by name.
type Namespaces map[string][]*Object

// Namespaces lists them anew on each call.
func (r *Repository) Namespaces() Namespaces {
	all := Namespaces{}
	for _, o := range r.Objects {
		if o.ID.APIVersion == "v1" && o.ID.Kind == "Namespace" {
			all[o.ID.Name] = append(all[o.ID.Name], o)
		}
	}
	return all
}

// Exists reports whether a namespace is there in each cluster of a release, even in one that is rebuilt from the repository.
func (n Namespaces) Exists(name string, release *Object) bool {
	if slices.Contains([]string{release.Namespace(), "default", "kube-system", "kube-public", "kube-node-lease"}, name) {
		return true
	}
	lacksIt := func(c *Cluster) bool { // With no known paths, any definition may belong with the release.
		return !c.Assumed && !slices.ContainsFunc(n[name], func(o *Object) bool { return slices.Contains(o.Clusters, c) })
	}
	return len(n[name]) > 0 && !slices.ContainsFunc(release.Clusters, lacksIt)
}
