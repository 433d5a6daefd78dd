package mask

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// entryPattern splits a line into what leads it, a key, and the rest. A setting that is commented out counts too.
	entryPattern = regexp.MustCompile(`^([\s#]*(?:-\s+)*)(?:("[^"]*"|'[^']*'|[^\s"'{\[#][^\s:]*)\s*:(?:\s+|$))?(.*)$`)
	properties   = regexp.MustCompile(`^(?:[&!]\S*(?:\s+|$))*`)
	blockHeader  = regexp.MustCompile(`^[|>][-+0-9]*\s*(#.*)?$`)
	harmless     = regexp.MustCompile(`^(?i:true|false|null|~|""|''|\{\}|\[\]|[\]}])?,?\s*(\s#.*)?$`)
	assignment   = regexp.MustCompile(`([\w.-]+)(\\?["']?\s*(?:=\s*|:\s+|:\\?["'])\\?)`)
	flowPair     = regexp.MustCompile(`["']?\b(?:name|path|key)["']?\s*:\s*["']?([^\s"',{}]+)`)
	flowValue    = regexp.MustCompile(`(["']?\bvalue["']?\s*:\s*)("(?:[^"\\]|\\.)*"|'[^']*'|[^,}]+)`)
	flowData     = regexp.MustCompile(`(["']?\b(?:data|stringData)["']?\s*:\s*)\{.*`)
	secretKind   = regexp.MustCompile(`\bkind["']?\s*:\s*["']?\w*Secret\b`)
	flag         = regexp.MustCompile(`(--[\w-]+)["']?,? +[^\s-]\S*`)
	loneFlag     = regexp.MustCompile(`^["']?--?[\w-]+["']?,?$`)
	element      = regexp.MustCompile(`<([\w.-]+)>[^<]+`)
	// logins are how well-known programs take a password. The group is what stays.
	logins = regexp.MustCompile(`(?i)(\b(?:mysql|maria)\w*\b.* -p)\S+|( (?:-u|--user) ?["']?[^\s:]+:)\S+|` +
		`(\b(?:requirepass|masterauth|identified by|with password) +)\S.*|(jdbc:oracle:\w+:[^/\s]+/)[^@\s]+|` +
		`((?:^|[\s"'=])[\w.-]+:)[^\s/@:]+@(?:tcp\(|[\w.-]+:\d+/)`)
)

// line is one line of YAML, as far as can be told without parsing, which would not see into comments and strings.
type line struct {
	// head is all before the value, and indent the column of the key, or else of the value.
	head, key, value string
	indent           int
	item, comment    bool
	hidden           bool
}

func split(text string) line {
	m := entryPattern.FindStringSubmatch(text)
	if m == nil {
		return line{value: text}
	}
	value := m[3][len(properties.FindString(m[3])):]
	return line{
		head: text[:len(text)-len(value)], key: strings.Trim(m[2], `"'`), value: value, indent: len(m[1]),
		item: strings.Contains(m[1], "-"), comment: strings.Contains(m[1], "#"),
	}
}

func (l line) blank() bool { return l.key == "" && l.value == "" && !l.item }

// YAML hides the secret-looking values of a file. Each line stays where it is, and ends in LF.
func YAML(text string) string {
	raw := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	lines := make([]line, len(raw))
	for i := range raw {
		lines[i] = split(raw[i])
	}
	for start, end := 0, 0; start < len(raw); start = end {
		for end++; end < len(raw) && !strings.HasPrefix(raw[end], "---"); {
			end++
		}
		d := document{raw: raw[start:end], lines: lines[start:end]}
		d.mask()
	}
	return strings.Join(raw, "\n")
}

// document is the lines of one YAML document. It is edited in raw. lines keeps what was there.
type document struct {
	raw   []string
	lines []line
	// anchors are those that a secret-looking key refers to.
	anchors []string
}

func (d *document) mask() {
	for i, l := range d.lines {
		if !l.hidden && l.key != "" && d.holdsSecret(i) {
			d.hide(i)
		}
		// In a list of arguments, a flag's value is the next item.
		next := i + 1
		if next == len(d.lines) || l.key != "" || !loneFlag.MatchString(l.value) || !secret(l.value) {
			continue
		}
		if !loneFlag.MatchString(d.lines[next].value) && d.lines[next].indent == l.indent {
			d.raw[next], d.lines[next].hidden = d.raw[next][:l.indent]+stars, true
		}
	}
	for n := 0; n < len(d.anchors); n++ { // Hiding one can add another.
		for i, l := range d.lines {
			if !l.hidden && slices.Contains(strings.Fields(l.head), "&"+d.anchors[n]) {
				d.hide(i)
			}
		}
	}
	inKey := false
	for i, l := range d.lines {
		switch begins := strings.Contains(l.value, "-----BEGIN") && strings.Contains(l.value, "PRIVATE KEY"); {
		case begins || inKey:
			inKey = !strings.Contains(l.value, "-----END")
			d.raw[i] = l.head + stars
		case !l.hidden:
			d.raw[i] = l.head + inline(l.value)
			if l.comment && l.key != "" { // Prose has colons too.
				d.raw[i] = inline(l.head + l.value)
			}
		}
	}
}

