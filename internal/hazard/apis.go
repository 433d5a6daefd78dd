package hazard

import (
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

// ruleRemovedAPI is the rule that MapAPIs mends.
var ruleRemovedAPI = rules.Declare(rules.Rule{
	ID: "removed-api", Severity: report.Warning, Harm: report.StopsRelease,
	Title: "The release's manifest uses an API that Kubernetes has removed",
	Why: "Helm v3 builds the stored manifest before it upgrades, so the upgrade fails on a server without " +
		"that API, even if the new chart no longer uses it.",
	Remedy: "Move to a chart version that renders the current API. For a release that either Helm has stored, also " +
		"run `migrate storage convert --map-apis`.",
})

// Newest stands for a Kubernetes that has removed every API that this package knows to be removed.
const Newest = math.MaxInt

type removal struct {
	apiVersion string
	kinds      []string
	// minor is the first Kubernetes 1.x without the API.
	minor int
	// successor is served by that Kubernetes. It is empty if the kind is gone.
	successor string
}

var (
	workloads = []string{"Deployment", "DaemonSet", "ReplicaSet", "StatefulSet", "ControllerRevision"}
	rbac      = []string{"Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"}
	flow      = []string{"FlowSchema", "PriorityLevelConfiguration"}
	webhooks  = []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}
)

var removals = []removal{
	{"extensions/v1beta1", workloads, 16, "apps/v1"},
	{"apps/v1beta1", workloads, 16, "apps/v1"},
	{"apps/v1beta2", workloads, 16, "apps/v1"},
	{"extensions/v1beta1", []string{"NetworkPolicy"}, 16, "networking.k8s.io/v1"},
	{"extensions/v1beta1", []string{"PodSecurityPolicy"}, 16, "policy/v1beta1"},
	{"batch/v2alpha1", []string{"CronJob"}, 21, "batch/v1"},
	{"extensions/v1beta1", []string{"Ingress"}, 22, "networking.k8s.io/v1"},
	{"networking.k8s.io/v1beta1", []string{"Ingress", "IngressClass"}, 22, "networking.k8s.io/v1"},
	{"admissionregistration.k8s.io/v1beta1", webhooks, 22, "admissionregistration.k8s.io/v1"},
	{"apiextensions.k8s.io/v1beta1", []string{"CustomResourceDefinition"}, 22, "apiextensions.k8s.io/v1"},
	{"apiregistration.k8s.io/v1beta1", []string{"APIService"}, 22, "apiregistration.k8s.io/v1"},
	{"certificates.k8s.io/v1beta1", []string{"CertificateSigningRequest"}, 22, "certificates.k8s.io/v1"},
	{"coordination.k8s.io/v1beta1", []string{"Lease"}, 22, "coordination.k8s.io/v1"},
	{"rbac.authorization.k8s.io/v1alpha1", rbac, 22, "rbac.authorization.k8s.io/v1"},
	{"rbac.authorization.k8s.io/v1beta1", rbac, 22, "rbac.authorization.k8s.io/v1"},
	{"scheduling.k8s.io/v1alpha1", []string{"PriorityClass"}, 22, "scheduling.k8s.io/v1"},
	{"scheduling.k8s.io/v1beta1", []string{"PriorityClass"}, 22, "scheduling.k8s.io/v1"},
	{"storage.k8s.io/v1beta1", []string{"CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"}, 22, "storage.k8s.io/v1"},
	{"autoscaling/v2beta1", []string{"HorizontalPodAutoscaler"}, 25, "autoscaling/v2"},
	{"batch/v1beta1", []string{"CronJob"}, 25, "batch/v1"},
	{"discovery.k8s.io/v1beta1", []string{"EndpointSlice"}, 25, "discovery.k8s.io/v1"},
	{"events.k8s.io/v1beta1", []string{"Event"}, 25, "events.k8s.io/v1"},
	{"node.k8s.io/v1beta1", []string{"RuntimeClass"}, 25, "node.k8s.io/v1"},
	{"policy/v1beta1", []string{"PodDisruptionBudget"}, 25, "policy/v1"},
	{"policy/v1beta1", []string{"PodSecurityPolicy"}, 25, ""},
	{"autoscaling/v2beta2", []string{"HorizontalPodAutoscaler"}, 26, "autoscaling/v2"},
	{"flowcontrol.apiserver.k8s.io/v1beta1", flow, 26, "flowcontrol.apiserver.k8s.io/v1beta3"},
	{"storage.k8s.io/v1beta1", []string{"CSIStorageCapacity"}, 27, "storage.k8s.io/v1"},
	{"flowcontrol.apiserver.k8s.io/v1beta2", flow, 29, "flowcontrol.apiserver.k8s.io/v1"},
	{"flowcontrol.apiserver.k8s.io/v1beta3", flow, 32, "flowcontrol.apiserver.k8s.io/v1"},
}

