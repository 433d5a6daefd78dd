package charts

import (
	"io"
	"log"
	"sync"

	"helm.sh/helm/v3/pkg/chart"

	"fluxmigrate/internal/fluxmodel/helmvalues"
)

// Clone copies what Helm changes in a chart while it renders it.
func Clone(c *chart.Chart) *chart.Chart {
	own := helmvalues.WithOwnMetadata(c)
	own.Values = helmvalues.Copy(c.Values)
	for _, d := range c.Dependencies() {
		own.AddDependency(Clone(d))
	}
	return own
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
