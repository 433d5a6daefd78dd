package cutover

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"fluxmigrate/internal/backup"
	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
)

const copyKey = "backup.jsonl"

// restorable returns an object in a form that can be created again.
func restorable(o *object) *object {
	o = o.DeepCopy()
	backup.ClearServerFields(o)
	return o
}

// unusedBackup numbers the name of a file that an earlier command wrote or began, so that the same one can run again.
func unusedBackup(given string) string {
	name, extension := given, filepath.Ext(given)
	for n := 2; ; n++ {
		info, err := os.Stat(name)
		if err != nil || !info.Mode().IsRegular() {
			return name
		}
		// A file that a kill has cut short still has its header.
		header, _ := backup.Cutover.ReadFile(name, func(*object) {})
		if info.Size() > 0 && header.Format != backup.Cutover.Name {
			return name
		}
		name = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(given, extension), n, extension)
	}
}

// recordsOf names the objects that hold a history, oldest first. The history may be nil. Rows of a database are no
// objects, and never change.
func recordsOf(h *cluster.History) (refs []ref) {
	if h == nil || !h.Store.Driver.InCluster() {
		return nil
	}
	kind := kube.Kind{Kind: "ConfigMap"}
	if h.Store.Driver == cluster.Secrets {
		kind = kube.Secret
	}
	for _, e := range h.Entries {
		refs = append(refs, kube.NewRef(kind, h.Store.Namespace, e.Key))
	}
	return refs
}

// backUp writes those of the objects that exist to a new file, and names it in the journal, which the caller saves.
// The objects of held, which the cluster does not have, come first.
func (s *session) backUp(ctx context.Context, refs []ref, held ...*object) error {
	id, err := backup.ClusterID(ctx, s.client.Live)
	if err != nil {
		return err
	}
	s.Backup = unusedBackup(s.Backup)
	name, err := filepath.Abs(s.Backup)
	if err != nil {
		return err
	}
	file, err := backup.Cutover.Create(name, id)
	if err != nil {
		return fmt.Errorf("cannot create the backup, and nothing is done without it: %w; pass another --backup", err)
	}
	if err = s.addToBackup(ctx, file.Writer, refs, held); err == nil {
		err = file.Close()
	}
	if err != nil {
		file.Discard()
		return fmt.Errorf("cannot write the backup, and nothing is done without it: %w", err)
	}
	s.say("Backed up %s to %s.", plural(file.Count, "object"), s.Backup)
	s.journal.Backups = append(s.journal.Backups, name+" by "+s.Holder)
	return nil
}

func (s *session) addToBackup(ctx context.Context, to *backup.Writer[*object], refs []ref, held []*object) error {
	for _, o := range held {
		if err := to.Add(o); err != nil {
			return err
		}
	}
	for _, r := range refs {
		o, err := s.client.Get(ctx, r)
		if o != nil {
			err = to.Add(restorable(o))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyRef is the Secret with a legacy object, from which any machine can roll back.
func (c *command) copyRef(legacy ref) ref {
	sum := sha256.Sum256([]byte(legacy.Group + "/" + legacy.Key()))
	return kube.NewRef(kube.Secret, c.Namespace, fmt.Sprintf("%s-%x", journal.Name, sum[:8]))
}

func (s *session) keepCopy(ctx context.Context, legacy *object) error {
	var raw bytes.Buffer
	w, err := backup.Cutover.NewWriter(&raw, "")
	if err := errors.Join(err, w.Add(restorable(legacy)), w.End()); err != nil {
		return err
	}
	secret := journal.NewObject("v1", s.copyRef(kube.RefOf(legacy)))
	secret.SetAnnotations(map[string]string{"kubernetes.io/description": "For `migrate cutover rollback`: " + kube.RefOf(legacy).String()})
	secret.Object["data"] = map[string]any{copyKey: base64.StdEncoding.EncodeToString(raw.Bytes())}
	old, err := s.client.Get(ctx, kube.RefOf(secret))
	if err != nil {
		return err
	}
	return s.client.Put(ctx, secret, old != nil)
}

// copyOf looks in the cluster, and then in the file of --from-backup. It returns nil if neither has the object.
func (s *session) copyOf(ctx context.Context, legacy ref) (*object, error) {
	var found *object
	find := func(o *object) {
		if o != nil && kube.RefOf(o) == legacy {
			found = o
		}
	}
	secret, err := s.client.Get(ctx, s.copyRef(legacy))
	if secret != nil {
		content, _ := dataOf(secret, copyKey)
		_, err = backup.Cutover.Read(kube.RefOf(secret).String(), strings.NewReader(content), find)
	} else if s.backup != nil {
		found = s.backup.legacy[legacy]
	}
	if err != nil {
		return nil, err
	}
	return found, nil
}

// readOwnBackup refuses the file of another cluster, whose objects may have the same names and other values.
func (s *session) readOwnBackup(ctx context.Context, each func(*object)) error {
	header, err := backup.Cutover.ReadFile(s.FromBackup, each)
	if err != nil {
		return err
	}
	id, err := backup.ClusterID(ctx, s.client.Live)
	if err == nil && header.Cluster != id {
		return fmt.Errorf("cannot read %s: it is the backup of another cluster", s.FromBackup)
	}
	return err
}
