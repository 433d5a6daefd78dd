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
	"slices"
	"strings"

	"fluxmigrate/internal/backup"
	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
)

const copyKey = "backup.jsonl"

var backupFormat = backup.Format[*object]{Name: "migrate-cutover-backup", WrittenBy: "migrate cutover run"}

// restorable returns an object in a form that can be created again.
func restorable(o *object) *object {
	o = o.DeepCopy()
	backup.ClearServerFields(o)
	return o
}

// unusedBackup numbers the name of a file that this hand-over has written, so that the same command can run again.
func unusedBackup(j *journal.Journal, given string) string {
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

// recordsOf names the objects that hold a history, oldest first. Rows of a database are no objects, and never change.
func recordsOf(h *cluster.History) (refs []ref) {
	if !h.Store.Driver.InCluster() {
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
func (s *session) backUp(ctx context.Context, refs []ref) error {
	id, err := backup.ClusterID(ctx, s.client.Live)
	if err != nil {
		return err
	}
	name, err := filepath.Abs(s.Backup)
	if err != nil {
		return err
	}
	file, err := backupFormat.Create(name, id)
	if err != nil {
		return fmt.Errorf("cannot create the backup, and nothing is done without it: %w; pass another --backup", err)
	}
	for _, r := range refs {
		var o *object
		if o, err = s.client.Get(ctx, r); o != nil {
			err = file.Add(restorable(o))
		}
		if err != nil {
			break
		}
	}
	if err == nil {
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

// copyRef is the Secret with a legacy object, from which any machine can roll back.
func (c *command) copyRef(legacy ref) ref {
	sum := sha256.Sum256([]byte(legacy.Group + "/" + legacy.Key()))
	return kube.NewRef(kube.Secret, c.Namespace, fmt.Sprintf("%s-%x", journal.Name, sum[:8]))
}

func (s *session) keepCopy(ctx context.Context, legacy *object) error {
	var raw bytes.Buffer
	w, err := backupFormat.NewWriter(&raw, "")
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
		_, err = backupFormat.Read(kube.RefOf(secret).String(), strings.NewReader(content), find)
	} else if err == nil && s.FromBackup != "" {
		err = s.readOwnBackup(ctx, find)
	}
	if err != nil {
		return nil, err
	}
	return found, nil
}

// readOwnBackup refuses the file of another cluster, whose objects may have the same names and other values.
func (s *session) readOwnBackup(ctx context.Context, each func(*object)) error {
	header, err := backupFormat.ReadFile(s.FromBackup, each)
	if err != nil {
		return err
	}
	id, err := backup.ClusterID(ctx, s.client.Live)
	if err == nil && header.Cluster != id {
		return fmt.Errorf("cannot read %s: it is the backup of another cluster", s.FromBackup)
	}
	return err
}
