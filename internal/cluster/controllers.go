package cluster

import (
	"cmp"
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fluxmigrate/internal/daemon"
)

// Controllers are the Deployments that matter to a migration.
type Controllers struct {
	Fluxd     []*unstructured.Unstructured
	Operators []Operator
	Tillers   []Tiller
	// Flux is nil if no controller of Flux v2 was found.
	Flux *Flux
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
	// Unreadable is true if its records are in memory, or in a database that is not connected.
	Unreadable bool
	// Database is the name of the database in its --sql-connection-string, or empty if that is not known.
	Database string
}

// LeftOver reports whether a store holds only what a Tiller wrote before it moved to SQL or memory.
func (c Controllers) LeftOver(store Store) bool {
	moved := false
	for _, t := range c.Tillers {
		if t.Store == store {
			return false
		}
		moved = moved || (t.Store.Namespace == store.Namespace && !t.Store.Driver.InCluster())
	}
	return moved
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
				c.add(u, &d, container)
			}
			return nil
		})
		if err != nil {
			return c, err
		}
	}
	for i, t := range c.Tillers {
		c.Tillers[i].Unreadable = !src.Reads(t.Store)
	}
	return c, nil
}

// add takes a name for enough, since to miss an operator or a fluxd that runs is the greater harm.
func (c *Controllers) add(u *unstructured.Unstructured, d *appsv1.Deployment, spec corev1.Container) {
	container := daemon.Read(spec)
	program, _ := container.Program()
	alone := len(d.Spec.Template.Spec.Containers) == 1
	ofFlux := d.Labels["app.kubernetes.io/part-of"] == "flux" || strings.Contains(spec.Image, "flux")
	switch {
	case program == daemon.Tiller || (alone && d.Labels["app"] == "helm" && d.Labels["name"] == "tiller"):
		// A TILLER_NAMESPACE from elsewhere is, as a rule, the pod's namespace.
		namespace := cmp.Or(container.Env["TILLER_NAMESPACE"], d.Namespace)
		store := Store{namespace, cmp.Or(Driver(container.Flags.Last("storage")), ConfigMaps)}
		c.Tillers = append(c.Tillers, Tiller{
			Store: store, Deployment: u, Running: d.Status.Replicas > 0, Sidecar: !alone,
			Database: databaseNameIn(container.Flags.Last("sql-connection-string")),
		})
	case program == daemon.Operator:
		c.Operators = append(c.Operators, operatorOf(u, container))
	case program == daemon.Fluxd && !slices.Contains(c.Fluxd, u):
		c.Fluxd = append(c.Fluxd, u)
	case slices.Contains(fluxControllers, container.ImageName) && ofFlux:
		if c.Flux == nil {
			c.Flux = &Flux{Namespace: d.Namespace, Controllers: map[string]string{}}
		}
		c.Flux.Controllers[container.ImageName] = container.Tag
		c.Flux.Version = cmp.Or(c.Flux.Version, d.Labels["app.kubernetes.io/version"])
	}
}
