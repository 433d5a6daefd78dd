package report

import "cmp"

type jsonItem struct {
	Rule     string    `json:"rule"`
	Severity Severity  `json:"severity"`
	Scope    Scope     `json:"scope"`
	Harm     Harm      `json:"harm,omitempty"`
	Title    string    `json:"title"`
	When     string    `json:"when,omitempty"`
	Question string    `json:"question,omitempty"`
	Answer   string    `json:"answer,omitempty"`
	Settle   []string  `json:"settle,omitempty"`
	Releases []int     `json:"releases"`
	Fixes    []jsonFix `json:"fixes"`
}

type jsonFix struct {
	Subject  string `json:"subject"`
	Remedy   string `json:"remedy"`
	Findings int    `json:"findings"`
	Releases []int  `json:"releases"`
}

func (r *Report) jsonItems() (decisions, work []jsonItem) {
	a := r.agenda()
	work = append(itemsForJSON(a.First, "first"), itemsForJSON(a.Later, "later")...)
	return itemsForJSON(a.Decisions, ""), append(work, itemsForJSON(a.Last, "last")...)
}

func itemsForJSON(items []*item, when string) []jsonItem {
	return each(items, func(it *item) jsonItem {
		return jsonItem{
			Rule: it.Rule.ID, Severity: it.Rule.Severity, Scope: it.Rule.Scope, Harm: it.Rule.Harm, Title: it.Rule.Title, When: when,
			Question: it.Question, Answer: it.Answer, Settle: it.Settle, Releases: list(it.Releases),
			Fixes: each(it.Fixes, func(own *fix) jsonFix {
				return jsonFix{cmp.Or(own.Subject, own.Findings[0].Message), own.Remedy, len(own.Findings), list(own.Releases)}
			}),
		}
	})
}
