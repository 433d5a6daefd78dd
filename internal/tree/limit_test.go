package tree

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAnInputIsReadWholeOrRefused(t *testing.T) {
	const limit = 1 << 20
	name := filepath.Join(t.TempDir(), "input")
	for _, size := range []int{0, 1, 514, limit, limit + 1} {
		text := strings.Repeat("0123456789", limit)[:size]
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		for kind, read := range map[string]func() ([]byte, error){
			"file":   func() ([]byte, error) { return Limit(limit).ReadFile(name) },
			"stream": func() ([]byte, error) { return Limit(limit).ReadAll(iotest.HalfReader(strings.NewReader(text))) },
		} {
			got, err := read()
			if size > limit && (err == nil || !strings.HasSuffix(err.Error(), "larger than the limit of 1 MiB")) {
				t.Errorf("a %s past the limit: %v", kind, err)
			}
			if size <= limit && (err != nil || string(got) != text) {
				t.Errorf("a %s of %d bytes: got %d, %v", kind, size, len(got), err)
			}
		}
	}
	if _, err := ReadAll(iotest.ErrReader(io.ErrUnexpectedEOF)); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a stream that is cut short: %v", err)
	}
}
