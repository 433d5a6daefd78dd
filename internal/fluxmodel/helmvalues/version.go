// Package helmvalues works out the values that a chart's templates get, as each version of Helm does, and checks them
// against the chart's schema.
//
// The versions agree on nearly all input. They differ in what a null removes, in whether a chart's own nulls reach its
// templates, and in what subcharts and their parents see of each other. One program can link only one Helm 3, so these
// steps follow Helm's source, and `make test-helms` holds them to the real programs.
package helmvalues

import (
	"fmt"

	"github.com/Masterminds/semver/v3"
)

// Version is a release of Helm, such as "3.7.0". It is one that some operator or Flux was built with.
type Version string

// Tiller is the last release of Helm 2.
const Tiller Version = "2.17.0"

// The releases that changed something. Those that no operator or Flux ends on are left out.
const (
	// nestedNullRemoves: a null removes a default at any depth. Before, it did so only at the top of a chart's values,
	// and the values of subcharts were filled in twice.
	nestedNullRemoves Version = "3.2.0"
	// globalsCopied: a subchart's defaults no longer leak into its parent's globals.
	globalsCopied Version = "3.7.0"
	// parentBeatsImports: a parent's own default wins over a value that it imports from a subchart's exports.
	parentBeatsImports Version = "3.9.0"
	// defaultsUntouched: working out which subcharts are enabled no longer changes the charts' defaults.
	defaultsUntouched Version = "3.13.0"
	// nullReachesSubchart: a null below a subchart's key removes that subchart's default too.
	nullReachesSubchart Version = "3.17.1"
	// strictSchemas: a schema is itself validated, and is read as draft 2020-12 unless it names another.
	strictSchemas Version = "3.18.5"
	// helm4: values.yaml may hold several documents, and each alias of a subchart has subcharts of its own.
	helm4 Version = "4.0.0"
	// nullDefaultsDropped: a chart's own nulls are left out, and a user's null stays unless it removes a default.
	nullDefaultsDropped Version = "4.2.0"
	// remoteSchemasRefused: a schema may no longer refer to a file or URL. It is the first release known to say so.
	remoteSchemasRefused Version = "4.3.3"
)

// AtLeast reports whether v is that release or a later one.
func (v Version) AtLeast(release Version) bool {
	return !semver.MustParse(string(v)).LessThan(semver.MustParse(string(release)))
}

// Minor returns the version without its patch number, as messages name it.
func (v Version) Minor() string {
	parsed := semver.MustParse(string(v))
	return fmt.Sprintf("%d.%d", parsed.Major(), parsed.Minor())
}

// NextForSubchartNulls returns the release from which every null removes a subchart's default. halfway is true if v
// removes some, and not yet all.
func (v Version) NextForSubchartNulls() (next Version, halfway bool) {
	return nullReachesSubchart, v.AtLeast(defaultsUntouched) && !v.AtLeast(nullReachesSubchart)
}

// helm holds the answers for one version, so that no version is parsed in a loop.
type helm struct {
	isTiller, isHelm4                                           bool
	nestedNullRemoves, globalsCopied, parentBeatsImports        bool
	defaultsUntouched, nullReachesSubchart, nullDefaultsDropped bool
}

func (v Version) helm() helm {
	return helm{
		isTiller:            v == Tiller,
		isHelm4:             v.AtLeast(helm4),
		nestedNullRemoves:   v.AtLeast(nestedNullRemoves),
		globalsCopied:       v.AtLeast(globalsCopied),
		parentBeatsImports:  v.AtLeast(parentBeatsImports),
		defaultsUntouched:   v.AtLeast(defaultsUntouched),
		nullReachesSubchart: v.AtLeast(nullReachesSubchart),
		nullDefaultsDropped: v.AtLeast(nullDefaultsDropped),
	}
}
