package charts

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

// cache is the folder that keeps downloads from one run to the next. It saves their transfer, and never the question
// whether the server still has them. A write may fail or be cut short: what is read back is checked.
type cache string

func openCache(dir string) (cache, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("cannot create the cache for charts: %w", err)
	}
	return cache(dir), nil
}

var sha256Hex = regexp.MustCompile(`^[0-9a-f]{64}$`)

func digestOf(raw []byte) string { return fmt.Sprintf("%x", sha256.Sum256(raw)) }

// path names a file by the digest of its key, which may hold a password.
func (c cache) path(key, extension string) string {
	return filepath.Join(string(c), digestOf([]byte(key))+extension)
}

// archive returns one that still has its digest, or nil.
func (c cache) archive(digest string) []byte {
	if !sha256Hex.MatchString(digest) {
		return nil
	}
	raw, err := os.ReadFile(filepath.Join(string(c), digest+".tgz")) //nolint:gosec // It is 64 hex digits.
	if err == nil && digestOf(raw) == digest {
		return raw
	}
	return nil
}

func (c cache) digestFile(wanted download, version string) string {
	return c.path(wanted.repository+"\n"+wanted.name+"\n"+version, ".digest")
}

// archiveOf returns the archive that an earlier run got for an exact version, or nil.
func (c cache) archiveOf(wanted download) []byte {
	digest, _ := os.ReadFile(c.digestFile(wanted, wanted.version))
	return c.archive(string(digest))
}

func (c cache) keepArchive(wanted download, version string, raw []byte) {
	digest := digestOf(raw)
	if c.archive(digest) == nil {
		_ = os.WriteFile(filepath.Join(string(c), digest+".tgz"), raw, 0o600)
	}
	_ = os.WriteFile(c.digestFile(wanted, version), []byte(digest), 0o600)
}

// index returns that of a repository as an earlier run read it. It has no ETag if there is none.
func (c cache) index(repository string) (kept index) {
	raw, _ := os.ReadFile(c.path(repository, ".index"))
	if json.Unmarshal(raw, &kept) != nil {
		return index{}
	}
	return kept
}

func (c cache) keepIndex(repository string, read index) {
	if raw, err := json.Marshal(read); err == nil && read.ETag != "" {
		_ = os.WriteFile(c.path(repository, ".index"), raw, 0o600)
	}
}
