//go:build corpus

package manifest

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// TestReprintCorpus reprints every YAML file below the folder that MIGRATE_CORPUS names.
func TestReprintCorpus(t *testing.T) {
	count := 0
	err := filepath.WalkDir(os.Getenv("MIGRATE_CORPUS"), func(path string, _ fs.DirEntry, err error) error {
		if ext := filepath.Ext(path); err != nil || (ext != ".yaml" && ext != ".yml") {
			return err
		}
		raw, err := os.ReadFile(path)
		if f := Parse(path, raw); err == nil && f.Err == nil {
			count++
			checkReprint(t, f, raw)
		} else {
			t.Logf("%s: %v", path, f.Err)
		}
		return err
	})
	if err != nil || count == 0 {
		t.Fatalf("set MIGRATE_CORPUS to a folder of YAML files: %v", err)
	}
	t.Logf("%d files reprinted", count)
}
