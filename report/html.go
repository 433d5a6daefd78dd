package report

import (
	"crypto/sha256"
	_ "embed" // The page's parts are in the binary.
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strconv"
	"strings"
)

var (
	//go:embed page/page.html
	pageMarkup string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/page.js
	pageScript string
)

// page is what the template shows. The summary is in the markup. The lists are drawn from Data, and each entry only
// when it is opened, which keeps the page quick with thousands of releases.
type page struct {
	Title, Headline string
	Labels          [4]string
	States          [4]Status
	Counts          tally
	Facts           []fact
	Unseen, Unowned []string
	NextSteps       []string
	Actions         []action
	Charts          []Chart
	Breakdowns      []breakdown
	Plan            *planView

	Policy       string
	Style        template.CSS
	Script, Data template.JS
}

type pageData struct {
	Rules    map[string]Rule `json:"rules"`
	Releases []pageRelease   `json:"releases"`
	Others   []Finding       `json:"others"`
	Files    []pageFile      `json:"files"`
}

type pageRelease struct {
	Name      string    `json:"name"`
	State     Status    `json:"state"`
	Label     string    `json:"label"`
	Namespace string    `json:"namespace"`
	Overlay   string    `json:"overlay"`
	File      string    `json:"file"`
	Clusters  []string  `json:"clusters"`
	Facts     []fact    `json:"facts"`
	Findings  []Finding `json:"findings"`
	BlockedBy []string  `json:"blockedBy"`
	// Hunks are pairs of an index into Files and one into that file's hunks.
	Hunks [][2]int `json:"hunks"`
}

type pageFile struct {
	File   string   `json:"file"`
	Action string   `json:"action"`
	Hunks  []string `json:"hunks"`
	// lines holds the first and last line of the earlier file that each hunk covers.
	lines [][2]int
}

func writeHTML(w io.Writer, r *Report) error {
	data, err := encodeJSON(r.pageData(), "")
	if err != nil {
		return err
	}
	// A browser reads CRLF as LF before it checks a hash, and a checkout on Windows may have either.
	style, script := strings.ReplaceAll(pageStyle, "\r", ""), strings.ReplaceAll(pageScript, "\r", "")
	p := page{
		Title: r.title(), Headline: r.headline(), Labels: r.labels(), States: states, Counts: r.tally(),
		Facts: r.overview(), Unseen: r.unseen(), Unowned: r.unowned(), NextSteps: r.NextSteps,
		Actions: r.firstActions(), Breakdowns: r.usefulBreakdowns(), Plan: r.planView(), Charts: r.Charts,
		Policy: "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; " +
			"style-src " + digest(style) + "; script-src " + digest(script),
		//nolint:gosec // Two constants, and JSON without < > &.
		Style: template.CSS(style), Script: template.JS(script), Data: template.JS(data),
	}
	t, err := template.New("page").Funcs(template.FuncMap{
		"text": inert, "label": Chart.label, "lower": strings.ToLower, "segments": segments,
		"parts": func(text string) []string { return strings.Split(inert(text), "`") },
		"odd":   func(i int) bool { return i%2 == 1 },
	}).Parse(pageMarkup)
	if err != nil {
		return err
	}
	var b strings.Builder
	if err := t.Execute(&b, p); err != nil {
		return err
	}
	_, err = io.WriteString(w, bracketedXML.Replace(b.String()))
	return err
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// segment is one colour of a bar, in percent.
type segment struct {
	State    Status
	X, Width string
}

// segments runs from what is done to what is blocked.
func segments(t tally) []segment {
	var all []segment
	total, x := float64(t[0]+t[1]+t[2]+t[3]), 0.0
	for _, i := range []int{migratedColumn, readyColumn, checkColumn, blockedColumn} {
		if t[i] > 0 {
			width := 100 * float64(t[i]) / total
			all = append(all, segment{states[i], fmt.Sprintf("%.2f%%", x), fmt.Sprintf("%.2f%%", width)})
			x += width
		}
	}
	return all
}

func (r *Report) pageData() pageData {
	data := pageData{Rules: r.rulesByID(), Releases: []pageRelease{}, Files: []pageFile{}}
	fileIndex := map[string]int{}
	for _, c := range r.Changes {
		if c.Diff != "" {
			fileIndex[c.File], data.Files = len(data.Files), append(data.Files, splitHunks(c))
		}
	}
	owned := map[Finding]bool{}
	for _, release := range r.byUrgency() {
		own := pageRelease{
			Name: inert(release.key()), State: r.state(release), Label: r.label(release),
			Namespace: inert(release.Namespace), Overlay: inert(release.Overlay), File: inert(release.File),
			Clusters: each(release.Clusters, inert), BlockedBy: list(release.BlockedBy),
			Findings: inertFindings(slices.Concat(ordered(release.Findings), ordered(release.Accepted))), Hunks: [][2]int{},
		}
		for _, f := range release.facts() {
			own.Facts = append(own.Facts, fact{f.Label, inert(f.Text)})
		}
		for _, f := range release.Accepted {
			owned[f] = true
		}
		for _, span := range release.Documents {
			i, changed := fileIndex[span.File]
			for j := 0; changed && j < len(data.Files[i].lines); j++ {
				from, to := data.Files[i].lines[j][0], data.Files[i].lines[j][1]
				if from <= span.EndLine && to >= span.Line && !slices.Contains(own.Hunks, [2]int{i, j}) {
					own.Hunks = append(own.Hunks, [2]int{i, j})
				}
			}
		}
		data.Releases = append(data.Releases, own)
	}
	accepted := slices.DeleteFunc(ordered(r.Accepted), func(f Finding) bool { return owned[f] })
	data.Others = inertFindings(append(r.unattached(), accepted...))
	return data
}

func inertFindings(findings []Finding) []Finding {
	return each(findings, func(f Finding) Finding {
		f.File, f.Release = inert(f.File), inert(f.Release)
		f.Message, f.Remedy, f.Reason = inert(f.Message), inert(f.Remedy), inert(f.Reason)
		return f
	})
}

// longHunk is the number of lines from which a hunk is also cut between documents. In a file of many short releases,
// one hunk runs from the first to the last.
const longHunk = 60

func splitHunks(c Change) pageFile {
	file := pageFile{File: inert(c.File), Action: c.Action}
	var lines []string
	start, next := 0, 0
	flush := func() {
		if len(lines) > 0 {
			file.Hunks = append(file.Hunks, strings.Join(lines, "\n"))
			file.lines = append(file.lines, [2]int{start, max(start, next-1)})
		}
		lines, start = nil, next
	}
	for line := range strings.SplitSeq(strings.TrimSuffix(inertLines(c.Diff), "\n"), "\n") {
		if header, ok := strings.CutPrefix(line, "@@ -"); ok {
			flush()
			number, _, _ := strings.Cut(strings.ReplaceAll(header, ",", " "), " ")
			next, _ = strconv.Atoi(number) // Without one, the hunk is only shown with its file.
			start = next
		} else if strings.HasPrefix(line, " ---") && len(lines) >= longHunk {
			flush()
		}
		lines = append(lines, line)
		if strings.HasPrefix(line, " ") || strings.HasPrefix(line, "-") {
			next++
		}
	}
	flush()
	return file
}