// Successor returns the API version under which Kubernetes 1.minor serves a kind, and the minor version that removed
// apiVersion. For an API that is not removed it returns apiVersion and 0; for a kind that is gone, "".
func Successor(apiVersion, kind string, minor int) (served string, removedIn int) {
	for _, r := range removals {
		if r.apiVersion == apiVersion && r.minor <= minor && slices.Contains(r.kinds, kind) {
			served, _ = Successor(r.successor, kind, minor)
			return served, r.minor
		}
	}
	return apiVersion, 0
}

// RemovedAPI returns the hazard of an object whose API Kubernetes 1.minor no longer serves, or none.
func RemovedAPI(o Object, minor int) []Hazard {
	served, removedIn := Successor(o.APIVersion, o.Kind, minor)
	if removedIn == 0 {
		return nil
	}
	advice := "its successor is " + served
	if served == "" {
		advice = "the kind has no successor"
	}
	return []Hazard{o.hazard(ruleRemovedAPI, "uses %s, which Kubernetes 1.%d removed; %s", o.APIVersion, removedIn, advice)}
}

// Outdated lists the objects of a manifest whose API some Kubernetes has removed.
func Outdated(manifest string) []Object {
	if !strings.Contains(manifest, "beta") && !strings.Contains(manifest, "alpha") { // Most need no parsing.
		return nil
	}
	return slices.DeleteFunc(Objects(manifest), func(o Object) bool { return RemovedAPI(o, Newest) == nil })
}

// Mapped is an object whose API MapAPIs changed.
type Mapped struct {
	Object Object
	// To is the new API version, or empty if the object was taken out.
	To string
}

// MapAPIs gives each object an API version that Kubernetes 1.minor serves, and takes out those whose kind is gone.
// Bodies are not converted: Helm needs the stored manifest only to find the objects and to compute a patch.
func MapAPIs(manifest string, minor int) (string, []Mapped) {
	var out strings.Builder
	var mapped []Mapped
	for _, doc := range parse(manifest) {
		var changes []Mapped
		var nodes []*yaml.Node
		for _, o := range doc.objects {
			if served, removedIn := Successor(o.APIVersion, o.Kind, minor); removedIn != 0 {
				changes, nodes = append(changes, Mapped{o.Object, served}), append(nodes, o.node)
			}
		}
		if edited, ok := doc.mapAPIs(nodes, changes); ok {
			out.WriteString(edited)
			mapped = append(mapped, changes...)
		} else {
			out.WriteString(doc.text)
		}
	}
	return out.String(), mapped
}

func (d *document) mapAPIs(nodes []*yaml.Node, changes []Mapped) (string, bool) {
	if len(changes) == 0 {
		return "", false
	}
	top := d.root.Content[0]
	if nodes[0] == top {
		if changes[0].To == "" {
			return "", true
		}
		// The common case keeps every other byte.
		lines, line := strings.SplitAfter(d.text, "\n"), field(top, "apiVersion").Line-1
		if from := changes[0].Object.APIVersion; line < len(lines) && strings.Count(lines[line], from) == 1 {
			lines[line] = strings.Replace(lines[line], from, changes[0].To, 1)
			return strings.Join(lines, ""), true
		}
	}
	for i, node := range nodes {
		if changes[i].To != "" {
			field(node, "apiVersion").Value = changes[i].To
		} else if list := field(top, "items"); list != nil {
			list.Content = slices.DeleteFunc(list.Content, func(item *yaml.Node) bool { return item == node })
		}
	}
	encoded, err := yaml.Marshal(d.root)
	return "---\n" + string(encoded), err == nil
}
