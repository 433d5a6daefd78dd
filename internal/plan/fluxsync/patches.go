package fluxsync

import (
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/daemon"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/report"
)

var (
	fluxV1LeftOut = rules.Declare(rules.Rule{
		ID: "sync-leaves-out-flux-v1", Severity: report.Note, Scope: report.ScopeCluster,
		Title:  "Flux v2 does not apply fluxd or the Helm Operator",
		Why:    "It would start them again after the hand-over has stopped them, so a patch of the Kustomization leaves them out.",
		Remedy: "Delete them from the repository at the end, with `migrate convert --remove-flux-v1`.",
	})
	fluxV1Applied = rules.Declare(rules.Rule{
		ID: "sync-applies-flux-v1", Severity: report.Warning, Scope: report.ScopeCluster,
		Title: "Flux v2 would apply fluxd or the Helm Operator",
		Why: "That starts them again after the hand-over has stopped them. " +
			"The overlay does not build without them, so no patch leaves them out.",
		Remedy: "Take them out of the overlay in this same change, by hand or with --remove-flux-v1.",
	})
	replicasKept = rules.Declare(rules.Rule{
		ID: "sync-keeps-replicas", Severity: report.Note, Scope: report.ScopeCluster,
		Title: "An autoscaled workload keeps its replicas through the first syncs",
		Why: "Flux v2 would take over the fields that kubectl has set, and may set the replicas back to 1. With the annotation it " +
			"does not, so a field that fluxd applied stays in the cluster when you delete it from the manifest.",
		Remedy: "Delete the patch and the live annotation once `kubectl get --show-managed-fields -o yaml` shows the replicas " +
			"under the subresource scale.",
	})
	notSplit = rules.Declare(rules.Rule{
		ID: "sync-crd-order", Severity: report.Warning, Scope: report.ScopeCluster,
		Title:  "Custom resources share a Kustomization with the releases that may define them",
		Why:    "That works while the CRDs are there. On a new cluster the Kustomization fails, and never applies the releases.",
		Remedy: "Move the custom resources to a folder of their own, with a Kustomization that depends on this one.",
	})
	appliedLater = rules.Declare(rules.Rule{
		ID: "sync-waits-for-crds", Severity: report.Note, Scope: report.ScopeCluster,
		Title: "Custom resources get a Kustomization that depends on the releases'",
		Why: "No manifest defines their kinds, so a release is taken to. In one Kustomization with it, they would keep it " +
			"from ever being applied to a new cluster.",
		Remedy: "Nothing. To treat another API group so, add it to the patches of both Kustomizations.",
	})
)

// A patch with a target needs a kind and a name, which are not looked at.
const (
	anyObject    = "apiVersion: v1\nkind: Any\nmetadata:\n  name: any\n"
	leaveOut     = "$patch: delete\n" + anyObject
	lateMark     = "flux-sync/custom-resource"
	markedAsLate = anyObject + "  annotations:\n    " + lateMark + ": \"true\"\n"
)

func targetedPatch(text string, target ...manifest.Field) *manifest.Node {
	return manifest.Map(manifest.Pair("target", manifest.Map(target...)), manifest.Pair("patch", manifest.Literal(text)))
}

// idWhenPatched returns the ID by which a Kustomization's patch finds an object.
func idWhenPatched(o *inventory.Object) manifest.ID {
	if o.Overlay != nil && o.Origin.File != nil {
		// Flux adds its patches to the overlay's own, which come before that renames anything.
		if spec := o.Overlay.Root.Spec; spec.Namespace+spec.NamePrefix+spec.NameSuffix != "" {
			return manifest.IDOf(o.Origin.Node)
		}
	}
	return o.ID
}

// patchOf returns a patch of one object. The fields of its target are regular expressions.
func patchOf(id manifest.ID, text string) *manifest.Node {
	return targetedPatch(text, manifest.StringPair("group", id.Group()), manifest.StringPair("kind", id.Kind),
		manifest.StringPair("name", regexp.QuoteMeta(id.Name)), manifest.StringPair("namespace", id.Namespace))
}

// neededAfterPatches returns the key of a kustomization that looks for an object after Flux's patches have run, or "". The
// build fails, or gives something else, if such an object is left out.
func (p *syncPath) neededAfterPatches(o *inventory.Object) string {
	if o.Overlay == nil {
		return ""
	}
	root := o.Overlay.Root
	names := func(n *manifest.Node) bool {
		return manifest.Mentions(n, o.ID.Name, false) ||
			(o.Origin.File != nil && manifest.Mentions(n, manifest.IDOf(o.Origin.Node).Name, false))
	}
	for _, k := range root.Reach() {
		if names(manifest.Get(k.Node, k.Key("vars"))) {
			return "vars"
		}
		if len(k.Configs) > 0 && (o.Origin.File == nil || o.ID.Name != manifest.IDOf(o.Origin.Node).Name) && o.ID.Group() == "" {
			return "configurations"
		}
	}
	switch {
	case root.Dir != p.dir: // It is built as a whole, and then patched.
	case names(manifest.Get(root.Node, root.Key("replicas"))):
		return "replicas"
	case slices.ContainsFunc(root.Replacements, func(at overlay.Place) bool { return names(at.Node) }):
		return "replacements"
	case slices.ContainsFunc(o.Built.Steps, func(s overlay.Step) bool {
		return s.Patch != nil && s.Patch.Owner == root && s.Patch.Field == overlay.FieldTransformers
	}):
		return overlay.FieldTransformers
	}
	return ""
}

