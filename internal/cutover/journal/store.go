package journal

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"fluxmigrate/internal/cutover/kube"
)

// Store is the journal's ConfigMap. Save assumes that the Lease has been held since Load.
type Store struct {
	Client    *kube.Client
	Namespace string
	exists    bool
}

// Ref names the journal's ConfigMap.
func Ref(namespace string) kube.Ref {
	return kube.Ref{Kind: "ConfigMap", Namespace: namespace, Name: Name}
}

// Load returns a journal that is NotStarted if the cluster has none.
func (s *Store) Load(ctx context.Context) (*Journal, error) {
	o, err := s.Client.Get(ctx, Ref(s.Namespace))
	s.exists = o != nil
	if o == nil {
		return &Journal{Version: version, Phase: NotStarted}, err
	}
	return FromObject(o)
}

// IsJournal reports whether an object is a journal's ConfigMap.
func IsJournal(o *kube.Object) bool { return kube.RefOf(o) == Ref(o.GetNamespace()) }

// FromObject reads a journal's ConfigMap, as the cluster or a backup has it.
func FromObject(o *kube.Object) (*Journal, error) {
	raw := []byte(kube.Text(o, "data", dataKey))
	if packed := kube.Text(o, "binaryData", packedKey); packed != "" {
		raw = unpack(packed)
	}
	j, err := parse(raw)
	if err != nil {
		return nil, fmt.Errorf("cannot read the journal, %s: %w", kube.RefOf(o), err)
	}
	return j, nil
}

// unpack returns nil for damaged data, which parse then refuses.
func unpack(packed string) []byte {
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
	if err != nil {
		return nil
	}
	raw, err := io.ReadAll(reader)
	if err != nil {
		return nil
	}
	return raw
}

// encode packs only a journal that would not fit otherwise, so that people can read any other.
func (j *Journal) encode() (content []byte, packed bool) {
	raw, _ := json.Marshal(j) // It has only strings and numbers.
	if len(raw) <= maxSize {
		return raw, false
	}
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	_, _ = writer.Write(raw) // A buffer takes anything.
	_ = writer.Close()
	return buffer.Bytes(), true
}

// Fits reports whether the journal has room for all that a run and a rollback will add for its releases.
func (j *Journal) Fits() bool {
	const packedBytesPerRelease = 100
	content, packed := j.encode()
	return !packed || len(content)+packedBytesPerRelease*len(j.Releases) <= maxSize
}

// Object returns the journal as its ConfigMap.
func (j *Journal) Object(namespace string) *kube.Object {
	o := NewObject("v1", Ref(namespace))
	if content, packed := j.encode(); packed {
		o.Object["binaryData"] = map[string]any{packedKey: base64.StdEncoding.EncodeToString(content)}
	} else {
		o.Object["data"] = map[string]any{dataKey: string(content)}
	}
	return o
}

func parse(raw []byte) (*Journal, error) {
	var head struct{ Version int }
	if err := json.Unmarshal(raw, &head); err == nil && head.Version > version {
		return nil, fmt.Errorf("its format is version %d, and this migrate reads up to %d; use a newer migrate", head.Version, version)
	}
	j := &Journal{}
	if err := json.Unmarshal(raw, j); err != nil || j.Version < 1 || j.Phase == "" || slices.Contains(j.AllRounds(), nil) {
		return nil, fmt.Errorf("its key %s is damaged; restore the ConfigMap, or delete it and roll back with --from-backup", dataKey)
	}
	return j, nil
}

// Save also works after Ctrl-C.
func (s *Store) Save(ctx context.Context, j *Journal, by string) error {
	j.Updated, j.By = time.Now().UTC().Truncate(time.Second), by
	err := s.Client.Put(context.WithoutCancel(ctx), j.Object(s.Namespace), s.exists)
	s.exists = s.exists || err == nil
	return err
}

// NewObject returns an empty object that is labelled as the hand-over's own.
func NewObject(apiVersion string, r kube.Ref) *kube.Object {
	o := &kube.Object{}
	o.SetAPIVersion(apiVersion)
	o.SetKind(r.Kind)
	o.SetNamespace(r.Namespace)
	o.SetName(r.Name)
	o.SetLabels(map[string]string{"app.kubernetes.io/managed-by": Name})
	return o
}
