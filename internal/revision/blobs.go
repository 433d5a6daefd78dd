package revision

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"fluxmigrate/internal/tree"
)

// blobReader reads the content of files from one `git cat-file --batch`, which it starts when it is first needed.
type blobReader struct {
	mutex    sync.Mutex
	cmd      *exec.Cmd
	requests io.WriteCloser
	answers  *bufio.Reader
	// failure is the first error of Git itself. Every later read has it too.
	failure error
}

func newBlobReader(cmd *exec.Cmd) *blobReader { return &blobReader{cmd: cmd} }

func (b *blobReader) start() error {
	requests, err := b.cmd.StdinPipe()
	if err != nil {
		return err
	}
	answers, err := b.cmd.StdoutPipe()
	if err != nil {
		return err
	}
	b.requests, b.answers = requests, bufio.NewReader(answers)
	// A tree reads its files at any time and is never closed, so Git runs until no tree needs it.
	runtime.AddCleanup(b, func(cmd *exec.Cmd) {
		_ = requests.Close()
		_ = cmd.Wait()
	}, b.cmd)
	return b.cmd.Start()
}

func (b *blobReader) read(hash string) ([]byte, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	size, err := b.request(hash)
	if err != nil {
		b.failure = cmp.Or(b.failure, fmt.Errorf("git cannot read the object %s: %w; run `git fetch` or `git fsck`", hash, err))
		return nil, b.failure
	}
	content := &io.LimitedReader{R: b.answers, N: size}
	raw, tooLarge := tree.ReadAll(content)
	if _, err := io.CopyN(io.Discard, b.answers, content.N+int64(len("\n"))); err != nil {
		b.failure = fmt.Errorf("git stopped within the object %s: %w", hash, err)
	}
	return raw, cmp.Or(b.failure, tooLarge)
}

// request asks for an object, and returns the size of the content that follows.
func (b *blobReader) request(hash string) (size int64, err error) {
	if b.failure != nil {
		return 0, b.failure
	}
	if b.requests == nil {
		if err := b.start(); err != nil {
			return 0, err
		}
	}
	if _, err := fmt.Fprintln(b.requests, hash); err != nil {
		return 0, err
	}
	header, err := b.answers.ReadString('\n')
	if err != nil {
		return 0, err
	}
	words := strings.Fields(header)
	if len(words) != 3 {
		return 0, fmt.Errorf("it answers %q", strings.TrimSpace(header))
	}
	return strconv.ParseInt(words[2], 10, 64)
}

// Read returns the content of an entry.
func (r *Repository) Read(e Entry) ([]byte, error) { return r.blobs.read(e.Hash) }

// Err returns the error with which Git has failed to read some file, or nil. To a tree, that file is merely unreadable.
func (r *Repository) Err() error {
	r.blobs.mutex.Lock()
	defer r.blobs.mutex.Unlock()
	return r.blobs.failure
}
