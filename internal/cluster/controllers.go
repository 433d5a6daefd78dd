package cluster

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Controllers are the Deployments that matter to a migration.
type Controllers struct {
	Fluxd     []*unstructured.Unstructured
	Operators []Operator
	Tillers   []Tiller
	// Flux is nil if no controller of Flux v2 was found.
	Flux *Flux
}

// Operator is a Helm Operator.
type Operator struct {
	Deployment *unstructured.Unstructured
	// DefaultHelm is "v2" or "v3": the Helm for a HelmRelease with no helmVersion.
	DefaultHelm string
	// Watches is the one namespace that it serves, or empty for all.
	Watches string
}

// Tiller is a Tiller's Deployment, or records that no Deployment accounts for.
type Tiller struct {
	Store Store
	// Deployment is nil if only records were found, as with the tillerless plugin.
	Deployment *unstructured.Unstructured
	// Running is true if it has a pod.
	Running bool
	// Sidecar is true if the Deployment runs other containers too.
	Sidecar bool
}

// Flux is an installation of Flux v2.
type Flux struct {
	Namespace string
	// Version is such as "v2.3.0". It is empty if the controllers lack the label that `flux install` sets.
	Version string
	// Controllers maps each controller's name to its image's tag.
	Controllers map[string]string
}

var fluxControllers = []string{"source-controller", "helm-controller", "kustomize-controller",
	"notification-controller", "image-reflector-controller", "image-automation-controller"}

// FindControllers looks through the Deployments of one namespace, or of all.
func FindControllers(ctx context.Context, src Source, namespace string) (Controllers, error) {
	var c Controllers
	groups := []string{"apps"}
	if _, isDump := src.(*Dump); isDump {
		// Before 1.16, `kubectl get deployments` printed this group.
		groups = append(groups, "extensions")
	}
	for _, group := range groups {
		err := src.Objects(ctx, schema.GroupKind{Group: group, Kind: "Deployment"}, namespace, func(u *unstructured.Unstructured) error {
			var d appsv1.Deployment
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &d); err != nil {
				return &RequestError{Verb: "read", Resource: "deployment", Namespace: u.GetNamespace(), Name: u.GetName(), Err: err}
			}
			for _, container := range d.Spec.Template.Spec.Containers {
				c.add(u, &d, process{container})
			}
			return nil
		})
		if err != nil {
			return c, err
		}
	}
	return c, nil
}

func (c *Controllers) add(u *unstructured.Unstructured, d *appsv1.Deployment, p process) {
	image, tag := p.image()
	alone := len(d.Spec.Template.Spec.Containers) == 1
	switch {
	case p.runs("tiller") || p.Name == "tiller" || (alone && d.Labels["app"] == "helm" && d.Labels["name"] == "tiller"):
		c.Tillers = append(c.Tillers, Tiller{
			Deployment: u, Running: d.Status.Replicas > 0, Sidecar: !alone,
			Store: Store{cmp.Or(p.env("TILLER_NAMESPACE"), d.Namespace), Driver(cmp.Or(p.last("storage"), string(ConfigMaps)))},
		})
	case p.runs("helm-operator") || image == "helm-operator-prerelease":
		// The Operator SDK has an image of the same name.
		if strings.Contains(p.Image, "operator-framework/") {
			return
		}
		enabled := splitList(cmp.Or(strings.Join(p.flag("enabled-helm-versions"), ","), p.env("HELM_VERSION")))
		c.Operators = append(c.Operators, Operator{Deployment: u, DefaultHelm: append(enabled, "v2")[0], Watches: p.last("allow-namespace")})
	case p.runs("fluxd") || image == "flux" || image == "flux-prerelease":
		c.Fluxd = append(c.Fluxd, u)
	case slices.Contains(fluxControllers, image) && (d.Labels["app.kubernetes.io/part-of"] == "flux" || strings.Contains(p.Image, "flux")):
		if c.Flux == nil {
			c.Flux = &Flux{Namespace: d.Namespace, Controllers: map[string]string{}}
		}
		c.Flux.Controllers[image] = tag
		c.Flux.Version = cmp.Or(c.Flux.Version, d.Labels["app.kubernetes.io/version"])
	}
}

// process is a container's command line and environment.
type process struct{ corev1.Container }

func (p process) image() (name, tag string) {
	reference, _, _ := strings.Cut(p.Image, "@")
	name, tag, _ = strings.Cut(path.Base(reference), ":")
	return name, tag
}

func (p process) runs(program string) bool {
	image, _ := p.image()
	return image == program || (len(p.Command) > 0 && path.Base(p.Command[0]) == program)
}

// env is empty for a value from elsewhere. For TILLER_NAMESPACE that is, as a rule, the pod's namespace.
func (p process) env(name string) string {
	for _, variable := range slices.Backward(p.Env) {
		if variable.Name == name {
			return variable.Value
		}
	}
	return ""
}

// flag returns each value of a flag, with one dash or two, after "=" or as a word, also inside `sh -c`.
func (p process) flag(name string) []string {
	line := strings.Join(slices.Concat(p.Command, p.Args), " ")
	for _, variable := range p.Env {
		if variable.ValueFrom == nil {
			line = strings.ReplaceAll(line, "$("+variable.Name+")", variable.Value)
		}
	}
	words := strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(line))
	var values []string
	for i, word := range words {
		key, value, joined := strings.Cut(word, "=")
		if key != "-"+name && key != "--"+name {
			continue
		}
		if !joined && i+1 < len(words) {
			value = words[i+1]
		}
		values = append(values, value)
	}
	return values
}

func (p process) last(name string) string {
	values := append([]string{""}, p.flag(name)...)
	return values[len(values)-1]
}

func splitList(list string) []string {
	return strings.Fields(strings.ReplaceAll(list, ",", " "))
}
