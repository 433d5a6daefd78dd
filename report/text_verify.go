package report

import "fmt"

// word is a release's state in a list.
func (r Release) word() string {
	switch {
	case r.Verification == nil:
		return string(r.Status)
	case r.Verification.Same:
		return "same"
	}
	return "differs"
}

// verified sums up a comparison.
func (s *screen) verified(releases []Release) {
	count, rendered := map[string]int{}, 0
	for _, r := range releases {
		count[r.word()]++
		if r.Verification != nil && r.Verification.Rendered {
			rendered++
		}
	}
	same, differ, migrated := count["same"], count["differs"], count[string(Migrated)]
	s.add(fmt.Sprintf("%s %d the same, %d different, %d not converted, %d on Flux v2 before",
		s.paint(bold, plural(len(releases), "release")+":"), same, differ, len(releases)-same-differ-migrated, migrated))
	s.paragraph("", "Rendered: ", fmt.Sprintf("%d of %d", rendered, same+differ))
}
