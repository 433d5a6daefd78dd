package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// Limit is the most bytes that one input may have.
type Limit int64

// fileLimit is far above the largest manifests in use, which are bundles of CRDs.
const fileLimit Limit = 64 << 20

// ReadFile reads a file, up to the limit on a manifest's size.
func ReadFile(name string) ([]byte, error) { return fileLimit.ReadFile(name) }

// ReadAll reads a stream, up to the limit on a manifest's size.
func ReadAll(r io.Reader) ([]byte, error) { return fileLimit.ReadAll(r) }

// ReadFile reads a file, which may be a pipe.
func (l Limit) ReadFile(name string) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	raw, err := l.ReadAll(f)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: cause(err)}
	}
	return raw, nil
}

// ReadAll reads a stream. One that is a file past the limit is refused unread.
func (l Limit) ReadAll(r io.Reader) ([]byte, error) {
	var size int64
	if f, ok := r.(*os.File); ok {
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
			size = info.Size()
		}
	}
	if size > int64(l) {
		return nil, l.exceeded()
	}
	// Parts of a growing size hold a stream of unknown length once, where one growing buffer would hold it thrice.
	var parts [][]byte
	for total := int64(0); total <= int64(l); {
		part := make([]byte, min(max(size, total/4)+1, int64(l)+1-total))
		n, err := fill(r, part)
		parts, total, size = append(parts, part[:n]), total+int64(n), bytes.MinRead
		switch {
		case err != nil:
			return nil, err
		case n < len(part) && len(parts) == 1:
			return parts[0], nil
		case n < len(part):
			return bytes.Join(parts, nil), nil
		}
	}
	return nil, l.exceeded()
}

// fill reads until part is full or the stream ends. io.ReadFull would confuse that end with a stream that was cut short.
func fill(r io.Reader, part []byte) (n int, err error) {
	for n < len(part) && err == nil {
		var more int
		more, err = r.Read(part[n:])
		n += more
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

func (l Limit) exceeded() error { return fmt.Errorf("it is larger than the limit of %d MiB", l>>20) }
