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
		if !strings.Contains(line, "/") {
			line = "**/" + line
		}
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
	for _, rule := range slices.Backward(rules) {
		if (isDir || !rule.dirOnly) && doublestar.MatchUnvalidated(rule.pattern, path) {
			return !rule.negated, true
		}
	}
	return false, false
}
