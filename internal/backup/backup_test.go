package backup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReadFindsDamage(t *testing.T) {
	format := Format[map[string]int]{Name: "sample", WrittenBy: "migrate sample"}
	path := filepath.Join(t.TempDir(), "backup.jsonl")
	file, err := format.Create(path, "cluster")
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(file.Add(map[string]int{"a": 1}), file.Add(map[string]int{"a": 2}), file.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := format.Create(path, ""); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second backup in the same file: err = %v", err)
	}
	raw, _ := os.ReadFile(path)
	good := string(raw)
	lines := strings.SplitAfter(good, "\n")
	for text, want := range map[string]string{
		good:                                     "cluster 3 <nil>",
		strings.ReplaceAll(good, "\n", "\r\n"):   "cluster 3 <nil>",
		"":                                       "x:1: not a backup; give the file that `migrate sample` wrote",
		strings.Replace(good, "sample", "b", 1):  "x:1: not a backup",
		strings.Replace(good, `n":1`, `n":2`, 1): "x:1: the backup has format version 2",
		lines[0] + lines[1]:                      "x:3: the backup is damaged or cut short",
		lines[0] + lines[1][:3]:                  "x:2: the backup is damaged or cut short",
		lines[0] + lines[1] + lines[3]:           "x:3: the checksum does not match",
		lines[0] + lines[1] + `{"objects":2}`:    "x:3: the backup has lost or gained a line",
		lines[0] + "null\n":                      "x:2: the backup is damaged or cut short",
		good + good:                              "x:5: more follows the end",
	} {
		sum := 0
		header, err := format.Read("x", strings.NewReader(text), func(entry map[string]int) { sum += entry["a"] })
		if got := fmt.Sprintln(header.Cluster, sum, err); !strings.Contains(got, want) {
			t.Errorf("%q: got %swant %s", text, got, want)
		}
	}
}

// A command reads its backup more than once, and the second time may come after it has changed the cluster.
func TestAPipeIsRefused(t *testing.T) {
	out, in, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	_ = in.Close()
	_, err = Cutover.ReadFile(fmt.Sprint("/dev/fd/", out.Fd()), nil)
	if err == nil || !strings.Contains(err.Error(), "save it as a file") {
		t.Errorf("err = %v", err)
	}
}
