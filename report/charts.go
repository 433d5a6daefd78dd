package report

import (
	"fmt"
	"slices"
	"strings"
)

// ChartsCheck is the command whose report has Charts.
const ChartsCheck = "charts check"

// Chart is one distinct chart, or a dependency of one, and whether Flux v2 can get it.
type Chart struct {
	// Name is an entry of a Helm repository, or a path in a Git repository. Version is then the ref.
	Name    string `json:"name"`
	Version string `json:"version"`
	// URL is that of its repository. It is empty for a dependency that is part of its chart.
	URL string `json:"url"`
	// DependencyOf is the name and version of the chart that needs it, if it is a dependency.
	DependencyOf string `json:"dependencyOf,omitempty"`
	// State is "available", "moved", "needs access", "gone" or "not checked", and Detail says why.
	State  string `json:"state"`
	Detail string `json:"detail,omitempty"`
	// MovedTo is the repository that has a moved chart.
	MovedTo string `json:"movedTo,omitempty"`
	// Releases holds "namespace/name" for each release that needs it.
	Releases []string `json:"releases"`
}

// label names the chart in a table.
func (c Chart) label() string {
	text := strings.TrimSpace(c.Name + " " + c.Version)
	if c.DependencyOf != "" {
		text += ", for " + c.DependencyOf
	}
	return text
}

// chartsHeadline counts the states that occur, in the order of the list.
func (r *Report) chartsHeadline() string {
	var states []string
	counts := map[string]int{}
	for _, c := range r.Charts {
		if !slices.Contains(states, c.State) {
			states = append(states, c.State)
		}
		counts[c.State]++
	}
	parts := each(states, func(state string) string { return fmt.Sprintf("%d %s", counts[state], state) })
	return plural(len(r.Charts), "chart") + " of " + plural(len(r.Releases), "release") + ": " + strings.Join(parts, ", ")
}

// charts lists them under their state and repository. It shows at most so many of each state.
func (s *screen) charts(charts []Chart, most int) {
	shown, heading := map[string]int{}, ""
	for i, c := range charts {
		shown[c.State]++
		isLast := i == len(charts)-1 || charts[i+1].State != c.State
		if shown[c.State] > most {
			if isLast {
				s.add(s.paint(faint, fmt.Sprintf("  and %d more that --verbose lists", shown[c.State]-most)))
			}
			continue
		}
		if shown[c.State] == 1 {
			s.add("")
		}
		if own := s.paint(bold, c.State) + strings.TrimSuffix("  "+inert(c.URL), "  "); own != heading {
			heading = own
			s.add(heading)
		}
		detail := plural(len(c.Releases), "release")
		if len(c.Releases) == 1 {
			detail = c.Releases[0]
		}
		// The findings say why of the others.
		if c.Detail != "" && (c.State == "available" || c.State == "not checked") {
			detail += "; " + c.Detail
		}
		s.add("  " + inert(c.label()) + " " + s.paint(faint, "("+inert(detail)+")"))
	}
}

func (c *comment) charts() {
	const head = "\n### Charts\n\n| State | Chart | Repository | Releases | Why |\n| --- | --- | --- | --: | --- |\n"
	c.omit(c.section(head, each(c.Charts, func(row Chart) string {
		return fmt.Sprintf("| %s | %s | %s | %d | %s |\n",
			plain(row.State), code(row.label()), code(row.URL), len(row.Releases), plain(row.Detail))
	}), ""), "chart")
}
