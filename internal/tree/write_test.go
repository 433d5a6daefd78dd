package tree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fluxmigrate/internal/manifest"
)

// failingDisk fails its nth operation that changes something.
type failingDisk struct {
	*os.Root
	left int
}

func (d *failingDisk) step() error {
	if d.left--; d.left == 0 {
		return syscall.ENOSPC
	}
	return nil
}

func (d *failingDisk) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	if err := d.step(); err != nil {
		return nil, err
	}
	return d.Root.OpenFile(name, flag, perm)
}

func (d *failingDisk) Mkdir(name string, perm fs.FileMode) error {
	if err := d.step(); err != nil {
		return err
	}
	return d.Root.Mkdir(name, perm)
}

func (d *failingDisk) Rename(from, to string) error {
	if err := d.step(); err != nil {
		return err
	}
	return d.Root.Rename(from, to)
}

var someChanges = []Change{
	{"new/deep/c.yaml", manifest.Parse("", []byte("c: 2\n"))},
	{"a.yaml", manifest.Parse("", []byte("a: 2\n"))},
	{"gone.yaml", nil},
	{"b.yaml", manifest.Parse("", []byte("b: 2\n"))},
}

func onDisk(t *testing.T) *Tree {
	t.Helper()
	dir := t.TempDir()
	for name, mode := range map[string]fs.FileMode{"a.yaml": 0o600, "b.yaml": 0o775, "gone.yaml": 0o644} {
		full := filepath.Join(dir, name)
		if err := errors.Join(os.WriteFile(full, []byte("old: 1\n"), mode), os.Chmod(full, mode)); err != nil {
			t.Fatal(err)
		}
	}
	return reload(t, dir)
}

func reload(t *testing.T, dir string) *Tree {
	t.Helper()
	tree, err := Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range tree.Files() {
		tree.Parse(name)
	}
	return tree
}

