package storage

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fluxmigrate/internal/cluster"
)

// A backup is lines of JSON: a header, the entries, and a trailer. Every later release must open every earlier version.
const (
	backupFormat  = "migrate-tiller-backup"
	backupVersion = 1
)

type backupHeader struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	Created time.Time `json:"created"`
	// Cluster is the UID of kube-system, if that could be read.
	Cluster string `json:"cluster,omitempty"`
}

// backupEntry is one release's records, one Tiller's objects, or the trailer.
type backupEntry struct {
	Release    string                       `json:"release,omitempty"`
	Namespace  string                       `json:"namespace,omitempty"`
	ConfigMaps []*corev1.ConfigMap          `json:"configMaps,omitempty"`
	Secrets    []*corev1.Secret             `json:"secrets,omitempty"`
	Tiller     []*unstructured.Unstructured `json:"tiller,omitempty"`
	// SHA256 is of all earlier lines.
	SHA256 string `json:"sha256,omitempty"`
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

// clusterID is empty if the namespace may not be read.
func clusterID(ctx context.Context, src cluster.Source) (string, error) {
	namespace, err := src.Metadata(ctx, schema.GroupKind{Kind: "Namespace"}, "", "kube-system")
	if cluster.Refused(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return string(namespace.UID), nil
}

// backupWriter creates its file with the first entry, so a run with nothing to delete leaves none.
type backupWriter struct {
	path, cluster string

	mutex sync.Mutex
	file  *os.File
	sum   hash.Hash
}

func (b *backupWriter) add(entry backupEntry) (err error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.file == nil {
		// An earlier backup may be the only copy of what an earlier run deleted.
		if b.file, err = os.OpenFile(b.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
			return fmt.Errorf("cannot create the backup: %w; choose another file with --backup", err)
		}
		b.sum = sha256.New()
		err = b.line(backupHeader{backupFormat, backupVersion, time.Now().UTC().Truncate(time.Second), b.cluster})
	}
	return errors.Join(err, b.line(entry))
}

func (b *backupWriter) line(value any) error {
	if err := json.NewEncoder(io.MultiWriter(b.file, b.sum)).Encode(value); err != nil {
		return fmt.Errorf("cannot write the backup: %w", err)
	}
	return nil
}

// seal ends the file, puts it on the disk, and reads it through once.
func (b *backupWriter) seal() error {
	if err := errors.Join(b.line(backupEntry{SHA256: hex.EncodeToString(b.sum.Sum(nil))}), b.file.Sync(), b.file.Close()); err != nil {
		return err
	}
	// Not every system can sync a folder.
	if dir, err := os.Open(filepath.Dir(b.path)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	_, err := readBackup(b.path, func(backupEntry) error { return nil })
	return err
}

// discard removes a backup for which nothing was deleted.
func (b *backupWriter) discard() {
	if b.file != nil {
		_ = b.file.Close()
		_ = os.Remove(b.path)
	}
}

// readBackup finds damage only at the end, so read a file through before acting on it.
func readBackup(path string, each func(backupEntry) error) (backupHeader, error) {
	var header backupHeader
	file, err := os.Open(path)
	if err != nil {
		return header, fmt.Errorf("cannot read the backup: %w", err)
	}
	defer file.Close()
	reader, sum := bufio.NewReader(file), sha256.New()
	for number := 1; ; number++ {
		line, err := reader.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return header, fmt.Errorf("cannot read the backup: %w", err)
		}
		var entry backupEntry
		switch {
		case number == 1:
			if json.Unmarshal(line, &header) != nil || header.Format != backupFormat {
				return header, fmt.Errorf("%s:1: not a backup; give the file that `migrate storage cleanup --write` wrote, unchanged", path)
			}
			if header.Version > backupVersion {
				return header, fmt.Errorf("%s:1: the backup has format version %d; restore it with a newer migrate", path, header.Version)
			}
		case json.Unmarshal(line, &entry) != nil:
			return header, fmt.Errorf("%s:%d: the backup is damaged or cut short; use another copy", path, number)
		case entry.SHA256 != "":
			if entry.SHA256 != hex.EncodeToString(sum.Sum(nil)) {
				return header, fmt.Errorf("%s:%d: the checksum does not match, so the backup was changed; use another copy", path, number)
			}
			if rest, _ := reader.Peek(1); len(rest) > 0 {
				return header, fmt.Errorf("%s:%d: more follows the end of the backup; restore one backup at a time", path, number+1)
			}
			return header, nil
		default:
			if err := each(entry); err != nil {
				return header, err
			}
		}
		sum.Write(line)
	}
}
