package report

import "fmt"

// outcome is what the command verify has to say of one release.
type outcome int

// Only the first says that the two sides are the same. In the next two, no difference was found either.
const (
	renderedSame outcome = iota
	settingsOnly
	notKnown
	different
	notConverted
	migratedBefore
)

// outcomeNames has each outcome's label after a count, and its word in a list.
var outcomeNames = [...]struct{ label, word string }{
	renderedSame:   {"rendered and the same", "same"},
	settingsOnly:   {"with settings compared only", "settings"},
	notKnown:       {"not known", "unknown"},
	different:      {"different", "differs"},
	notConverted:   {"not converted", ""},
	migratedBefore: {"on Flux v2 before", ""},
}

func (r Release) outcome() outcome {
	switch v := r.Verification; {
	case r.Status == Migrated:
		return migratedBefore
	case v == nil:
		return notConverted
	case !v.Same:
		return different
	case v.Unknown:
		return notKnown
	case v.Rendered:
		return renderedSame
	}
	return settingsOnly
}

// word is a release's state in a list.
func (r Release) word() string {
	if r.Verification == nil {
		return string(r.Status)
	}
	return outcomeNames[r.outcome()].word
}

// outcomeCounts counts releases by outcome.
type outcomeCounts [len(outcomeNames)]int

func (r *Report) outcomes() (counts outcomeCounts) {
	for _, release := range r.Releases {
		counts[release.outcome()]++
	}
	return counts
}

func (c outcomeCounts) parts() (texts []string) {
	for i, n := range c {
		texts = append(texts, fmt.Sprintf("%d %s", n, outcomeNames[i].label))
	}
	return texts
}

type jsonOutcomes struct {
	RenderedSame int `json:"renderedSame"`
	SettingsOnly int `json:"settingsOnly"`
	Unknown      int `json:"unknown"`
	Different    int `json:"different"`
	NotConverted int `json:"notConverted"`
	Migrated     int `json:"migrated"`
}

// jsonOutcomes is nil unless the report is of a comparison.
func (r *Report) jsonOutcomes() *jsonOutcomes {
	if r.Command != "verify" {
		return nil
	}
	c := r.outcomes()
	return &jsonOutcomes{c[renderedSame], c[settingsOnly], c[notKnown], c[different], c[notConverted], c[migratedBefore]}
}
