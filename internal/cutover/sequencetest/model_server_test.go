package sequencetest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/kubetest"
)

type (
	object = kube.Object
	ref    = kube.Ref
)

// This file is the model's API server. It has what the hand-over's safety rests on, and client-go's object tracker lacks:
// resource versions, UIDs, generations, preconditions and finalizers.

func (m *model) served() (all []schema.GroupVersionKind) {
	add := func(apiVersion string, kinds ...string) {
		for _, kind := range kinds {
			all = append(all, schema.FromAPIVersionAndKind(apiVersion, kind))
		}
	}
	add("v1", "Namespace", "ConfigMap", "Secret", "Pod")
	add("apps/v1", "Deployment")
	add("coordination.k8s.io/v1", "Lease")
	add("helm.fluxcd.io/v1", "HelmRelease")
	for _, kind := range append([]string{fluxapi.HelmRelease, fluxapi.Kustomization}, sourceKinds...) {
		if m.installed {
			add(m.flux.APIVersion(kind), kind)
		}
	}
	return all
}

func plural(kind string) string { return strings.Replace(strings.ToLower(kind)+"s", "ys", "ies", 1) }

// all returns the objects of a kind, in a fixed order.
func (m *model) all(kind kube.Kind) (found []*object) {
	for r, o := range m.objects {
		if r.GroupKind() == kind {
			found = append(found, o)
		}
	}
	slices.SortFunc(found, func(a, b *object) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return found
}

// store keeps a new object, or a new version of one. Stored objects never change.
func (m *model) store(o *object) *object {
	r, old := kube.RefOf(o), m.objects[kube.RefOf(o)]
	if reflect.DeepEqual(o, old) {
		return old
	}
	m.version++
	o.SetResourceVersion(fmt.Sprint(m.version))
	if old == nil {
		o.SetUID(types.UID(fmt.Sprint("uid-", m.version)))
		o.SetCreationTimestamp(metav1.Now())
		o.SetGeneration(1)
	} else {
		o.SetUID(old.GetUID())
		o.SetCreationTimestamp(old.GetCreationTimestamp())
		o.SetGeneration(old.GetGeneration())
		if !reflect.DeepEqual(o.Object["spec"], old.Object["spec"]) {
			o.SetGeneration(old.GetGeneration() + 1)
		}
	}
	m.objects[r] = o
	if o.GetDeletionTimestamp() != nil && len(o.GetFinalizers()) == 0 {
		delete(m.objects, r)
		m.operatorSeesDeletion(o)
	}
	return o
}

func (m *model) update(r ref, change func(*object)) {
	if o := m.objects[r].DeepCopy(); o != nil {
		change(o)
		m.store(o)
	}
}

func (m *model) remove(r ref) {
	m.update(r, func(o *object) { o.SetDeletionTimestamp(cmp.Or(o.GetDeletionTimestamp(), new(metav1.Now()))) })
}

// applied returns an object as it is after someone applies a manifest. What others have set stays.
func (m *model) applied(manifest *object) *object {
	o, live := manifest.DeepCopy(), m.objects[kube.RefOf(manifest)].DeepCopy()
	if live == nil {
		return o
	}
	if o.Object["spec"] == nil {
		return live // The apply only shares a finalizer.
	}
	if kube.Suspended(live) {
		set(o, true, "spec", "suspend")
	}
	live.Object["spec"] = o.Object["spec"]
	live.SetLabels(labels.Merge(live.GetLabels(), o.GetLabels()))
	live.SetAnnotations(labels.Merge(live.GetAnnotations(), o.GetAnnotations()))
	return live
}

// RoundTrip answers a request. After a write, the controllers may get a turn before the answer arrives.
func (m *model) RoundTrip(r *http.Request) (*http.Response, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	answer, err := m.answer(r)
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		refusal.ErrStatus.APIVersion, refusal.ErrStatus.Kind = "v1", "Status"
		w.WriteHeader(int(refusal.ErrStatus.Code))
		answer = refusal.ErrStatus
	} else if err != nil {
		return nil, err
	}
	err = json.NewEncoder(w).Encode(answer)
	if kubetest.IsWrite(r) && !isLease(r) && m.random.IntN(3) == 0 {
		m.turn()
	}
	return w.Result(), err
}

func (m *model) answer(r *http.Request) (any, error) {
	switch r.URL.Path {
	case "/version":
		return kube.Fields{"gitVersion": fmt.Sprintf("v1.%d.0", m.flux.KubernetesMinor())}, nil
	case "/api":
		return metav1.APIVersions{Versions: []string{"v1"}}, nil
	case "/apis":
		return m.groups(), nil
	case "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews":
		return parse("{apiVersion: authorization.k8s.io/v1, kind: SelfSubjectAccessReview, status: {allowed: true}}")[0], nil
	}
	parts := strings.Split(strings.Replace(r.URL.Path, "/api/", "/apis//", 1), "/")[2:]
	version, parts := schema.GroupVersion{Group: parts[0], Version: parts[1]}, parts[2:]
	kinds := slices.DeleteFunc(m.served(), func(kind schema.GroupVersionKind) bool { return kind.GroupVersion() != version })
	if len(parts) == 0 {
		return resources(version, kinds), nil
	}
	target := ref{Group: version.Group}
	if len(parts) > 2 {
		target.Namespace, parts = parts[1], parts[2:]
	}
	i := slices.IndexFunc(kinds, func(kind schema.GroupVersionKind) bool { return plural(kind.Kind) == parts[0] })
	if i < 0 {
		return nil, notFound(parts[0], "")
	}
	target.Kind, target.Name = kinds[i].Kind, strings.Join(parts[1:], "/")
	if r.Method == http.MethodGet {
		return m.read(r, kinds[i], target)
	}
	return m.write(r, target)
}

