package storage

import (
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"fluxmigrate/internal/backup"
	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/tiller"
)

var backupFormat = backup.Format[backupEntry]{Name: "migrate-tiller-backup", WrittenBy: "migrate storage cleanup --write"}

// backupEntry is one release's records, or one Tiller's objects.
type backupEntry struct {
	Release    string                       `json:"release,omitempty"`
	Namespace  string                       `json:"namespace,omitempty"`
	ConfigMaps []*corev1.ConfigMap          `json:"configMaps,omitempty"`
	Secrets    []*corev1.Secret             `json:"secrets,omitempty"`
	Tiller     []*unstructured.Unstructured `json:"tiller,omitempty"`
}

func (e backupEntry) records() []cluster.Record {
	var records []cluster.Record
	for _, configMap := range e.ConfigMaps {
		records = append(records, cluster.ConfigMapRecord(configMap))
	}
	for _, secret := range e.Secrets {
		records = append(records, cluster.SecretRecord(secret))
	}
	return records
}

func (e *backupEntry) add(r cluster.Record) {
	switch object := r.Object.(type) {
	case *corev1.ConfigMap:
		e.ConfigMaps = append(e.ConfigMaps, object)
	case *corev1.Secret:
		e.Secrets = append(e.Secrets, object)
	}
}

func isHelm3(r cluster.Record) bool { return r.Labels["owner"] == "helm" }

// readBackup reads the file of a cleanup, or the release records in that of a hand-over.
func readBackup(path string, each func(backupEntry)) (backup.Header, error) {
	header, err := backupFormat.ReadFile(path, each)
	if header.Format != backup.Cutover.Name {
		return header, err
	}
	// A release's records follow each other.
	var entry backupEntry
	var store cluster.Store
	header, err = backup.Cutover.ReadFile(path, func(o *unstructured.Unstructured) {
		next := recordEntry(o)
		records := next.records()
		if len(records) == 0 {
			return
		}
		if next.Release != entry.Release || records[0].Store() != store {
			each(entry)
			entry, store = next, records[0].Store()
			return
		}
		entry.ConfigMaps, entry.Secrets = append(entry.ConfigMaps, next.ConfigMaps...), append(entry.Secrets, next.Secrets...)
	})
	each(entry)
	return header, err
}

// recordEntry is empty for an object that is no record of either Helm.
func recordEntry(o *unstructured.Unstructured) (e backupEntry) {
	if o == nil || (o.GetLabels()["OWNER"] != "TILLER" && o.GetLabels()["owner"] != "helm") {
		return e
	}
	secret, configMap := &corev1.Secret{}, &corev1.ConfigMap{}
	switch decode := runtime.DefaultUnstructuredConverter.FromUnstructured; {
	case o.GetKind() == "Secret" && decode(o.Object, secret) == nil:
		e.Secrets = append(e.Secrets, secret)
	case o.GetKind() == "ConfigMap" && decode(o.Object, configMap) == nil:
		e.ConfigMaps = append(e.ConfigMaps, configMap)
	default:
		return e
	}
	record := e.records()[0]
	e.Release = record.Labels["NAME"]
	if isHelm3(record) {
		e.Release, e.Namespace = record.Labels["name"], record.Namespace
	} else if stored, err := tiller.Decode(record.Payload); err == nil {
		e.Namespace = stored.Namespace
	}
	return e
}

// backupWriter creates its file with the first entry, so a run with nothing to delete leaves none.
type backupWriter struct {
	path, cluster string

	mutex sync.Mutex
	file  *backup.File[backupEntry]
}

func (b *backupWriter) add(entry backupEntry) (err error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.file == nil {
		if b.file, err = backupFormat.Create(b.path, b.cluster); err != nil {
			return fmt.Errorf("cannot create the backup: %w; choose another file with --backup", err)
		}
	}
	if err := b.file.Add(entry); err != nil {
		return fmt.Errorf("cannot write the backup: %w", err)
	}
	return nil
}
