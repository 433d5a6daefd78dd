package images

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"time"
)

const (
	digits    = "0123456789"
	hexDigits = digits + "abcdef"
	lowers    = hexDigits + "ghijklmnopqrstuvwxyz"
	alnums    = lowers + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// piece is one part of a regular expression's top-level sequence.
type piece struct {
	expression string
	literal    bool
	// open is true if it matches any run of its alphabet, so that a narrower expression can stand for it.
	open bool
	// alphabet holds the characters of a tag that it can match.
	alphabet string
}

func (p *piece) within(alphabet string) bool { return strings.Trim(p.alphabet, alphabet) == "" }

// splitTag is a tag, with the piece of its pattern that matches each character.
type splitTag struct {
	tag   string
	owner []*piece
	// varies is true if some piece is no literal, even one that matches nothing of this tag.
	varies bool
}

func sequence(re *syntax.Regexp) []*syntax.Regexp {
	if re.Op != syntax.OpConcat && re.Op != syntax.OpCapture {
		return []*syntax.Regexp{re}
	}
	var all []*syntax.Regexp
	for _, sub := range re.Sub {
		all = append(all, sequence(sub)...)
	}
	return all
}

func admits(re *syntax.Regexp, c rune) bool {
	switch re.Op {
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return true
	case syntax.OpLiteral:
		return slices.Contains(re.Rune, c)
	case syntax.OpCharClass:
		for pair := range slices.Chunk(re.Rune, 2) {
			if pair[0] <= c && c <= pair[1] {
				return true
			}
		}
	}
	return slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return admits(sub, c) })
}

// split matches a tag piece by piece. It returns nil if that fails.
func split(expression, tag string) *splitTag {
	re, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil
	}
	s, parts := &splitTag{tag: tag, owner: make([]*piece, len(tag))}, sequence(re)
	var pieces []*piece
	if parts[0].Op != syntax.OpBeginText {
		pieces = append(pieces, &piece{expression: ".*?", open: true, alphabet: alnums + "._-"})
	}
	for _, part := range parts {
		if part.Op == syntax.OpBeginText || part.Op == syntax.OpEndText {
			continue
		}
		p := &piece{expression: part.String(), literal: part.Op == syntax.OpLiteral && part.Flags&syntax.FoldCase == 0}
		if part.Op == syntax.OpStar || part.Op == syntax.OpPlus {
			p.open = slices.Contains([]syntax.Op{syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL}, part.Sub[0].Op)
		}
		for _, c := range alnums + "._-" {
			if admits(part, c) {
				p.alphabet += string(c)
			}
		}
		pieces = append(pieces, p)
	}
	if parts[len(parts)-1].Op != syntax.OpEndText {
		pieces = append(pieces, &piece{expression: ".*", open: true, alphabet: alnums + "._-"})
	}
	whole := "^"
	for i, p := range pieces {
		whole += fmt.Sprintf("(?P<piece%d>%s)", i, p.expression)
		s.varies = s.varies || !p.literal
	}
	grouped, err := regexp.Compile(whole + "$")
	if err != nil || !grouped.MatchString(tag) {
		return nil
	}
	match := grouped.FindStringSubmatchIndex(tag)
	for i, p := range pieces {
		group := grouped.SubexpIndex(fmt.Sprintf("piece%d", i))
		for at := match[2*group]; at < match[2*group+1]; at++ {
			s.owner[at] = p
		}
	}
	return s
}

// prefix returns the text with which the pattern has every tag begin.
func (s *splitTag) prefix() string {
	if s == nil {
		return ""
	}
	if i := slices.IndexFunc(s.owner, func(p *piece) bool { return !p.literal }); i >= 0 {
		return s.tag[:i]
	}
	return s.tag
}

// sortKey is a part of a tag by which tags could be ordered.
type sortKey struct {
	name, order string
	from, to    int
	// fixedWidth is true if its numbers keep their length.
	fixedWidth bool
}

var (
	dateTime = regexp.MustCompile(`20\d\d[-._]?[01]\d[-._]?[0-3]\d[-._Tt][0-2]\d[-._]?[0-5]\d(?:[-._]?[0-5]\d)?`)
	word     = regexp.MustCompile(`[A-Za-z0-9]+`)
	number   = regexp.MustCompile(`\d+`)
	dotted   = regexp.MustCompile(`\d+(?:\.\d+)+`)
	hashWord = regexp.MustCompile(`^g?[0-9a-f]{6,64}$`)
)

func isTimestamp(text string) bool {
	if strings.Trim(text, digits) != "" {
		return false
	}
	if len(text) == 10 || len(text) == 13 { // Unix seconds or milliseconds, from 2011 to 2039.
		return text >= "13" && text < "22"
	}
	if len(text) != 12 && len(text) != 14 {
		return false
	}
	t, err := time.Parse("20060102150405"[:len(text)], text)
	return err == nil && t.Year() >= 2011 && t.Year() < 2040
}

// free returns the positions in a range that the pattern does not spell out.
func (s *splitTag) free(from, to int) (all []int) {
	for i := from; i < to; i++ {
		if !s.owner[i].literal {
			all = append(all, i)
		}
	}
	return all
}

