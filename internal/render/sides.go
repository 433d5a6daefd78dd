package render

import (
	"fmt"
	"slices"

	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/helmvalues"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/verify"
)

// operatorJob returns what the Helm Operator renders for a legacy release. holder has its chart if that has moved.
func (r *Renderer) operatorJob(release fluxmodel.Release, holder side) (job, error) {
	j, err := r.prepareLegacy(release, holder)
	if err != nil {
		return j, err
	}
	j.Helm = fluxmodel.OperatorHelm(r.repo, release, j.Chart.Metadata)
	j.Helm2 = j.Helm == helmvalues.Tiller
	return j, nil
}

// controllerJob returns what helm-controller renders for the later release of a pair.
func (r *Renderer) controllerJob(later side, p verify.Pair) (job, error) {
	p.After.Chart = laterChart(p)
	j, err := r.prepare(later, p.After)
	if err != nil {
		return j, fmt.Errorf("after the migration, %w", err)
	}
	o := p.After.Object
	j.BuildMetadata = p.After.Chart.BuildMetadata()
	j.forController(fluxmodel.PostRendering{
		Spec: manifest.Get(o.Read(), "spec"), Namespace: o.Namespace(), Name: o.ID.Name, Target: p.After.Target,
	})
	return j, nil
}

// forController makes a job render as the helm-controller of a target does.
func (j *job) forController(post fluxmodel.PostRendering) {
	j.Helm, j.CheckSchema = fluxmodel.ControllerHelm(post.Target), fluxmodel.ChecksSchema(post.Spec, post.Target)
	j.post = &post
}

// render runs the chart, and then the post-renderers. With an error, the rendering holds what was found before it.
func (j job) render() (*rendering, error) {
	capabilities := *j.Capabilities
	capabilities.HelmVersion.Version = "v" + j.Helm.Minor() // A program that links Helm gets no patch number.
	j.Capabilities = &capabilities
	result, err := j.runner.Run(j.Job)
	documents := fluxmodel.Documents(result.Files, j.Helm)
	r := newRendering(documents)
	r.schema = result.Schema
	if err != nil || j.post == nil {
		return r, err
	}
	if !j.asWritten {
		documents, r.refusals = j.post.Read(documents)
		read := objectsOf(documents)
		r.rewrites, r.objects = differences(r, &rendering{objects: read}, false), read
	}
	for _, o := range r.objects {
		if j.post.FailsAsUpgradeHook(o.data) {
			r.failingHooks = append(r.failingHooks, "a "+textAt(o.data, "kind")+" hook that has only a generateName")
		}
	}
	if len(r.refusals) > 0 || !j.post.Changes() {
		return r, nil
	}
	return r, r.patch(j.post)
}

func (r *rendering) patch(post *fluxmodel.PostRendering) error {
	var data []map[string]any
	for _, o := range r.objects {
		data = append(data, o.data)
	}
	patched, err := post.Patch(data)
	for i := range patched {
		r.objects[i].data = patched[i]
	}
	r.objects = slices.DeleteFunc(r.objects, func(o object) bool { return o.data == nil })
	return err
}

// Prediction is the revision that Helm stores for one side of a release. The objects may hold secret values.
type Prediction struct {
	// Objects are those of the manifest, with Lists opened.
	Objects, Hooks []map[string]any
	// Err says why the chart was not rendered, or why the upgrade fails before it stores a revision.
	Err error
}

// Predict returns what an upgrade stores under the operator, and under the target's helm-controller.
func (r *Renderer) Predict(after *inventory.Repository, p verify.Pair) (was, is Prediction) {
	later := newSide(after, r.repo)
	return predict(r.operatorJob(p.Before, later)), predict(r.controllerJob(later, p))
}

func predict(j job, err error) Prediction {
	if err != nil {
		return Prediction{Err: err}
	}
	if j.post == nil {
		j.CheckSchema = !j.Helm2
	}
	rendered, err := j.render()
	if failures := rendered.failures(); len(failures) > 0 {
		err = fmt.Errorf("it fails on %s", failures[0])
	}
	if err != nil {
		return Prediction{Err: err}
	}
	for i := 0; j.post != nil && i < len(rendered.objects); i++ {
		rendered.objects[i].data = j.post.Label(rendered.objects[i].data)
	}
	objects, hooks := rendered.stored(j.Helm)
	return Prediction{Objects: objects, Hooks: hooks}
}

// stored tells the hooks from the manifest's objects.
func (r *rendering) stored(helm helmvalues.Version) (objects, hooks []map[string]any) {
	for _, o := range r.objects {
		switch events := fluxmodel.HookEvents(o.data); {
		case events == nil:
			objects = append(objects, o.data)
		case fluxmodel.StoresHook(events, helm):
			hooks = append(hooks, o.data)
		}
	}
	return objects, hooks
}
