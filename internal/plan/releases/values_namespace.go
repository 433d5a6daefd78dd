package releases

import (
	"cmp"
	"fmt"
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

// ValuesCopyNeeded is raised by `migrate verify` too.
var ValuesCopyNeeded = rules.Declare(rules.Rule{
	ID: "values-copy-needed", Severity: report.Warning, Harm: report.StopsRelease,
	Title: "A release needs a copy of its values in its own namespace",
	Why: "--drop-values-namespace took `namespace` out of the reference. Flux v2 does not reconcile the release until the " +
		"copy is there, and the copy does not follow later changes to the original.",
	Remedy: "Make the copy before the hand-over.",
})

// isElsewhere reports whether a reference names an object in another namespace than the release's.
func isElsewhere(r *release, ref legacy.ValuesRef) bool {
	return objectKinds[ref.Kind] != "" && ref.Namespace != "" && ref.Namespace != r.Namespace()
}

// dropNamespace has a release read an object of the same name in its own namespace, and says how to make that copy.
func dropNamespace(repo *inventory.Repository, r *release, ref legacy.ValuesRef, where fieldPath) {
	kind := objectKinds[ref.Kind]
	if r.spec.Generation < 3 {
		r.add(noEffect, where, "the namespace of %s %s is dropped: this API version ignored it", kind, ref.Name)
		return
	}
	if clash := nameClash(repo, r, ref); clash != "" {
		r.add(valuesElsewhere, where, "it reads %s %s/%s, and a copy in %s would take the place of %s",
			kind, ref.Namespace, ref.Name, r.Namespace(), clash).Remedy =
			"Copy the object into the release's namespace under another name, and name that in the reference."
		return
	}
	r.declared = append(r.declared, verify.ValuesCopy)
	message := fmt.Sprintf("copy %s %s/%s to %s", kind, ref.Namespace, ref.Name, r.Namespace())
	if ref.Optional {
		message += "; it is no longer optional, so that a missing copy cannot drop values"
	}
	r.add(ValuesCopyNeeded, where, "%s", message).Remedy = copyObject(ref, r.Namespace())
}

// copyObject copies every key, as releases in one namespace may read different ones. Nothing touches the disk.
func copyObject(ref legacy.ValuesRef, namespace string) string {
	kind := objectKinds[ref.Kind]
	template := fmt.Sprintf(`jsonpath={"{"}"apiVersion":"v1","kind":%q,"metadata":{"{"}"name":%q},"data":{.data}}`, kind, ref.Name)
	return fmt.Sprintf("kubectl get %s %s --namespace=%s -o %s | kubectl create --namespace=%s -f -",
		kind, edit.ShellQuote(ref.Name), edit.ShellQuote(ref.Namespace), edit.ShellQuote(template), edit.ShellQuote(namespace))
}

// nameClash names another object that has, or would get, the copy's name in the release's namespace. It is "" if none.
func nameClash(repo *inventory.Repository, r *release, ref legacy.ValuesRef) string {
	kind, key := objectKinds[ref.Kind], cmp.Or(ref.Key, "values.yaml")
	for _, o := range repo.UsersOfValuesName(r.Namespace(), ref.Name) {
		if !o.SharesCluster(r.Object) {
			continue
		}
		if o.ID.Kind == kind && o.ID.Name == ref.Name && !isCopy(repo, o, ref, key) {
			return "the one in " + o.File()
		}
		if !o.IsRelease() {
			continue
		}
		// A reference with no namespace may be to the copy, which an earlier run asked for. In one list, it is not.
		for _, other := range legacy.Read(o.Read()).ValuesFrom {
			namespace := cmp.Or(other.Namespace, r.Namespace())
			counts := o == r.Object || namespace != r.Namespace()
			if counts && other.Kind == ref.Kind && other.Name == ref.Name && namespace != ref.Namespace {
				return fmt.Sprintf("%s/%s, which %s reads", namespace, ref.Name, o.Key())
			}
		}
	}
	return ""
}

// isCopy reports whether the tree gives an object the same values as the one that a reference names.
func isCopy(repo *inventory.Repository, o *inventory.Object, ref legacy.ValuesRef, key string) bool {
	return slices.ContainsFunc(repo.Named(o.ID.Kind, ref.Namespace+"/"+ref.Name), func(original *inventory.Object) bool {
		same := func(section string) bool {
			return manifest.Str(original.Read(), section, key) == manifest.Str(o.Read(), section, key)
		}
		return original.SharesCluster(o) && same("data") && same("stringData")
	})
}

// withRequiredCopies returns a spec in which no copy is optional.
func withRequiredCopies(r *release, spec *legacy.Spec) *legacy.Spec {
	if spec.Generation < 3 || !slices.Contains(r.declared, verify.ValuesCopy) {
		return spec
	}
	required := *spec
	required.ValuesFrom = slices.Clone(spec.ValuesFrom)
	for i, ref := range spec.ValuesFrom {
		required.ValuesFrom[i].Optional = ref.Optional && !isElsewhere(r, ref)
	}
	return &required
}