// withoutFluxV1 keeps the Kustomization from undoing the hand-over's stop of fluxd and the operator.
func (s *clusterSync) withoutFluxV1(p *syncPath) (patches []*manifest.Node) {
	for _, o := range p.objects {
		if !inventory.IsFluxV1(o) || fluxapi.IsRelease(o.ID) {
			continue
		}
		if file, line := o.Position(); p.neededAfterPatches(o) != "" {
			s.add(fluxV1Applied.At(file, line, "the overlay's %s need %s %s", p.neededAfterPatches(o), o.ID.Kind, o.ID))
		} else {
			patches = append(patches, patchOf(idWhenPatched(o), leaveOut))
			s.add(fluxV1LeftOut.At(file, line, "%s %s is left out", o.ID.Kind, o.ID))
		}
	}
	for _, o := range p.overlays {
		for _, k := range o.Root.Reach() {
			patches = append(patches, s.withoutRemoteFluxV1(k)...)
		}
	}
	return patches
}

// remoteDeployments holds, as a regular expression, the name of the Deployment in each remote base of Flux v1.
var remoteDeployments = map[daemon.Program]string{daemon.Fluxd: "flux", daemon.Operator: "(flux-)?helm-operator"}

func (s *clusterSync) withoutRemoteFluxV1(k *overlay.Kustomization) (patches []*manifest.Node) {
	for _, gap := range k.Gaps {
		if name := remoteDeployments[inventory.RemoteFluxV1(gap.Name)]; name != "" {
			patches = append(patches, targetedPatch(leaveOut, manifest.StringPair("kind", "Deployment"), manifest.StringPair("name", name)))
			s.add(fluxV1LeftOut.At(k.File.Path, gap.Line, "the Deployment of %s is left out", inventory.GapName(gap)))
		}
	}
	return patches
}

// replicaPatches keeps the first syncs from scaling down what an autoscaler has scaled up.
func (s *clusterSync) replicaPatches(p *syncPath) (patches []*manifest.Node) {
	for _, o := range s.autoscalers.Scaled(p.objects) {
		patches = append(patches, patchOf(idWhenPatched(o), anyObject+"  annotations:\n    "+inventory.MergeAnnotation+": merge\n"))
		file, line := o.Position()
		s.add(replicasKept.At(file, line, "a patch of the Kustomization gives %s %s %s: merge", o.ID.Kind, o.ID, inventory.MergeAnnotation))
	}
	return patches
}

// ignorePatches translates fluxcd.io/ignore for the objects whose files do not: unselected, blocked or encrypted ones.
func (s *clusterSync) ignorePatches(p *syncPath) (patches []*manifest.Node) {
	for _, o := range p.objects {
		annotations := manifest.Get(o.Read(), "metadata", "annotations")
		if form := edit.IgnoreForm[edit.IgnoreMode(annotations)]; form != "" && manifest.Get(annotations, form) == nil {
			patches = append(patches, patchOf(idWhenPatched(o), anyObject+"  annotations:\n    "+form+": disabled\n"))
			file, line := o.Position()
			s.add(releases.IgnoreTranslated.At(file, line, "a patch of the Kustomization gives %s %s %s: disabled", o.ID.Kind, o.ID, form))
		}
	}
	return patches
}

// splitByGroup returns the patches that leave out some API groups, and those that leave out all else. A target cannot
// say "other groups", but it can say "without this annotation".
func splitByGroup(groups []string) (early, late []*manifest.Node) {
	group := func() manifest.Field { return manifest.StringPair("group", "("+strings.Join(groups, "|")+")") }
	return []*manifest.Node{targetedPatch(leaveOut, group())},
		[]*manifest.Node{targetedPatch(markedAsLate, group()),
			targetedPatch(leaveOut, manifest.StringPair("annotationSelector", "!"+lateMark))}
}

func bringsCRDs(o *inventory.Object) bool { return o.IsRelease() && !inventory.IsFluxV1(o) }

// isPrerequisite reports whether a release's Kustomization may need an object in order to be applied.
func isPrerequisite(o *inventory.Object) bool {
	return o.IsRelease() || o.ID.Kind == "Namespace" || isCRD(o)
}

// addOnGroups are below k8s.io, though Kubernetes does not serve them by itself.
var addOnGroups = strings.Fields(`certmanager.k8s.io autoscaling.k8s.io snapshot.storage.k8s.io gateway.networking.k8s.io
	externaldns.k8s.io aadpodidentity.k8s.io`)

func isBuiltIn(group string) bool {
	return !strings.Contains(group, ".") || (strings.HasSuffix(group, ".k8s.io") && !slices.Contains(addOnGroups, group))
}

// undefinedGroups returns the API groups in a path that neither Kubernetes, Flux nor a manifest of the cluster defines.
func undefinedGroups(p *syncPath, all []*syncPath) []string {
	defined := map[string]bool{}
	for _, crd := range subset.Where(objectsIn(all), isCRD) {
		defined[manifest.Str(crd.Read(), "spec", "group")] = true
	}
	var groups []string
	for _, o := range p.objects {
		group := o.ID.Group()
		if !isBuiltIn(group) && !defined[group] && !fluxapi.IsLegacyGroup(group) && !fluxapi.IsFluxV2Group(group) {
			groups = append(groups, group)
		}
	}
	return subset.SortedSet(groups)
}