func (d *document) holdsSecret(i int) bool {
	switch l := d.lines[i]; l.key {
	case "data", "stringData":
		return d.beside(i, func(s line) bool { return s.key == "kind" && secretKind.MatchString(s.head+s.value) })
	case "value":
		// As in env and in JSON patches.
		return d.beside(i, func(s line) bool {
			return (s.key == "name" || s.key == "path" || s.key == "key") && namesSecret(s.value)
		})
	case "key": // Mostly the name of a file or a label.
		return len(l.value) >= 16 && !strings.ContainsAny(l.value, "./-")
	default:
		return secret(l.key)
	}
}

// beside reports whether some entry of the same mapping fits.
func (d *document) beside(at int, fits func(line) bool) bool {
	indent := d.lines[at].indent
	for _, step := range []int{-1, 1} {
		for i := at; i >= 0 && i < len(d.lines); i += step {
			l := d.lines[i]
			if l.blank() || l.comment != d.lines[at].comment {
				continue
			}
			if l.indent < indent || (i > at && l.item && l.indent == indent) {
				break
			}
			if l.indent == indent && fits(l) {
				return true
			}
			if step < 0 && l.item && l.indent == indent {
				break
			}
		}
	}
	return false
}

func namesSecret(path string) bool {
	name, _, _ := strings.Cut(path, " #")
	return slices.ContainsFunc(strings.Split(name, "/"), secret)
}

// hide masks an entry's value and all that lies below it. Keys stay where it is a mapping.
func (d *document) hide(at int) {
	parent := d.lines[at]
	d.hideValue(at)
	// textFrom is the indent beyond which lines continue a string, and so have no keys.
	textFrom := -1
	if opensText(parent.value) {
		textFrom = parent.indent
	}
	for i := at + 1; i < len(d.lines); i++ {
		l := &d.lines[i]
		if l.blank() {
			continue
		}
		if l.indent <= parent.indent && (!l.comment || parent.comment) {
			return
		}
		margin := len(d.raw[i]) - len(strings.TrimLeft(d.raw[i], " \t"))
		switch {
		case l.comment && margin <= parent.indent && !parent.comment:
		case textFrom >= 0 && (margin > textFrom || (parent.comment && l.indent > textFrom)):
			d.raw[i], l.hidden = d.raw[i][:margin]+stars, true
		case l.key == "name" || strings.HasSuffix(l.key, "Name"):
			textFrom = -1
		default:
			d.hideValue(i)
			textFrom = -1
			if opensText(l.value) && l.key != "" {
				textFrom = l.indent
			}
		}
	}
}

func opensText(value string) bool {
	return value != "" && value != "{" && value != "[" && !strings.HasPrefix(value, "#")
}

func (d *document) hideValue(i int) {
	l := &d.lines[i]
	switch {
	case strings.HasPrefix(l.value, "*") && !l.comment:
		if name := strings.Fields(l.value)[0][1:]; !slices.Contains(d.anchors, name) {
			d.anchors = append(d.anchors, name)
		}
	case !opensText(l.value) || harmless.MatchString(l.value) || blockHeader.MatchString(l.value):
		return
	}
	d.raw[i], l.hidden = l.head+stars, true
}

// inline masks within one line: flow style, JSON, command lines and other languages' settings.
func inline(text string) string {
	if len(text) < 6 {
		return text
	}
	text = hideRandom(scheme.ReplaceAllString(Text(text), "$1 "+stars))
	if strings.Contains(text, "--") {
		text = flag.ReplaceAllStringFunc(text, func(found string) string {
			if name, _, _ := strings.Cut(found, " "); secret(name) {
				return name + " " + stars
			}
			return found
		})
	}
	text = logins.ReplaceAllString(text, "${1}${2}${3}${4}${5}"+stars)
	text = element.ReplaceAllStringFunc(text, func(found string) string {
		if name, _, _ := strings.Cut(found, ">"); secret(name) {
			return name + ">" + stars
		}
		return found
	})
	if !strings.ContainsAny(text, ":=") {
		return text
	}
	if slices.ContainsFunc(flowPair.FindAllStringSubmatch(text, -1), func(m []string) bool { return namesSecret(m[1]) }) {
		text = flowValue.ReplaceAllString(text, "${1}"+stars)
	}
	if strings.Contains(text, "Secret") && secretKind.MatchString(text) {
		text = flowData.ReplaceAllString(text, "${1}"+stars)
	}
	// Where such a value ends depends on the language, so the rest of the line goes with it.
	for _, m := range assignment.FindAllStringSubmatchIndex(text, -1) {
		if secret(text[m[2]:m[3]]) && !harmless.MatchString(text[m[1]:]) {
			return text[:m[1]] + stars
		}
	}
	return text
}
