package storage

import (
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fluxmigrate/internal/backup"
	"fluxmigrate/internal/cluster"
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
