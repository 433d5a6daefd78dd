package cluster

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fluxmigrate/internal/tiller"
)

// Driver is where a Helm keeps its records, in the words of Tiller's --storage flag.
type Driver string

// The drivers. Records in memory cannot be read, and those in SQL only after Live.ConnectSQL.
const (
	ConfigMaps Driver = "configmap"
	Secrets    Driver = "secret"
	SQL        Driver = "sql"
	Memory     Driver = "memory"
)

// TillerDrivers are those in which Tiller's records are looked for.
var TillerDrivers = []Driver{ConfigMaps, Secrets, SQL}

// InCluster reports whether the driver's records are objects in the cluster.
func (d Driver) InCluster() bool { return d == ConfigMaps || d == Secrets }

// Resource returns the API resource of a driver whose records are in the cluster, and else the driver's name.
func (d Driver) Resource() string {
	if d.InCluster() {
		return string(d) + "s"
	}
	return string(d)
}

// Store is one place that holds records.
type Store struct {
	Namespace string `json:"namespace"`
	Driver    Driver `json:"driver"`
}

func (s Store) String() string { return s.Namespace + "/" + s.Driver.Resource() }

func (s Store) compare(other Store) int {
	return cmp.Or(cmp.Compare(s.Namespace, other.Namespace), cmp.Compare(s.Driver, other.Driver))
}

// The label selectors of each Helm's records.
const (
	OwnedByTiller = "OWNER=TILLER"
	OwnedByHelm   = "owner=helm"
)

// Query selects records.
type Query struct {
	Store
	Selector string
	// MetadataOnly spares the transfer of the payloads.
	MetadataOnly bool
}

// Record is the ConfigMap, Secret or row that holds one revision.
type Record struct {
	metav1.ObjectMeta
	Driver Driver
	// Payload is the key "release", as Helm wrote it.
	Payload []byte
	// Object is the whole *corev1.ConfigMap or *corev1.Secret. It is nil for a row, and if only metadata was asked for.
	Object metav1.Object
	// File and Line place a record that comes from a dump.
	File string
	Line int
}

// SecretRecord views a Secret as a record.
func SecretRecord(s *corev1.Secret) Record {
	s.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}
	return Record{ObjectMeta: s.ObjectMeta, Driver: Secrets, Payload: s.Data["release"], Object: s}
}

// ConfigMapRecord views a ConfigMap as a record.
func ConfigMapRecord(c *corev1.ConfigMap) Record {
	c.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}
	return Record{ObjectMeta: c.ObjectMeta, Driver: ConfigMaps, Payload: []byte(c.Data["release"]), Object: c}
}

// Store returns where the record is.
func (r Record) Store() Store { return Store{r.Namespace, r.Driver} }

// Entry is what a record's metadata says.
type Entry struct {
	// Key is the record's own name.
	Key             string
	Version         int
	Status          release.Status
	ResourceVersion string
}

// History is the index of one release's records.
type History struct {
	Store Store
	Name  string
	// Entries are ordered by version.
	Entries []Entry
}

// Latest returns the newest entry.
func (h *History) Latest() Entry { return h.Entries[len(h.Entries)-1] }

// Deployed returns the newest deployed entry, which is the one that both Helms use.
func (h *History) Deployed() (Entry, bool) {
	for _, e := range slices.Backward(h.Entries) {
		if e.Status == release.StatusDeployed {
			return e, true
		}
	}
	return Entry{}, false
}

// Index groups the records of either Helm by release, from their metadata alone. The result is ordered by store and
// name. If see is not nil, it is shown each record.
func Index(ctx context.Context, src Source, store Store, selector string, see func(*History, Record)) ([]*History, error) {
	type key struct {
		store Store
		name  string
	}
	byKey := map[key]*History{}
	var all []*History
	err := src.Records(ctx, Query{Store: store, Selector: selector, MetadataOnly: true}, func(r Record) error {
		name, entry := r.entry()
		k := key{r.Store(), name}
		if byKey[k] == nil {
			byKey[k] = &History{Store: k.store, Name: name}
			all = append(all, byKey[k])
		}
		byKey[k].Entries = append(byKey[k].Entries, entry)
		if see != nil {
			see(byKey[k], r)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, h := range all {
		slices.SortFunc(h.Entries, func(a, b Entry) int { return cmp.Or(a.Version-b.Version, cmp.Compare(a.Key, b.Key)) })
	}
	slices.SortFunc(all, func(a, b *History) int { return cmp.Or(a.Store.compare(b.Store), cmp.Compare(a.Name, b.Name)) })
	return all, nil
}

// entry goes by the record's name, as both Helms do when they fetch a revision. A record that is not named like a
// revision has version 0.
func (r Record) entry() (string, Entry) {
	e := Entry{Key: r.Name, ResourceVersion: r.ResourceVersion, Status: tiller.Status(r.Labels["STATUS"])}
	name, label := r.Name, r.Labels["NAME"]
	if r.Labels["owner"] == "helm" {
		name, label, e.Status = strings.TrimPrefix(name, "sh.helm.release.v1."), r.Labels["name"], release.Status(r.Labels["status"])
	}
	if i := strings.LastIndex(name, ".v"); i > 0 {
		if version, err := strconv.Atoi(name[i+2:]); err == nil {
			e.Version = version
			return name[:i], e
		}
	}
	return cmp.Or(label, name), e
}
