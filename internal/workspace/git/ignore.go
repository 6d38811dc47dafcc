package git

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Ignore is the rules of one .gitignore file.
type Ignore []ignoreRule

type ignoreRule struct {
	pattern          string
	negated, dirOnly bool
	// byName says that the pattern is for the last part of a path, and literal that it has no wildcard.
	byName, literal bool
}

// ParseIgnore parses a .gitignore file. It skips lines that are not valid patterns.
func ParseIgnore(text string) Ignore {
	var rules Ignore
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimRight(line, " \r\n")
		if line == "" || line[0] == '#' {
			continue
		}
		var rule ignoreRule
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.dirOnly = strings.CutSuffix(line, "/")
		rule.byName = !strings.Contains(line, "/")
		rule.literal = !strings.ContainsAny(line, `*?[\{}`)
		if strings.HasSuffix(line, "/**") { // in git, this does not match the folder itself
			line += "/*"
		}
		rule.pattern = strings.ReplaceAll(strings.TrimPrefix(line, "/"), "{", `\{`)
		rule.pattern = strings.ReplaceAll(rule.pattern, "}", `\}`)
		if doublestar.ValidatePattern(rule.pattern) {
			rules = append(rules, rule)
		}
	}
	return rules
}

// Match checks a path relative to the folder of the .gitignore file. decided is false if no rule matches.
func (rules Ignore) Match(path string, isDir bool) (ignored, decided bool) {
	name := path[strings.LastIndexByte(path, '/')+1:]
	for _, rule := range slices.Backward(rules) {
		if (isDir || !rule.dirOnly) && rule.matches(path, name) {
			return !rule.negated, true
		}
	}
	return false, false
}

func (r ignoreRule) matches(path, name string) bool {
	if r.byName {
		path = name
	}
	if r.literal {
		return path == r.pattern
	}
	return doublestar.MatchUnvalidated(r.pattern, path)
}
