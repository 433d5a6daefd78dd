package tree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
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

// dyingDisk stops for good at its nth change, as a killed process does.
type dyingDisk struct{ failingDisk }

func (d *dyingDisk) die() {
	if d.step() != nil {
		runtime.Goexit()
	}
}

func (d *dyingDisk) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	f, err := d.Root.OpenFile(name, flag, perm)
	d.die() // The file is there, and empty.
	return f, err
}

func (d *dyingDisk) Mkdir(name string, perm fs.FileMode) error { return d.Root.Mkdir(name, perm) }
func (d *dyingDisk) Rename(from, to string) error              { d.die(); return d.Root.Rename(from, to) }
func (d *dyingDisk) Remove(name string) error                  { d.die(); return d.Root.Remove(name) }

func TestAKilledWriteIsNoticedAndRecovered(t *testing.T) {
	whole := onDisk(t)
	before := listing(t, whole.dir)
	if err := whole.Write(someChanges); err != nil {
		t.Fatal(err)
	}
	after := listing(t, whole.dir)
	for n, finished := 1, false; !finished; n++ {
		tree := onDisk(t)
		root, err := os.OpenRoot(tree.dir)
		if err != nil {
			t.Fatal(err)
		}
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			finished = tree.write(&dyingDisk{failingDisk{root, n}}, someChanges) == nil
		}()
		<-stopped
		root.Close()
		if err := reload(t, tree.dir).CheckNoKilledWrite(); (err == nil) != cmp.Equal(listing(t, tree.dir), after) {
			t.Fatalf("step %d left %v, and the check says %v", n, listing(t, tree.dir), err)
		}
		completed, err := Recover(tree.dir)
		if err != nil {
			t.Fatalf("step %d: %v", n, err)
		}
		got := listing(t, tree.dir)
		if !finished && completed != cmp.Equal(got, after) {
			t.Errorf("step %d left %v, and finished is %t", n, got, completed)
		}
		if _, created := got["new/deep/c.yaml"]; !created { // Empty folders may stay.
			delete(got, "new")
			delete(got, "new/deep")
		}
		if !cmp.Equal(got, before) && !cmp.Equal(got, after) {
			t.Errorf("step %d left a mixture: %v", n, got)
		}
	}
}
