package effects

import "fluxmigrate/internal/cutover/kube"

// NewAPIVersions says what becomes of objects whose apiVersion changes, in an upgrade that takes no ownership. Helm
// takes each for a new object that exists already, and goes on only if it has the marks that Helm has set since 3.2.
// live holds the workloads alone, so for other kinds fromTiller tells whether they surely lack those.
func NewAPIVersions(before, after []*kube.Object, live kube.Snapshot, fromTiller bool) (all []Effect) {
	apiVersions := map[kube.Ref]string{}
	for _, o := range before {
		apiVersions[ID(o)] = o.GetAPIVersion()
	}
	for _, o := range after {
		was, running := apiVersions[ID(o)], live[ID(o)]
		switch {
		case was == "" || was == o.GetAPIVersion():
		case running != nil && running.GetAnnotations()["meta.helm.sh/release-name"] != "":
		case running != nil || fromTiller:
			all = append(all, on(o, Fails, "its apiVersion changes, and it lacks Helm's ownership annotations"))
		default:
			all = append(all, on(o, Changes, "apiVersion, which fails if it lacks Helm's ownership annotations"))
		}
	}
	return all
}
