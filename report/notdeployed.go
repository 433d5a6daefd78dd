package report

import (
	"fmt"
	"strings"
)

// NotDeployed counts the legacy releases that lie outside every declared cluster. They are not among a report's
// releases, and their findings decide no exit code.
type NotDeployed struct {
	// Releases counts each definition once, and Converted those of them that convert all the same.
	Releases  int      `json:"releases"`
	Converted int      `json:"converted"`
	Folders   []string `json:"folders"`
	// Advice says what follows from them.
	Advice string `json:"advice,omitempty"`
	// Findings are those of these releases, and of other files that no cluster reads.
	Findings []Finding `json:"findings"`
}

func (n *NotDeployed) describe() string {
	var parts []string
	if n.Releases > 0 {
		folders := strings.Join(first(n.Folders, 4), ", ")
		if len(n.Folders) > 4 {
			folders += fmt.Sprintf(" and %d more", len(n.Folders)-4)
		}
		outcome := "left unconverted"
		if n.Converted > 0 {
			outcome = fmt.Sprintf("%d converted all the same", n.Converted)
		}
		count := fmt.Sprintf("%s not deployed by any declared cluster (in %s), %s.", plural(n.Releases, "release"), folders, outcome)
		parts = append(parts, count, n.Advice)
	}
	if count := len(ordered(n.Findings)); count > 0 {
		parts = append(parts, fmt.Sprintf("`--verbose` lists %s outside the clusters.", plural(count, "finding")))
	}
	return strings.Join(parts, " ")
}

func (s *screen) notDeployed(n *NotDeployed) {
	if n == nil || len(n.Findings) == 0 {
		return
	}
	s.add("")
	for _, f := range ordered(n.Findings) {
		s.add(fmt.Sprintf("not deployed: %s %s: %s",
			s.paint(faint, "["+inert(f.Rule)+"]"), s.paint(cyan, inert(f.place())), inert(f.Message)))
	}
}
