// Package backup frames the files that `storage cleanup` and `cutover` write before they delete anything. A backup is
// JSON with a value on each line: a header, the entries, and a trailer. What an entry holds is its format's business.
//
// Every later release must open every earlier backup. The first wrote only the checksum into the trailer of Tiller's
// backups, and only the count into that of a hand-over's, so Read checks whichever it finds.
package backup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fluxmigrate/internal/cluster"
)

const version = 1

// Format is one kind of backup, whose entries are of type T.
type Format[T any] struct {
	Name string
	// WrittenBy is the command that makes such a file.
	WrittenBy string
}

// Cutover is the format of a hand-over's backups, which `storage restore` reads too. Each entry is one object.
var Cutover = Format[*unstructured.Unstructured]{Name: "migrate-cutover-backup", WrittenBy: "migrate cutover run"}

// Header is a backup's first line.
type Header struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	Created time.Time `json:"created"`
	// Cluster is the ClusterID, if that could be read.
	Cluster string `json:"cluster,omitempty"`
}

type trailer struct {
	// SHA256 is of all earlier lines, and Objects counts the entries.
	SHA256  string `json:"sha256"`
	Objects *int   `json:"objects"`
}

// Writer writes one backup, from one goroutine at a time.
type Writer[T any] struct {
	// Count is the number of entries so far.
	Count   int
	encoder *json.Encoder
	sum     hash.Hash
}

// NewWriter writes the header.
func (f Format[T]) NewWriter(to io.Writer, clusterID string) (*Writer[T], error) {
	w := &Writer[T]{sum: sha256.New()}
	w.encoder = json.NewEncoder(io.MultiWriter(to, w.sum))
	return w, w.encoder.Encode(Header{f.Name, version, time.Now().UTC().Truncate(time.Second), clusterID})
}

// Add writes an entry.
func (w *Writer[T]) Add(entry T) error {
	w.Count++
	return w.encoder.Encode(entry)
}

// End writes the trailer.
func (w *Writer[T]) End() error {
	return w.encoder.Encode(trailer{hex.EncodeToString(w.sum.Sum(nil)), &w.Count})
}

// File is a backup on its way to the disk.
type File[T any] struct {
	*Writer[T]
	format Format[T]
	file   *os.File
}

// Create never overwrites: an earlier backup may be the only copy of what an earlier run deleted.
func (f Format[T]) Create(path, clusterID string) (*File[T], error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	created := &File[T]{format: f, file: file}
	if created.Writer, err = f.NewWriter(file, clusterID); err != nil {
		created.Discard()
		return nil, err
	}
	return created, nil
}

// Close ends the backup, puts it on the disk, and reads it through once.
func (f *File[T]) Close() error {
	if err := errors.Join(f.End(), f.file.Sync(), f.file.Close()); err != nil {
		return err
	}
	// Not every system can sync a folder.
	if dir, err := os.Open(filepath.Dir(f.file.Name())); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	_, err := f.format.ReadFile(f.file.Name(), func(T) {})
	return err
}

// Discard removes a backup for which nothing was deleted.
func (f *File[T]) Discard() {
	_ = f.file.Close()
	_ = os.Remove(f.file.Name())
}

// ReadFile is Read for a file.
func (f Format[T]) ReadFile(path string, each func(T)) (Header, error) {
	if info, err := os.Stat(path); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		return Header{}, fmt.Errorf("%s is a pipe, and a backup is read more than once; save it as a file first", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return Header{}, fmt.Errorf("cannot read the backup: %w", err)
	}
	defer file.Close()
	return f.Read(path, file, each)
}

// Read finds damage only at the end, so read a backup through before acting on it. Errors begin with name.
func (f Format[T]) Read(name string, r io.Reader, each func(T)) (header Header, err error) {
	decoder, sum := json.NewDecoder(r), sha256.New()
	for number := 1; ; number++ {
		var line json.RawMessage
		var entry T
		var end trailer
		// Any other error leaves the line empty, which the cases below refuse.
		if unreadable, ok := errors.AsType[*fs.PathError](decoder.Decode(&line)); ok {
			return header, fmt.Errorf("cannot read the backup: %w", unreadable)
		}
		switch {
		case number == 1:
			if json.Unmarshal(line, &header) != nil || header.Format != f.Name {
				return header, fmt.Errorf("%s:1: not a backup; give the file that `%s` wrote, unchanged", name, f.WrittenBy)
			}
			if header.Version > version {
				return header, fmt.Errorf("%s:1: the backup has format version %d; restore it with a newer migrate", name, header.Version)
			}
		case json.Unmarshal(line, &end) == nil && end != trailer{}:
			if end.SHA256 != "" && end.SHA256 != hex.EncodeToString(sum.Sum(nil)) {
				return header, fmt.Errorf("%s:%d: the checksum does not match, so the backup was changed; use another copy", name, number)
			}
			if end.Objects != nil && *end.Objects != number-2 {
				return header, fmt.Errorf("%s:%d: the backup has lost or gained a line; use another copy", name, number)
			}
			if decoder.More() {
				return header, fmt.Errorf("%s:%d: more follows the end of the backup; restore one backup at a time", name, number+1)
			}
			return header, nil
		case json.Unmarshal(line, &entry) != nil || string(line) == "null":
			return header, fmt.Errorf("%s:%d: the backup is damaged or cut short; use another copy", name, number)
		default:
			each(entry)
		}
		sum.Write(append(line, '\n'))
	}
}

// ClusterID tells one cluster from another. It is the UID of the namespace kube-system.
func ClusterID(ctx context.Context, src cluster.Source) (string, error) {
	namespace, err := src.Metadata(ctx, schema.GroupKind{Kind: "Namespace"}, "", "kube-system")
	if err != nil {
		return "", err
	}
	return string(namespace.UID), nil
}

// ClearServerFields takes out what the server assigned to an object, so that it can be created again.
func ClearServerFields(object metav1.Object) {
	object.SetUID("")
	object.SetResourceVersion("")
	object.SetCreationTimestamp(metav1.Time{})
	object.SetManagedFields(nil)
	object.SetSelfLink("")
	object.SetGeneration(0)
}
