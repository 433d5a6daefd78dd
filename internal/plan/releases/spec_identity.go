package releases

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	invalidName = rules.Declare(rules.Rule{
		ID: "invalid-name", Severity: report.Blocker,
		Title: "A name is not one that Helm and Flux v2 accept",
		Why: "Helm 3 needs a lower-case release name of at most 53 characters, and Flux v2 puts the object's name, of at most 63, " +
			"in a label.",
		Remedy: "Find what runs with `helm list --all-namespaces`. Set releaseName to that, or delete a manifest that never deployed.",
	})
	variableName = rules.Declare(rules.Rule{
		ID: "unresolved-variable", Severity: report.Blocker,
		Title:  "A variable decides a release's name or source",
		Why:    "Its value is not in the repository, and a wrong name installs over the live objects.",
		Remedy: "Write the value out, or substitute it and pipe the result to `migrate convert -`.",
	})
	nameDisagrees = rules.Declare(rules.Rule{
		ID: "release-name-disagrees", Severity: report.Blocker,
		Title:  "A release's status names another Helm release than its spec",
		Why:    "One of the two holds the live objects, and Flux v2 would install over them if given the other.",
		Remedy: "Find what runs with `helm list --all-namespaces`, and set releaseName to that.",
	})
	settingsConflict = rules.Declare(rules.Rule{
		ID: "settings-conflict", Severity: report.Blocker,
		Title:  "Clusters that share a release disagree on a setting it depends on",
		Why:    "One manifest cannot mean something else in each.",
		Remedy: "Write the setting into the release, or choose one value with the flag that the message names.",
	})
	namespaceAssumed = rules.Declare(rules.Rule{
		ID: "namespace-assumed", Severity: report.Warning, Scope: report.ScopeCluster, Harm: report.LosesRelease,
		Title: "A release's namespace is assumed",
		Why: "Flux v1 filled in its default namespace, which is part of the Helm release's name. Flux v2 fills in none, " +
			"so it is written out.",
		Remedy: "Check with `kubectl get helmreleases --all-namespaces`. If it is another, pass --default-namespace.",

		Question: "In which namespace did fluxd put the releases that name none?",
		Answer:   "The one that is assumed. If `kubectl get helmreleases -A` shows another, set `defaultNamespace`.",
		Settle:   "migrate inspect --cluster",
	})
	helm2Storage = rules.Declare(rules.Rule{
		ID: "helm-2-storage", Severity: report.Warning, Scope: report.ScopeCluster, Harm: report.LosesRelease,
		Title:  "A release may still be stored by Helm 2",
		Why:    "Flux v2 cannot see Tiller's records. It would find no release, and install over the live objects or fail.",
		Remedy: helm2Only + " If Helm 3's `helm list` shows every release already, pass --helm-version v3.",

		Question: "Does Tiller still hold these releases?",
		Answer:   "Yes, and the hand-over moves their history. If Helm 3 lists them all, set `helmVersion: v3`.",
		Settle:   "migrate inspect --cluster",
	})
	migrateAnnotation = rules.Declare(rules.Rule{
		ID: "helm-migration-pending", Severity: report.Warning,
		Title:  "A release asks the operator to move it to Helm 3",
		Why:    "Flux v2 ignores the annotation, and only the value \"true\" ever moved anything.",
		Remedy: "Check that Helm 3's `helm list` shows the release before the hand-over, and remove the annotation.",
	})
	operatorIgnores = rules.Declare(rules.Rule{
		ID: "outside-operator-namespace", Severity: report.Warning,
		Title:  "The operator in this repository does not watch a release's namespace",
		Why:    "Unless another operator does, the release was never installed, and Flux v2 will install it.",
		Remedy: "Check with `helm list`, and delete the manifest if it should not run.",
	})
	noOwnershipGuard = rules.Declare(rules.Rule{
		ID: "no-ownership-guard", Severity: report.Warning, Scope: report.ScopeRepository, Harm: report.LosesRelease,
		Title: "Flux 2.4 always takes over existing objects",
		Why: "If it finds no release under the right name, it installs over the live objects, where other versions can be made to fail. " +
			"An upgrade too takes over any object that the chart adds.",
		Remedy: "Hand over with Flux 2.3, or with 2.5 or later.",

		Question: "Flux 2.4 always takes over existing objects. Can the hand-over use another?",
		Answer:   "Yes: 2.3, or 2.5 and later.",
		Settle:   "fluxVersion: \"2.5\"",
	})
)

// maxHelmName is Helm's limit.
const maxHelmName = 53

