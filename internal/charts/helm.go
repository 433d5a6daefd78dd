package charts

import (
	"io"
	"log"
	"slices"
	"sync"

	"github.com/mitchellh/copystructure"
	"helm.sh/helm/v3/pkg/chart"
)

// Clone copies what Helm changes in a chart while it renders it.
func Clone(c *chart.Chart) *chart.Chart {
	metadata := *c.Metadata
	metadata.Dependencies = slices.Clone(metadata.Dependencies)
	for i, d := range metadata.Dependencies {
		own := *d
		metadata.Dependencies[i] = &own
	}
	own := &chart.Chart{Raw: c.Raw, Metadata: &metadata, Lock: c.Lock, Templates: c.Templates, Files: c.Files}
	own.Values = CopyValues(c.Values)
	for _, d := range c.Dependencies() {
		own.AddDependency(Clone(d))
	}
	return own
}

// CopyValues returns a deep copy, because templates can change their values.
func CopyValues(values map[string]any) map[string]any {
	return copystructure.Must(copystructure.Copy(values)).(map[string]any) // Decoded YAML can always be copied.
}

var muted struct {
	sync.Mutex
	users  int
	output io.Writer
}

// MuteHelm silences the standard logger until the result is called. Helm's warnings there quote values.
func MuteHelm() (restore func()) {
	muted.Lock()
	defer muted.Unlock()
	muted.users++
	if muted.users == 1 {
		muted.output = log.Writer()
		log.SetOutput(io.Discard)
	}
	return func() {
		muted.Lock()
		defer muted.Unlock()
		muted.users--
		if muted.users == 0 {
			log.SetOutput(muted.output)
		}
	}
}