func (m *model) groups() (list metav1.APIGroupList) {
	versions := map[string]schema.GroupVersion{}
	for _, kind := range m.served() {
		versions[kind.GroupVersion().String()] = kind.GroupVersion()
	}
	delete(versions, "v1")
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		version := metav1.GroupVersionForDiscovery{GroupVersion: name, Version: versions[name].Version}
		group := metav1.APIGroup{Name: versions[name].Group, PreferredVersion: version, Versions: []metav1.GroupVersionForDiscovery{version}}
		list.Groups = append(list.Groups, group)
	}
	return list
}

func resources(version schema.GroupVersion, kinds []schema.GroupVersionKind) metav1.APIResourceList {
	list := metav1.APIResourceList{GroupVersion: version.String()}
	for _, kind := range kinds {
		resource := metav1.APIResource{Name: plural(kind.Kind), Kind: kind.Kind, Namespaced: kind.Kind != "Namespace"}
		list.APIResources = append(list.APIResources, resource)
	}
	return list
}

func notFound(resource, name string) error {
	return apierrors.NewNotFound(schema.GroupResource{Resource: resource}, name)
}

func (m *model) read(r *http.Request, kind schema.GroupVersionKind, target ref) (any, error) {
	shown := func(o *object) map[string]any { return o.Object }
	if strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata") {
		kind = metav1.SchemeGroupVersion.WithKind("PartialObjectMetadata")
		shown = func(o *object) map[string]any {
			return kube.Fields{"apiVersion": kind.GroupVersion().String(), "kind": kind.Kind, "metadata": o.Object["metadata"]}
		}
	}
	if o := m.objects[target]; o != nil {
		return shown(o), nil
	}
	if target.Name != "" {
		return nil, notFound(plural(target.Kind), target.Name)
	}
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	if err != nil {
		return nil, err
	}
	items := []map[string]any{}
	for _, o := range m.all(target.GroupKind()) {
		if (target.Namespace == "" || o.GetNamespace() == target.Namespace) && selector.Matches(labels.Set(o.GetLabels())) {
			items = append(items, shown(o))
		}
	}
	return kube.Fields{"apiVersion": kind.GroupVersion().String(), "kind": kind.Kind + "List", "items": items}, nil
}

func (m *model) write(r *http.Request, target ref) (any, error) {
	body, err := jsonBody(r)
	if err != nil {
		return nil, err
	}
	live, contentType := m.objects[target], types.PatchType(r.Header.Get("Content-Type"))
	isApply := contentType == types.ApplyYAMLPatchType
	switch {
	case live == nil && r.Method != http.MethodPost && !isApply:
		return nil, notFound(plural(target.Kind), target.Name)
	case r.Method == http.MethodDelete:
		return live, m.removeIfUnchanged(live, body)
	case r.Method == http.MethodPatch && !isApply:
		// The model's objects have no list that a strategic patch would merge.
		stored, _ := json.Marshal(live)
		if body, err = jsonpatch.MergePatch(stored, body); err != nil {
			return nil, err
		}
	}
	o := &object{}
	if err := o.UnmarshalJSON(body); err != nil {
		return nil, err
	}
	o.SetNamespace(target.Namespace)
	if isApply {
		o = m.applied(o)
	}
	resource := schema.GroupResource{Resource: plural(target.Kind)}
	switch {
	case target.Namespace != "" && m.objects[ref{Kind: "Namespace", Name: target.Namespace}] == nil:
		return nil, notFound("namespaces", target.Namespace)
	case r.Method == http.MethodPost && m.objects[kube.RefOf(o)] != nil:
		return nil, apierrors.NewAlreadyExists(resource, o.GetName())
	case live != nil && o.GetResourceVersion() != "" && o.GetResourceVersion() != live.GetResourceVersion():
		return nil, apierrors.NewConflict(resource, o.GetName(), errors.New("it has changed"))
	case r.URL.Query().Has("dryRun"):
		return o, nil
	case r.Method == http.MethodPost && target.Group != "":
		delete(o.Object, "status")
	}
	return m.store(o), nil
}

func (m *model) removeIfUnchanged(live *object, body []byte) error {
	var opts metav1.DeleteOptions
	if err := json.Unmarshal(body, &opts); err != nil {
		return err
	}
	if p := opts.Preconditions; p != nil && p.ResourceVersion != nil && *p.ResourceVersion != live.GetResourceVersion() {
		return apierrors.NewConflict(schema.GroupResource{Resource: plural(live.GetKind())}, live.GetName(), errors.New("it has changed"))
	}
	m.remove(kube.RefOf(live))
	return nil
}

// jsonBody also takes the protobuf of the typed clients.
func jsonBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil || r.Header.Get("Content-Type") != runtime.ContentTypeProtobuf {
		return body, err
	}
	typed, kind, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if err != nil {
		return nil, err
	}
	typed.GetObjectKind().SetGroupVersionKind(*kind)
	return json.Marshal(typed)
}
