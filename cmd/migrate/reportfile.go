package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/report"
)

var formats = []string{"text", "json", "markdown", "sarif", "html", "github", "junit"}

var formatByExtension = map[string]string{".json": "json", ".md": "markdown", ".sarif": "sarif", ".html": "html", ".xml": "junit"}

// reportFile is one value of --report-file.
type reportFile struct {
	path, format string
	// extra is true for FORMAT=FILE, which leaves the terminal's output as it is.
	extra bool
}

// parseReportFile reads FILE or FORMAT=FILE. format is "" if -o was not given.
func parseReportFile(value, format string) (reportFile, error) {
	f := reportFile{path: value, format: format}
	if name, path, found := strings.Cut(value, "="); found && slices.Contains(formats, name) {
		f = reportFile{path, name, true}
	} else if format == "" {
		f.format = cmp.Or(formatByExtension[strings.ToLower(filepath.Ext(value))], "text")
	}
	if f.path == "" {
		return f, errors.New("--report-file is empty; give FILE or FORMAT=FILE")
	}
	return f, f.fail(f.probe())
}

// holdsManifest guards against a PATH that was taken for the flag's value.
func holdsManifest(name string) bool {
	if ending := strings.ToLower(filepath.Ext(name)); ending == ".yaml" || ending == ".yml" {
		return true
	}
	raw, _ := os.ReadFile(name)
	return len(manifest.Parse(name, raw).Objects()) > 0
}

// linkIn returns a symbolic link that a commit may have put in a path, or "". That is the file itself, or a folder below the
// working folder. The system's own links, such as /dev/stdout, do not count.
func linkIn(name string) string {
	full, _ := filepath.Abs(name)
	if strings.HasPrefix(full, "/dev/") {
		return ""
	}
	working, _ := os.Getwd()
	for {
		if info, err := os.Lstat(full); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return filepath.Base(full)
		}
		full = filepath.Dir(full)
		if !strings.HasPrefix(full, working+string(filepath.Separator)) {
			return ""
		}
	}
}

// probe finds out early that the file cannot be written, because by then --write has changed the tree.
func (f reportFile) probe() error {
	if link := linkIn(f.path); link != "" {
		return fmt.Errorf("%s is a symbolic link, and nothing is written through one", link)
	}
	info, err := os.Stat(f.path)
	if err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		return nil // Its reader would take a close for the end.
	}
	if err == nil && info.Mode().IsRegular() && holdsManifest(f.path) {
		return errors.New("it is a manifest; give the report another file")
	}
	var file *os.File
	if err == nil {
		file, err = os.OpenFile(f.path, os.O_WRONLY, 0)
	} else if file, err = os.CreateTemp(filepath.Dir(f.path), ".migrate-report-*"); err == nil {
		defer os.Remove(file.Name())
	}
	if err != nil {
		return err
	}
	return file.Close()
}

func (f reportFile) write(r *report.Report, opts report.Options) error {
	var text bytes.Buffer
	opts.Format, opts.Color = report.Format(f.format), false
	if err := r.Write(&text, opts); err != nil {
		return f.fail(err)
	}
	return f.fail(os.WriteFile(f.path, text.Bytes(), 0o644)) //nolint:gosec // A report is made to be passed on.
}

func (f reportFile) fail(err error) error {
	if err == nil {
		return nil
	}
	if cause := new(fs.PathError); errors.As(err, &cause) {
		err = cause.Err
	}
	return fmt.Errorf("cannot write the report to %s: %w; give --report-file a file in a folder that exists", f.path, err)
}
