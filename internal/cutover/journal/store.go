package journal

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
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
	j, err := parse([]byte(kube.Text(o, "data", dataKey)))
	if err != nil {
		return nil, fmt.Errorf("cannot read the journal, %s: %w", Ref(s.Namespace), err)
	}
	return j, nil
}

func parse(raw []byte) (*Journal, error) {
	var head struct{ Version int }
	if err := json.Unmarshal(raw, &head); err == nil && head.Version > version {
		return nil, fmt.Errorf("its format is version %d, and this migrate reads up to %d; use a newer migrate", head.Version, version)
	}
	j := &Journal{}
	if err := json.Unmarshal(raw, j); err != nil || j.Version < 1 || j.Phase == "" || slices.Contains(j.AllRounds(), nil) {
		return nil, fmt.Errorf("its key %s is damaged; restore the ConfigMap, or go back by hand with the backup file", dataKey)
	}
	return j, nil
}

// Save also works after Ctrl-C.
func (s *Store) Save(ctx context.Context, j *Journal, by string) error {
	j.Updated, j.By = time.Now().UTC().Truncate(time.Second), by
	raw, err := json.Marshal(j)
	if err != nil {
		return err
	}
	o := NewObject("v1", Ref(s.Namespace))
	o.Object["data"] = map[string]any{dataKey: string(raw)}
	err = s.Client.Put(context.WithoutCancel(ctx), o, s.exists)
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