// keys returns the parts of the tag that could order it, the most telling first.
func (s *splitTag) keys() (found []sortKey) {
	if s == nil {
		return nil
	}
	isDigit := func(i int) bool { return i >= 0 && i < len(s.tag) && strings.Contains(digits, s.tag[i:i+1]) }
	add := func(shape *regexp.Regexp, key sortKey, fits func(from, to int) bool) {
		spans := slices.DeleteFunc(shape.FindAllStringIndex(s.tag, -1), func(span []int) bool {
			return !slices.ContainsFunc(s.free(span[0], span[1]), isDigit) || isDigit(span[0]-1) ||
				isDigit(span[1]) || !fits(span[0], span[1])
		})
		if len(spans) == 1 {
			key.from, key.to = spans[0][0], spans[0][1]
			found = append(found, key)
		}
	}
	outside := func(from, to int) []int { return append(s.free(0, from), s.free(to, len(s.tag))...) }
	add(dateTime, sortKey{name: "date", order: Alphabetical, fixedWidth: true}, func(int, int) bool { return true })
	add(word, sortKey{name: "timestamp", order: Numerical, fixedWidth: true},
		func(from, to int) bool { return isTimestamp(s.tag[from:to]) })
	add(dotted, sortKey{name: "version", order: Semver}, func(from, to int) bool {
		return strings.Count(s.tag[from:to], ".") <= 2 &&
			!slices.ContainsFunc(outside(from, to), func(i int) bool { return isDigit(i) || s.inHash(i) })
	})
	// Digits under a wildcard may be a hash, so a number counts only where the pattern spells it out.
	add(number, sortKey{name: "number", order: Numerical}, func(from, to int) bool {
		return to-from <= 15 && !slices.ContainsFunc(s.free(from, to), func(i int) bool { return !s.owner[i].within(digits) }) &&
			!slices.ContainsFunc(outside(from, to), func(i int) bool { return isDigit(i) && (!s.inHash(i) || s.owner[i].within(digits)) })
	})
	return found
}

func (s *splitTag) inHash(i int) bool {
	return slices.ContainsFunc(word.FindAllStringIndex(s.tag, -1), func(span []int) bool {
		return span[0] <= i && i < span[1] && hashWord.MatchString(s.tag[span[0]:span[1]])
	})
}

var yearLast = regexp.MustCompile(`^([0-3]?\d\.([0-3]?\d\.)?(19|20)\d\d|[0-3]\d\.[0-3]\d\.\d\d)$`)

// policy narrows the pattern to tags shaped like this one, and extracts their key.
func (s *splitTag) policy(key sortKey, strict bool) (Policy, bool) {
	// A date that ends in its year reads as a version, and sorts 31.12.2019 above 05.01.2021.
	if key.order == Semver && !s.owner[key.from].literal && yearLast.MatchString(s.tag[key.from:key.to]) {
		return Policy{}, false
	}
	var b strings.Builder
	for from, to := 0, 0; from < len(s.tag); from = to {
		p := s.owner[from]
		for to = from + 1; to < len(s.tag) && s.owner[to] == p && to != key.from && to != key.to; {
			to++
		}
		text, inKey := s.tag[from:to], from >= key.from && to <= key.to
		if from == key.from {
			b.WriteString("(?P<" + key.name + ">")
		}
		switch {
		case p.literal || (!strings.ContainsAny(text, digits) && (inKey || !s.inHash(from) && !p.open)):
			b.WriteString(regexp.QuoteMeta(text))
		case p.open:
			b.WriteString(p.narrowed(text, inKey, key.fixedWidth))
		case to < len(s.tag) && s.owner[to] == p, inKey && !p.within(digits) && (key.order != Semver || !p.within(digits+".")):
			return Policy{}, false
		case strings.Contains(p.expression, "|"):
			b.WriteString("(?:" + p.expression + ")")
		default:
			b.WriteString(p.expression)
		}
		if to == key.to {
			b.WriteString(")")
		}
	}
	policy := Policy{Order: key.order, Pattern: "^" + b.String() + "$", Extract: "$" + key.name, Strict: strict}
	if key.order == Semver {
		policy.Range = ">=0.0.0"
		policy.Extract += strings.Repeat(".0", 2-strings.Count(s.tag[key.from:key.to], "."))
	}
	return policy, true
}

// narrowed returns an expression for texts shaped like one that an open piece matched.
func (p *piece) narrowed(text string, inKey, fixedWidth bool) string {
	class := func(alphabet, expression, own string) string {
		if strings.Trim(alphabet, p.alphabet) != "" {
			return "[" + strings.Map(func(c rune) rune {
				if strings.ContainsRune(p.alphabet, c) {
					return c
				}
				return -1
			}, alphabet) + "]" + own
		}
		return expression + own
	}
	shape := word
	if inKey {
		shape = number
	}
	return shape.ReplaceAllStringFunc(regexp.QuoteMeta(text), func(part string) string {
		switch {
		case inKey && fixedWidth:
			return class(digits, "[0-9]", fmt.Sprintf("{%d}", len(part)))
		case inKey || (strings.Trim(part, digits) == "" && !hashWord.MatchString(part)):
			return class(digits, "[0-9]", "+")
		case hashWord.MatchString(part) && part[0] != 'g':
			return class(hexDigits, "[0-9a-f]", "+")
		case !strings.ContainsAny(part, digits):
			return part
		case part == strings.ToLower(part):
			return class(lowers, "[0-9a-z]", "+")
		}
		return class(alnums, "[0-9A-Za-z]", "+")
	})
}
