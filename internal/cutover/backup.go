package cutover

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fluxmigrate/internal/cluster"
)

const (
	backupFormat  = "migrate-cutover-backup"
	backupVersion = 1
	backupKey     = "backup.jsonl"
)

// A backup is JSON, a value on each line: this header, the objects, and this trailer.
type backupHeader struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	// Cluster is the UID of the namespace kube-system.
	Cluster string `json:"cluster,omitempty"`
}

type backupTrailer struct {
	Objects *int `json:"objects"`
}

// writeBackup writes what fill passes to add, in a form that can be created again.
func writeBackup(w io.Writer, clusterID string, fill func(add func(*object) error) error) error {
	enc, count := json.NewEncoder(w), 0
	if err := enc.Encode(backupHeader{backupFormat, backupVersion, clusterID}); err != nil {
		return err
	}
	err := fill(func(o *object) error {
		o = o.DeepCopy()
		for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"} {
			unstructured.RemoveNestedField(o.Object, "metadata", field)
		}
		count++
		return enc.Encode(o.Object)
	})
	if err != nil {
		return err
	}
	return enc.Encode(backupTrailer{&count})
}

func readBackup(r io.Reader, each func(*object)) error {
	dec := json.NewDecoder(r)
	var header backupHeader
	if err := dec.Decode(&header); err != nil || header.Format != backupFormat {
		return errors.New("it is no backup of a hand-over")
	}
	if header.Version > backupVersion {
		return fmt.Errorf("its format is version %d, and this migrate reads up to %d; use a newer migrate", header.Version, backupVersion)
	}
	for count := 0; ; count++ {
		var line json.RawMessage
		if err := dec.Decode(&line); err != nil {
			return fmt.Errorf("it is cut short or damaged at line %d", count+2)
		}
		if o := (&object{}); o.UnmarshalJSON(line) == nil {
			each(o)
			continue
		}
		var trailer backupTrailer
		if json.Unmarshal(line, &trailer) != nil || trailer.Objects == nil || *trailer.Objects != count {
			return fmt.Errorf("it is damaged at line %d", count+2)
		}
		return nil
	}
}

// unusedBackup numbers the name of a file that this hand-over has written, so that the same command can run again.
func (j *journal) unusedBackup(given string) string {
	name, extension := given, filepath.Ext(given)
	for n := 2; ; n++ {
		full, _ := filepath.Abs(name) // backUp reports it.
		_, err := os.Stat(name)
		if err != nil || !slices.ContainsFunc(j.Backups, func(b string) bool { return strings.HasPrefix(b, full+" by ") }) {
			return name
		}
		name = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(given, extension), n, extension)
	}
}

// backUp creates the file, and reads it back. It returns the file's full path.
func (s *session) backUp(ctx context.Context, refs []Ref, histories []*cluster.History) (name string, err error) {
	id, err := s.clusterID(ctx)
	if err != nil {
		return "", err
	}
	if name, err = filepath.Abs(s.Backup); err != nil {
		return "", err
	}
	f, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", fmt.Errorf("cannot create the backup, and nothing is done without it: %w; pass another --backup", err)
	}
	for _, h := range histories {
		kind := "ConfigMap"
		if h.Store.Driver == cluster.Secrets {
			kind = "Secret"
		}
		for _, e := range h.Entries {
			refs = append(refs, Ref{Kind: kind, Namespace: h.Store.Namespace, Name: e.Key})
		}
	}
	w, count := bufio.NewWriter(f), 0
	err = writeBackup(w, id, func(add func(*object) error) error {
		for _, r := range refs {
			o, err := s.get(ctx, r)
			if o != nil {
				err = add(o)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = errors.Join(w.Flush(), f.Sync())
	}
	if err == nil {
		err = readBackup(io.NewSectionReader(f, 0, 1<<62), func(*object) { count++ })
	}
	if err = errors.Join(err, f.Close()); err != nil {
		_ = os.Remove(name)
		return "", fmt.Errorf("cannot write the backup, and nothing is done without it: %w", err)
	}
	s.say("Backed up %s to %s.", plural(count, "object"), s.Backup)
	return name, nil
}

// copyRef is the Secret with a legacy object, from which any machine can roll back.
func (s *session) copyRef(legacy Ref) Ref {
	sum := sha256.Sum256([]byte(legacy.Group + "/" + legacy.key()))
	return Ref{Kind: "Secret", Namespace: s.Namespace, Name: fmt.Sprintf("%s-%x", journalName, sum[:8])}
}

func (s *session) keepCopy(ctx context.Context, legacy *object) error {
	var raw bytes.Buffer
	if err := writeBackup(&raw, "", func(add func(*object) error) error { return add(legacy) }); err != nil {
		return err
	}
	secret := own("v1", s.copyRef(refOf(legacy)))
	secret.SetAnnotations(map[string]string{"kubernetes.io/description": "For `migrate cutover rollback`: " + refOf(legacy).String()})
	secret.Object["data"] = map[string]any{backupKey: base64.StdEncoding.EncodeToString(raw.Bytes())}
	old, err := s.get(ctx, refOf(secret))
	if err != nil {
		return err
	}
	return s.put(ctx, secret, old != nil)
}

// copyOf looks in the cluster, and then in the file of --from-backup. It returns nil if neither has the object.
func (s *session) copyOf(ctx context.Context, legacy Ref) (found *object, err error) {
	secret, err := s.get(ctx, s.copyRef(legacy))
	if err != nil {
		return nil, err
	}
	from, raw := s.FromBackup, []byte(nil)
	switch {
	case secret != nil:
		from = refOf(secret).String()
		raw, err = base64.StdEncoding.DecodeString(text(secret, "data", backupKey))
	case s.FromBackup != "":
		raw, err = s.ownBackup(ctx)
	default:
		return nil, nil
	}
	if err == nil {
		err = readBackup(bytes.NewReader(raw), func(o *object) {
			if refOf(o) == legacy {
				found = o
			}
		})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", from, err)
	}
	return found, nil
}

// ownBackup refuses the file of another cluster, whose objects may have the same names and other values.
func (s *session) ownBackup(ctx context.Context) ([]byte, error) {
	raw, err := os.ReadFile(s.FromBackup)
	if err != nil {
		return nil, err
	}
	id, err := s.clusterID(ctx)
	var header backupHeader
	if err == nil && json.NewDecoder(bytes.NewReader(raw)).Decode(&header) == nil && header.Format == backupFormat && header.Cluster != id {
		err = errors.New("it is the backup of another cluster")
	}
	return raw, err
}
