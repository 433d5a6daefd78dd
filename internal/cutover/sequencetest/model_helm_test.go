package sequencetest

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/runtime"
	hapi "k8s.io/helm/pkg/proto/hapi/release"

	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/tiller"
	"fluxmigrate/internal/tiller/tillertest"
)

// helmRelease is a release of the model in one of the two Helms. Its chart has one ConfigMap, with a greeting.
type helmRelease struct {
	*model
	name     string
	inTiller bool
}

// revision is what the model needs of a record.
type revision struct {
	version     int
	status      release.Status
	greeting    string
	description string
}

// operation is an install or an upgrade that has written its pending revision.
type operation struct {
	revision
	isInstall, fails bool
	// attempt is what helm-controller runs it for.
	attempt string
}

func (h helmRelease) configMap() ref { return ref{Kind: "ConfigMap", Namespace: "shop", Name: h.name} }

// records are oldest first.
func (h helmRelease) records() []*object {
	kind, label := kube.Secret, "name"
	if h.inTiller {
		kind, label = kube.Kind{Kind: "ConfigMap"}, "NAME"
	}
	all := slices.DeleteFunc(h.all(kind), func(o *object) bool { return kube.Text(o, "metadata", "labels", label) != h.name })
	slices.SortFunc(all, func(a, b *object) int { return revisionOf(a).version - revisionOf(b).version })
	return all
}

// revisionOf reads only the labels.
func revisionOf(record *object) revision {
	labels := record.GetLabels()
	version, _ := strconv.Atoi(labels["version"] + labels["VERSION"])
	if labels["OWNER"] != "" {
		return revision{version: version, status: tiller.Status(labels["STATUS"])}
	}
	return revision{version: version, status: release.Status(labels["status"])}
}

// latest is zero for a release with no records.
func (h helmRelease) latest() revision {
	if all := h.records(); len(all) > 0 {
		return revisionOf(all[len(all)-1])
	}
	return revision{}
}

// begin returns nil where Helm refuses: during another operation, and for an install over objects that exist.
func (h helmRelease) begin(values any) *operation {
	latest := h.latest()
	if latest.status.IsPending() || (latest.version == 0 && h.objects[h.configMap()] != nil) {
		return nil
	}
	given := values.(map[string]any)
	op := &operation{isInstall: latest.version == 0, fails: given["port"] != nil}
	op.revision = revision{version: latest.version + 1, status: release.StatusPendingUpgrade, greeting: given["greeting"].(string)}
	h.save(op.revision)
	h.greet(op.greeting)
	return op
}

func (h helmRelease) end(op *operation) {
	op.status = release.StatusFailed
	if !op.fails {
		op.status = release.StatusDeployed
		for _, record := range h.records() {
			if revisionOf(record).status == release.StatusDeployed {
				h.setStatus(record, release.StatusSuperseded)
			}
		}
	}
	h.save(op.revision)
}

func (h helmRelease) greet(greeting string) {
	if h.objects[h.configMap()] == nil {
		h.create("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: " + h.name + "}}")
	}
	h.update(h.configMap(), func(o *object) { set(o, greeting, "data", "greeting") })
}

func (h helmRelease) rollBack() {
	h.greet("hi")
	h.end(&operation{revision: revision{version: h.latest().version + 1, greeting: "hi", description: "Rollback"}})
}

// uninstall does nothing for a release with no records.
func (h helmRelease) uninstall() {
	for _, record := range h.records() {
		h.remove(h.configMap())
		h.remove(kube.RefOf(record))
	}
}

func (h helmRelease) manifest(greeting string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  greeting: %s\n", h.name, greeting)
}

func (h helmRelease) save(r revision) {
	if !h.inTiller {
		h.saveInHelm3(&release.Release{
			Name: h.name, Namespace: "shop", Version: r.version, Manifest: h.manifest(r.greeting),
			Info: &release.Info{Status: r.status, Description: r.description}, Chart: &chart.Chart{Metadata: &chart.Metadata{Name: "shop"}},
		})
		return
	}
	code := hapi.Status_Code_value[strings.ToUpper(strings.ReplaceAll(r.status.String(), "-", "_"))]
	stored := tillertest.Revision("shop", h.name, int32(r.version), hapi.Status_Code(code))
	stored.Manifest = h.manifest(r.greeting)
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(tillertest.ConfigMap("kube-system", stored))
	h.store(&object{Object: fields})
}

// zippers spares each record a compressor of its own, which would be most of the test's time.
var zippers = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func (h helmRelease) saveInHelm3(r *release.Release) {
	var packed bytes.Buffer
	zipper := zippers.Get().(*gzip.Writer)
	defer zippers.Put(zipper)
	zipper.Reset(&packed)
	_ = json.NewEncoder(zipper).Encode(r)
	_ = zipper.Close()
	encode := base64.StdEncoding.EncodeToString
	o := &object{Object: map[string]any{"apiVersion": "v1", "kind": "Secret", "type": "helm.sh/release.v1"}}
	o.SetNamespace("shop")
	o.SetName(fmt.Sprintf("sh.helm.release.v1.%s.v%d", r.Name, r.Version))
	o.SetLabels(map[string]string{
		"owner": "helm", "name": r.Name, "version": fmt.Sprint(r.Version), "status": r.Info.Status.String(), "modifiedAt": "1",
	})
	set(o, encode([]byte(encode(packed.Bytes()))), "data", "release")
	h.store(o)
}

func (h helmRelease) setStatus(record *object, status release.Status) {
	if h.inTiller {
		h.save(revision{version: revisionOf(record).version, status: status, greeting: "hi"})
		return
	}
	payload, _ := base64.StdEncoding.DecodeString(kube.Text(record, "data", "release"))
	r, err := tiller.DecodeV3(payload)
	if err != nil {
		panic(err)
	}
	r.Info.Status = status
	h.saveInHelm3(r)
}