// listing returns each file's mode and text, and each folder.
func listing(t *testing.T, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		all[name] = "folder"
		if err == nil && !entry.IsDir() {
			info, _ := entry.Info()
			raw, _ := os.ReadFile(filepath.Join(dir, name))
			all[name] = info.Mode().String() + " " + string(raw)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestAFailureAtAnyStepLeavesTheTreeAsItWas(t *testing.T) {
	for n := 1; ; n++ {
		tree := onDisk(t)
		before := listing(t, tree.dir)
		root, err := os.OpenRoot(tree.dir)
		if err != nil {
			t.Fatal(err)
		}
		err = tree.write(&failingDisk{root, n}, someChanges)
		root.Close()
		after := listing(t, tree.dir)
		if err != nil {
			if diff := cmp.Diff(before, after); diff != "" || !errors.Is(err, syscall.ENOSPC) {
				t.Fatalf("step %d: %v\n%s", n, err, diff)
			}
			continue
		}
		if n < 10 || len(after) != 6 || !strings.HasSuffix(after["new/deep/c.yaml"], "c: 2\n") {
			t.Errorf("after %d steps: %v", n, after)
		}
		if runtime.GOOS != "windows" && (after["a.yaml"] != "-rw------- a: 2\n" || after["b.yaml"] != "-rwxrwxr-x b: 2\n") {
			t.Errorf("the modes changed: %v", after)
		}
		return
	}
}

func TestAFileEditedMeanwhileIsNotOverwritten(t *testing.T) {
	for _, name := range []string{"b.yaml", "gone.yaml", "new/deep/c.yaml"} {
		tree := onDisk(t)
		full := filepath.Join(tree.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(full), 0o755), os.WriteFile(full, []byte("mine: 1\n"), 0o600)); err != nil {
			t.Fatal(err)
		}
		before := listing(t, tree.dir)
		if err := tree.Write(someChanges); !errors.Is(err, errChanged) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
		if diff := cmp.Diff(before, listing(t, tree.dir)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAnEditToAFileThatWasOnlyReadStopsTheWrite(t *testing.T) {
	tree := onDisk(t)
	if err := os.WriteFile(filepath.Join(tree.dir, "b.yaml"), []byte("mine: 1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	before := listing(t, tree.dir)
	if err := tree.Write(someChanges[:2]); !errors.Is(err, errChanged) || !strings.HasPrefix(err.Error(), "b.yaml") {
		t.Errorf("got %v", err)
	}
	if diff := cmp.Diff(before, listing(t, tree.dir)); diff != "" {
		t.Error(diff)
	}
}

func TestALinkMadeMeanwhileIsNotFollowed(t *testing.T) {
	tree, outside := onDisk(t), t.TempDir()
	if err := os.Symlink(outside, filepath.Join(tree.dir, "new")); err != nil {
		t.Fatal(err)
	}
	if err := tree.Write(someChanges); err == nil || len(listing(t, outside)) != 1 {
		t.Errorf("got %v, and outside: %v", err, listing(t, outside))
	}
}

// dyingDisk stops for good once its life is used up, as a killed process does.
type dyingDisk struct {
	failingDisk
	life int
}

func (d *dyingDisk) die() {
	if d.life--; d.life == 0 {
		runtime.Goexit()
	}
}

func (d *dyingDisk) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	d.die()
	f, err := d.failingDisk.OpenFile(name, flag, perm)
	d.die() // The file is there, and empty.
	return f, err
}

func (d *dyingDisk) Mkdir(name string, perm fs.FileMode) error {
	d.die()
	return d.failingDisk.Mkdir(name, perm)
}

func (d *dyingDisk) Rename(from, to string) error {
	d.die()
	return d.failingDisk.Rename(from, to)
}

func (d *dyingDisk) Remove(name string) error {
	d.die()
	return d.failingDisk.Remove(name)
}

// survives works on a disk that is full at one change, and kills the work at another. 0 is never.
func survives(t *testing.T, dir string, full, killed int, work func(disk)) (survived bool) {
	t.Helper()
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		work(&dyingDisk{failingDisk{root, full}, killed})
		survived = true
	}()
	<-stopped
	return survived
}

func TestAKilledWriteIsNoticedAndRecovered(t *testing.T) {
	whole := onDisk(t)
	before := listing(t, whole.dir)
	if err := whole.Write(someChanges); err != nil {
		t.Fatal(err)
	}
	after := listing(t, whole.dir)
	// With a full disk at the last replacement, the kill also hits each step of the undo.
	for _, full := range []int{0, 5, 12} {
		for killed, ended := 1, false; !ended; killed++ {
			tree := onDisk(t)
			ended = survives(t, tree.dir, full, killed, func(d disk) { _ = tree.write(d, someChanges) })
			left := listing(t, tree.dir)
			if err := reload(t, tree.dir).CheckNoKilledWrite(); (err == nil) != (cmp.Equal(left, after) || cmp.Equal(left, before)) {
				t.Fatalf("full at %d, killed at %d: %v is left, and the check says %v", full, killed, left, err)
			}
			// Each recovery is killed after one change.
			for range 20 {
				survives(t, tree.dir, 0, 2, func(d disk) { _, _ = recoverOn(d) })
			}
			if _, err := Recover(tree.dir); err != nil {
				t.Fatalf("full at %d, killed at %d: %v", full, killed, err)
			}
			if got := listing(t, tree.dir); !cmp.Equal(got, before) && !cmp.Equal(got, after) {
				t.Errorf("full at %d, killed at %d: a mixture is left: %v", full, killed, got)
			}
		}
	}
}

// killedHalfway has replaced a.yaml, and not yet b.yaml.
func killedHalfway(t *testing.T) string {
	t.Helper()
	for killed := 1; ; killed++ {
		tree := onDisk(t)
		survives(t, tree.dir, 0, killed, func(d disk) { _ = tree.write(d, someChanges) })
		if strings.HasSuffix(listing(t, tree.dir)["a.yaml"], "a: 2\n") {
			return tree.dir
		}
	}
}

func put(t *testing.T, dir, name, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestRecoveryLosesNoEditAndNoStrangersFile(t *testing.T) {
	dir := killedHalfway(t)
	for _, name := range []string{"a.yaml", "b.yaml", "gone.yaml", "notes" + oldEnding, "new/mine"} {
		put(t, dir, name, "mine")
	}
	if _, err := Recover(dir); err == nil || !strings.Contains(err.Error(), "a.yaml: it has been edited since") {
		t.Fatalf("got %v", err)
	}
	if err := os.Remove(filepath.Join(dir, "a.yaml"+oldEnding)); err != nil {
		t.Fatal(err)
	}
	if _, err := Recover(dir); err != nil {
		t.Fatal(err)
	}
	var left []string
	for name, content := range listing(t, dir) {
		if content != "folder" && !strings.HasSuffix(content, "mine") {
			t.Errorf("%s holds %s", name, content)
		}
		left = append(left, name)
	}
	slices.Sort(left)
	if diff := cmp.Diff([]string{".", "a.yaml", "b.yaml", "gone.yaml", "new", "new/mine", "notes.migrate-old"}, left); diff != "" {
		t.Error(diff)
	}
}

func TestAFileThatIsNamedLikeAVersionStays(t *testing.T) {
	dir := onDisk(t).dir
	put(t, dir, "a.yaml"+oldEnding, "mine")
	before, tree := listing(t, dir), reload(t, dir)
	if err := tree.CheckNoKilledWrite(); err != nil {
		t.Error(err)
	}
	if err := tree.Write(someChanges); err == nil || !strings.Contains(err.Error(), "a.yaml.migrate-old is in the way") {
		t.Errorf("got %v", err)
	}
	if diff := cmp.Diff(before, listing(t, dir)); diff != "" {
		t.Error(diff)
	}
}

func TestOneWriterAtATime(t *testing.T) {
	dir := killedHalfway(t)
	unlock, err := lock(dir)
	if err != nil {
		t.Fatal(err)
	}
	before := listing(t, dir)
	if _, err := Recover(dir); !errors.Is(err, errBusy) {
		t.Errorf("a recovery: %v", err)
	}
	if err := reload(t, dir).Write(someChanges[3:]); !errors.Is(err, errBusy) {
		t.Errorf("a write: %v", err)
	}
	for _, other := range []string{filepath.Join(dir, "new"), filepath.Dir(dir)} {
		if killed := new(KilledWriteError); !errors.As(reload(t, other).CheckNoKilledWrite(), &killed) {
			t.Errorf("%s is read as if nothing were being written", other)
		}
	}
	if diff := cmp.Diff(before, listing(t, dir)); diff != "" {
		t.Error(diff)
	}
	unlock()
	if _, err := Recover(dir); err != nil {
		t.Error(err)
	}
}

func TestARecordCannotReachGit(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, recordName, `{"files": [{"path": ".git/HEAD", "after": "`+digest([]byte("ref"))+`"}, {"path": "a", "after": "1"}]}`)
	if _, err := Recover(dir); err == nil || !strings.Contains(err.Error(), "is not the record of a write") {
		t.Errorf("got %v", err)
	}
}
