package daemon

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	// wrappers start the program that follows their own options.
	wrappers = []string{"exec", "env", "nohup", "tini", "dumb-init", "busybox"}
	shells   = []string{"sh", "ash", "bash", "dash"}
	// scriptOption is -c, alone or among other letters as in -ec.
	scriptOption = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)
	escape       = regexp.MustCompile(`\\(.)`)
)

// maxScript is the longest argument with which Linux starts a program.
const maxScript = 128 << 10

// programLine returns the command line that a container's words come to, and whether a shell's script gave it.
func programLine(words []string, env map[string]string) (line []string, inShell bool) {
	words = unwrap(words)
	at := slices.IndexFunc(words, scriptOption.MatchString) + 1
	if at == 0 || at == len(words) || !slices.Contains(shells, path.Base(words[0])) || len(words[at]) > maxScript {
		return words, false
	}
	commands := script{words[at], env}.commands()
	// Under a name that is not known, the program may be any of the commands.
	line = slices.Concat(commands...)
	for _, command := range commands {
		if slices.Contains([]Program{Fluxd, Operator, Tiller}, Program(path.Base(command[0]))) {
			line = command
		}
	}
	// The words after a script are for it to pass on, as "$@".
	return append(line, words[at+1:]...), true
}

func unwrap(words []string) []string {
	for wrapped := false; len(words) > 0; words, wrapped = words[1:], true {
		isOption := wrapped && (strings.HasPrefix(words[0], "-") || strings.Contains(words[0], "="))
		if !isOption && !slices.Contains(wrappers, path.Base(words[0])) {
			break
		}
	}
	return words
}

// script is a shell's script, and the variables that it starts with.
type script struct {
	text string
	env  map[string]string
}

// commands returns the words of each command. A script that does not parse starts nothing, and has none.
func (s script) commands() (all [][]string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(s.text), "")
	if err != nil {
		return nil
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		call, isCall := node.(*syntax.CallExpr)
		if !isCall {
			return true
		}
		var words []string
		for _, word := range call.Args {
			if _, unquoted := word.Parts[0].(*syntax.ParamExp); unquoted {
				words = append(words, strings.Fields(s.expand(word.Parts))...)
			} else {
				words = append(words, s.expand(word.Parts))
			}
		}
		words = unwrap(words)
		if len(words) > 0 {
			all = append(all, words)
		}
		return false
	})
	return all
}

// expand takes the quotes off a word. What only running the script could tell becomes ${...}.
func (s script) expand(parts []syntax.WordPart) (word string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			word += escape.ReplaceAllString(part.Value, "$1")
		case *syntax.SglQuoted:
			word += part.Value
		case *syntax.DblQuoted:
			word += s.expand(part.Parts)
		default:
			word += s.variable(strings.Trim(s.text[part.Pos().Offset():part.End().Offset()], "${}"))
		}
	}
	return word
}

// variable knows only what the container sets, and not even that if the script may set it again.
func (s script) variable(name string) string {
	if value, known := s.env[name]; name == "@" || (known && !strings.Contains(s.text, name+"=")) {
		return value
	}
	return "${...}"
}
