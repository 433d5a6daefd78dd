package manifest

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"strings"
)

// adoptOrphans finds a place for each comment that the first pass left out, and for the text of disabled entries.
// It reports whether there were any, and readies the printer for the second pass.
func (p *printer) adoptOrphans() bool {
	lost := p.disabledText()
	for _, r := range p.layout.remarks {
		if !p.copied[r.at] {
			lost = append(lost, r)
		}
	}
	if len(lost) == 0 {
		return false
	}
	slices.SortStableFunc(lost, func(a, b remark) int { return cmp.Compare(a.at, b.at) })
	hosts := slices.SortedFunc(maps.Keys(p.shown), func(a, b *entry) int { return cmp.Compare(a.head, b.head) })
	p.orphans = map[*entry][]string{}
	for _, r := range lost {
		next := sort.Search(len(hosts), func(i int) bool { return hosts[i].head > r.at })
		var host *entry
		if next > 0 && r.at < hosts[next-1].body && !isBlockCollection(hosts[next-1].value) {
			host = hosts[next-1] // The comment was inside that entry's brackets.
		} else if next < len(hosts) {
			host = hosts[next]
		}
		if host == nil && r.text != "" && len(p.orphans[nil]) == 0 {
			// No deeper than the second level, where a block scalar cannot take it for its own.
			p.tailIndent = min(indentOf(p.src.line(p.src.lineStart(r.at))), p.style.indent)
		}
		if r.text != "" || p.keepsBlank(r, host) {
			p.orphans[host] = append(p.orphans[host], r.text)
		}
	}
	clear(p.copied)
	return true
}

// keepsBlank reports whether a blank line that lost its entry still parts two groups of entries above host.
func (p *printer) keepsBlank(r remark, host *entry) bool {
	if host == nil || r.at > host.head || isBlank(p.src.line(host.lead)) {
		return false
	}
	if lines := p.orphans[host]; len(lines) > 0 && lines[len(lines)-1] == "" {
		return false
	}
	below := p.src.skip(r.at, "")
	return below-p.src.lineStart(below) <= host.indent
}

// disabledText returns the lines of each disabled entry as comments, and counts the remarks in them as written.
func (p *printer) disabledText() []remark {
	var lines []remark
	for _, key := range p.draft.disabled {
		e := p.layout.entries[key]
		if e == nil {
			continue // It is within brackets.
		}
		for _, r := range p.layout.between(e.head, e.body) {
			p.copied[r.at] = true
		}
		for at := e.head; at < e.body; at = p.src.nextLine(at) {
			line := p.src.line(at)
			if at > e.head {
				line = line[min(indentOf(line), e.indent):]
			}
			lines = append(lines, remark{at, strings.TrimRight("# "+line, " ")})
		}
	}
	return lines
}

func (p *printer) orphansOf(host *entry, indent int) {
	for _, line := range p.orphans[host] {
		if line != "" {
			p.write(spaces(indent), line)
		}
		p.write(p.style.eol)
	}
}