// identitySettings names the Helm release that exists. Flux v2's defaults would name another.
func identitySettings(r *release, spec *legacy.Spec, s settings) {
	if r.ID.Namespace == "" {
		s.text(namespaceField, r.Namespace())
	}
	s.text("releaseName", spec.HelmName(r.Namespace(), r.ID.Name))
	s.text("targetNamespace", spec.TargetNamespace)
	// The operator kept Helm 3 records beside the objects. Flux v2 keeps them beside the HelmRelease.
	if target := spec.Target(r.Namespace()); target != r.Namespace() {
		s.text("storageNamespace", target)
	}
}

// HasVariable reports whether a text holds a placeholder of a shell, a template or a pipeline.
func HasVariable(text string) bool {
	return strings.Contains(text, "$") || strings.Contains(text, "{{") || strings.Contains(text, "((")
}

func checkIdentity(r *release) {
	checkNames(r)
	otherDefault := func(c *inventory.Cluster) bool { return c.DefaultNamespace != r.Clusters[0].DefaultNamespace }
	switch {
	case r.ID.Namespace != "":
	case slices.ContainsFunc(r.Clusters, otherDefault):
		r.add(settingsConflict, inMetadata(), "it has no namespace, and its clusters' defaults differ (--default-namespace)")
	default:
		r.add(namespaceAssumed, inMetadata(), "it has no namespace, so %q is assumed", r.Namespace())
	}
	if running := manifest.Str(r.Origin.Node, "status", "releaseName"); running != "" && running != r.helmName() {
		r.add(nameDisagrees, fieldPath{"status", "releaseName"}, "the status says %q and the spec gives %q", running, r.helmName())
	}
	switch {
	case r.helm3(r.spec):
	case r.spec.Generation < 3:
		r.add(helm2Storage, fieldPath{"apiVersion"}, "this API version only ever ran on Helm 2").Remedy = helm2Only
	case r.spec.HelmVersion == "v2":
		r.add(helm2Storage, inSpec("helmVersion"), "its helmVersion is v2").Remedy = helm2Only
	default:
		r.add(helm2Storage, nil, "it has no helmVersion, and the operator's default is Helm 2")
	}
	object := r.Origin.Node
	if r.Built != nil {
		object = r.Read()
	}
	if path := inMetadata("annotations", "helm.fluxcd.io/migrate"); manifest.Str(object, path...) != "" {
		r.add(migrateAnnotation, path, "it has the annotation helm.fluxcd.io/migrate")
	}
	if r.operator.Ignores {
		r.add(operatorIgnores, inMetadata("namespace"), "the operator is confined to another namespace than %s", r.Namespace())
	}
}

const helm2Only = "`migrate cutover run` moves its history. Before a hand-over by hand, run `migrate storage convert --write`."

func checkNames(r *release) {
	name, where := r.helmName(), inSpec("releaseName")
	if r.spec.ReleaseName == "" {
		where = inMetadata("name")
	}
	for _, text := range []string{r.ID.Name, r.ID.Namespace, r.spec.ReleaseName, r.spec.TargetNamespace} {
		if HasVariable(text) {
			r.add(variableName, where, "%q is part of the release's identity", text)
			return
		}
	}
	for _, key := range []string{"name", "namespace"} {
		if n := manifest.Get(r.Origin.Node, "metadata", key); manifest.IsScalar(n) && manifest.AsFluxV1(n).Tag != "!!str" {
			r.add(wrongType, inMetadata(key), "YAML reads the %s %s as a boolean or a number; put it in quotes", key, n.Value)
			return
		}
	}
	switch {
	case r.ID.Name == "":
		r.add(invalidName, inMetadata(), "it has no metadata.name")
	case len(r.ID.Name) > edit.MaxName:
		r.add(invalidName, inMetadata("name"), "metadata.name has %d characters", len(r.ID.Name)).Remedy =
			"Set releaseName to the name that `helm list` shows. Rename the object only while the operator is stopped, " +
				"or it uninstalls the release."
	case len(validation.IsDNS1123Subdomain(r.ID.Name)) > 0:
		r.add(invalidName, inMetadata("name"), "%q is not a valid object name", r.ID.Name)
	case len(validation.IsDNS1123Label(r.Namespace())) > 0 || len(validation.IsDNS1123Label(r.spec.Target(r.Namespace()))) > 0:
		r.add(invalidName, inSpec("targetNamespace"), "its namespace or targetNamespace is not a valid namespace")
	case len(name) > maxHelmName:
		r.add(invalidName, where, "the release name %q has %d characters, so Helm never installed it", name, len(name))
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		r.add(invalidName, where, "Helm 3 refuses the release name %q", name)
	}
}
