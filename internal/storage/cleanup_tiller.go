package storage

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/report"
)

// TillerKept is raised for each Tiller that Cleanup was asked to remove, and leaves.
var TillerKept = rules.Declare(rules.Rule{
	ID: "tiller-kept", Severity: report.Blocker, Scope: report.ScopeCluster,
	Title:  "Tiller is not removed",
	Why:    "Something still needs it, or removing its Deployment would remove more than Tiller.",
	Remedy: "Deal with what the message names, and run `migrate storage cleanup --tiller` again.",
})

// removal is one Tiller's Services and Deployment. The Deployment is last, so that another run finds what is left.
type removal struct {
	tiller  cluster.Tiller
	objects []*unstructured.Unstructured
}

func describe(verb string, o *unstructured.Unstructured) string {
	return fmt.Sprintf("%s %s %s/%s", verb, o.GetKind(), o.GetNamespace(), o.GetName())
}

func (c *cleaner) planRemovals(ctx context.Context, index []*cluster.History) ([]removal, error) {
	if !c.opts.RemoveTiller {
		return nil, nil
	}
	if c.unseen != nil {
		return nil, fmt.Errorf("cannot look for Tiller: %w", c.unseen)
	}
	var removals []removal
	for _, t := range c.controllers.Tillers {
		narrowed := len(c.opts.Names) > 0 || c.opts.Namespace != ""
		holds := slices.ContainsFunc(c.jobs, func(j *job) bool { return j.Tiller == t.Store })
		if !c.searches(t.Store) || (narrowed && !holds) || c.keeps(t, index) {
			continue
		}
		r := removal{tiller: t}
		err := c.src.Objects(ctx, schema.GroupKind{Kind: "Service"}, t.Deployment.GetNamespace(),
			func(service *unstructured.Unstructured) error {
				if serves(service, t.Deployment) {
					r.objects = append(r.objects, service)
				}
				return nil
			})
		if err != nil {
			return nil, err
		}
		r.objects = append(r.objects, t.Deployment)
		removals = append(removals, r)
	}
	left := subset.Where(c.controllers.Tillers, func(t cluster.Tiller) bool {
		return !slices.ContainsFunc(removals, func(r removal) bool { return r.tiller == t })
	})
	for _, o := range c.controllers.Operators {
		_, waitsAlready := o.CheckTiller(c.controllers.Tillers)
		if warning, waits := o.CheckTiller(left); waits && !waitsAlready {
			c.findings = append(c.findings, warning)
		}
	}
	return removals, nil
}

// serves spares a Service that selects Tiller's pod only by a label that other pods may share.
func serves(service, deployment *unstructured.Unstructured) bool {
	selector, _, _ := unstructured.NestedStringMap(service.Object, "spec", "selector")
	pods, _, _ := unstructured.NestedStringMap(deployment.Object, "spec", "template", "metadata", "labels")
	named := service.GetName() == deployment.GetName()
	for key, value := range selector {
		if pods[key] != value {
			return false
		}
		named = named || value == "tiller"
	}
	return len(selector) > 0 && named
}

// keeps reports whether a Tiller must stay, and says why in a finding.
func (c *cleaner) keeps(t cluster.Tiller, index []*cluster.History) bool {
	reason := c.reasonToKeep(t, index)
	if reason != "" {
		c.findings = append(c.findings, TillerKept.At("", 0, "Tiller %s/%s %s",
			t.Deployment.GetNamespace(), t.Deployment.GetName(), reason))
	}
	return reason != ""
}

func (c *cleaner) reasonToKeep(t cluster.Tiller, index []*cluster.History) string {
	if t.Unreadable {
		return "keeps its records in " + string(t.Store.Driver) + ", where they cannot be checked"
	}
	if t.Sidecar {
		return "shares its pod with other containers; take it out of the Deployment yourself"
	}
	verified := map[releaseKey]bool{}
	for _, j := range c.jobs {
		verified[releaseKey{j.Tiller, j.Name}] = (j.State == ToDelete || j.State == Unchanged) && !j.blocked()
	}
	var held []string
	elsewhere := map[string]bool{}
	for _, h := range index {
		if h.Store != t.Store {
			elsewhere[h.Name] = true
		} else if !verified[releaseKey{h.Store, h.Name}] {
			held = append(held, h.Name)
		}
	}
	if len(held) > 5 {
		held = append(held[:4], fmt.Sprintf("%d more", len(held)-4))
	}
	if len(held) > 0 {
		return "still holds " + rules.List(held)
	}
	for _, u := range c.users {
		if !elsewhere[u.Names[0]] {
			return "may be needed by " + u.object + ", which uses Helm v2"
		}
	}
	return ""
}

func (c *cleaner) removeTillers(ctx context.Context, removals []removal) error {
	if len(removals) == 0 {
		return nil
	}
	// Deleting took time, in which Tiller may have installed something.
	index, err := c.index(ctx, nil)
	if err != nil {
		return err
	}
	for _, r := range removals {
		if c.keeps(r.tiller, index) {
			continue
		}
		for _, o := range r.objects {
			opts := metav1.DeleteOptions{
				Preconditions: metav1.NewUIDPreconditions(string(o.GetUID())), PropagationPolicy: new(metav1.DeletePropagationBackground),
			}
			err := c.writer.live.Request(ctx, "delete", o.GroupVersionKind(), o.GetNamespace(), o.GetName(),
				func(objects dynamic.ResourceInterface) error { return objects.Delete(ctx, o.GetName(), opts) })
			if err != nil && !apierrors.IsNotFound(err) {
				c.result.Partial = !cluster.Refused(err)
				return err
			}
			c.result.Actions = append(c.result.Actions, describe("removed", o))
		}
	}
	return nil
}
