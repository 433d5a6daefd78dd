package storage

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/hazard"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	ruleMapped = rules.Declare(rules.Rule{
		ID: "api-mapped", Severity: report.Note,
		Title: "An API in the stored manifest is replaced by its successor",
		Why: "Helm v3 can now upgrade the release. Only apiVersion is changed, so a rollback to this revision fails " +
			"where the new API has other fields, as for an Ingress. A kind with no successor is taken out.",
		Remedy: "Upgrade to a chart version that renders the current API.",
	})
	ruleOwnership = rules.Declare(rules.Rule{
		ID: "ownership-missing", Severity: report.Note,
		Title: "Live objects lack Helm v3's ownership metadata",
		Why: "An object in the stored manifest gains it on the first upgrade. But if that upgrade also changes the " +
			"object's apiVersion, Helm v3 takes it for someone else's, and stops.",
		Remedy: "Convert with --adopt, which adds a label and two annotations and restarts no pod.",
	})
	ruleForeign = rules.Declare(rules.Rule{
		ID: "object-of-another-release", Severity: report.Warning,
		Title:  "A live object belongs to another Helm v3 release",
		Why:    "Both releases would change it, and uninstalling either deletes it. --adopt leaves it alone.",
		Remedy: "Take the object out of one of the two charts, with helm.sh/resource-policy: keep on it meanwhile.",
	})
)

const (
	managedBy        = "app.kubernetes.io/managed-by"
	releaseName      = "meta.helm.sh/release-name"
	releaseNamespace = "meta.helm.sh/release-namespace"
)

// mapRelease maps the APIs of the manifest and the hooks.
func mapRelease(rel *release.Release, minor int) []hazard.Mapped {
	var all []hazard.Mapped
	rel.Manifest, all = hazard.MapAPIs(rel.Manifest, minor)
	rel.Hooks = slices.DeleteFunc(rel.Hooks, func(hook *release.Hook) bool {
		if hook == nil {
			return true
		}
		var mapped []hazard.Mapped
		hook.Manifest, mapped = hazard.MapAPIs(hook.Manifest, minor)
		all = append(all, mapped...)
		return len(mapped) > 0 && hook.Manifest == ""
	})
	return all
}

func (c *converter) mapAPIs(j *job, h *history, kept []*revision) {
	for _, r := range kept {
		for _, m := range mapRelease(r.release, c.minor) {
			if r == h.current() {
				j.findings = append(j.findings, MappedFinding(m, j.file, j.line))
			}
		}
	}
}

type liveObject struct {
	kind            schema.GroupKind
	namespace, name string
}

// inspect reports what could break the first upgrade. With Adopt, it returns the objects that lack an owner.
func (c *converter) inspect(ctx context.Context, j *job, rel *release.Release) ([]liveObject, error) {
	var unowned []liveObject
	var names, unchecked []string
	protected := map[hazard.Object]bool{}
	for _, o := range hazard.Objects(rel.Manifest) {
		served, _ := hazard.Successor(o.APIVersion, o.Kind, max(c.serverMinor, 16))
		object := liveObject{schema.FromAPIVersionAndKind(served, o.Kind).GroupKind(), cmp.Or(o.Namespace, j.Namespace), o.Name}
		live, err := c.ownership.read(ctx, object)
		switch {
		case err == nil && !live.exists:
			continue
		case cluster.Refused(err) && !c.opts.Adopt, apierrors.IsServiceUnavailable(err):
			unchecked = append(unchecked, err.Error())
			continue
		case err != nil:
			return nil, err
		}
		protected[o] = live.keep
		name, namespace := live.release, live.namespace
		if cmp.Or(name, j.Name) != j.Name || cmp.Or(namespace, j.Namespace) != j.Namespace {
			j.raise(ruleForeign, "%s belongs to %s/%s", o, namespace, name)
		} else if name == "" || namespace == "" || !live.managed {
			unowned, names = append(unowned, object), append(names, o.String())
		}
	}
	for _, reason := range slices.Compact(slices.Sorted(slices.Values(unchecked))) {
		j.raise(ruleUnchecked, "the ownership of live objects is unknown: %s", reason)
	}
	documents := []string{rel.Manifest}
	for _, hook := range rel.Hooks {
		if hook != nil {
			documents = append(documents, "# Source: "+hook.Path+"\n"+hook.Manifest)
		}
	}
	for _, found := range hazard.Check(strings.Join(documents, "\n---\n"), c.minor) {
		if found.Rule != hazard.TemplatedCRD || !protected[found.Object] {
			j.findings = append(j.findings, found.Finding(j.file, j.line))
		}
	}
	if c.opts.Adopt {
		return unowned, nil
	}
	if len(names) > 3 {
		names = append(names[:2], fmt.Sprintf("%d more", len(names)-2))
	}
	if len(names) > 0 {
		j.raise(ruleOwnership, "%s", rules.List(names))
	}
	return nil, nil
}

// adopt touches only the object's own metadata, never a pod template.
func (w *writer) adopt(ctx context.Context, j *job, o liveObject) error {
	patch, err := json.Marshal(map[string]map[string]map[string]string{"metadata": {
		"labels":      {managedBy: "Helm"},
		"annotations": {releaseName: j.Name, releaseNamespace: j.Namespace},
	}})
	if err != nil {
		return err
	}
	return w.live.Request(ctx, "patch", o.kind.WithVersion(""), o.namespace, o.name, func(objects dynamic.ResourceInterface) error {
		patched, err := objects.Patch(ctx, o.name, types.MergePatchType, patch, metav1.PatchOptions{})
		if err == nil && (patched.GetLabels()[managedBy] != "Helm" || patched.GetAnnotations()[releaseName] != j.Name) {
			j.raise(ruleReadBack, "%s %s did not keep its ownership metadata", o.kind.Kind, o.name)
		}
		return err
	})
}
