package rules

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"sbx/internal/model/plan"
)

// maxAlternatives bounds how many patterns the braces in one may stand for.
const maxAlternatives = 256

const globCharacters = `*?[{\`

// Pattern matches paths below a folder, one name at a time. Without parts it matches the folder itself.
type Pattern struct {
	// Base is a real path. It is empty for a default, which applies at the top of each writable folder.
	Base  string
	Parts []string
	Level Level
}

// IsGlob reports whether a pattern has wildcards or escapes.
func IsGlob(pattern string) bool { return strings.ContainsAny(pattern, globCharacters) }

// compile turns a policy's patterns into Patterns. Relative ones start at dir. Exceptions have the level None.
func compile(dir string, level Level, texts []string) (patterns []Pattern) {
	for _, text := range texts {
		base := dir
		if filepath.IsAbs(text) {
			base = "/"
		}
		text = strings.TrimPrefix(filepath.Clean(text), "/")
		all, complete := expand(text)
		if !complete && level != None {
			// This matches all that they would, and more. An exception must not, so it keeps those that were expanded.
			all = []string{text[:strings.IndexAny(text, globCharacters)] + "*"}
		}
		for _, each := range all {
			if parts := strings.FieldsFunc(each, isSlash); len(parts) > 0 {
				parts = slices.DeleteFunc(parts, func(part string) bool { return part == "." })
				patterns = append(patterns, Pattern{base, parts, level})
			}
		}
	}
	return patterns
}

func isSlash(c rune) bool { return c == '/' }

// expand replaces braces that contain a slash or ** by their alternatives, so that each part stands for one name. It
// gives up if there are too many.
func expand(text string) (all []string, complete bool) {
	spansNames := func(part string) bool {
		return !doublestar.ValidatePattern(part) || strings.Contains(part, "{") && strings.Contains(part, "**")
	}
	all = []string{text}
	for i := 0; i < len(all) && len(all) < maxAlternatives; {
		alternatives := firstBraces(all[i])
		if alternatives == nil || !slices.ContainsFunc(strings.Split(all[i], "/"), spansNames) {
			i++
		} else {
			all = slices.Replace(all, i, i+1, alternatives...)
		}
	}
	return all, len(all) < maxAlternatives
}

// firstBraces returns text once for each alternative of its first braces.
func firstBraces(text string) (alternatives []string) {
	var cuts []int
	inClass := false
	for i, depth := 0, 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case inClass || c == '[' && depth == 0:
			inClass = c != ']'
		case c == '{' && depth == 0, c == ',' && depth == 1:
			cuts = append(cuts, i)
			depth = 1
		case c == '{':
			depth++
		case c == '}' && depth > 1:
			depth--
		case c == '}' && depth == 1:
			for j, end := range append(cuts[1:], i) {
				alternatives = append(alternatives, text[:cuts[0]]+text[cuts[j]+1:end]+text[i+1:])
			}
			return alternatives
		}
	}
	return nil
}

func (p Pattern) String() string { return filepath.Join(p.Base, strings.Join(p.Parts, "/")) }

func (p Pattern) isGlob() bool { return slices.ContainsFunc(p.Parts, IsGlob) }

// match returns the outermost leading part of path that matches. If there is none, it returns the indexes of the
// parts with which a match could continue below path.
func (p Pattern) match(path string) (matched string, next []int) {
	if !plan.Under(path, p.Base) {
		return "", nil
	}
	next = p.skipEmpty(nil, 0)
	for end := len(strings.TrimSuffix(p.Base, "/")); len(next) > 0; {
		if slices.Contains(next, len(p.Parts)) {
			return path[:max(end, len("/"))], nil
		}
		if end >= len(path)-1 {
			break
		}
		name, _, _ := strings.Cut(path[end+1:], "/")
		end += 1 + len(name)
		next = p.step(next, name)
	}
	return "", next
}

func (p Pattern) step(from []int, name string) (next []int) {
	for _, i := range from {
		switch part := p.Parts[i]; {
		case part == "**":
			next = p.skipEmpty(next, i)
		case part == name || IsGlob(part) && doublestar.MatchUnvalidated(part, name): // literally too, as for [id]
			next = p.skipEmpty(next, i+1)
		}
	}
	return next
}

// skipEmpty adds an index, and the one after each ** that may match nothing.
func (p Pattern) skipEmpty(next []int, i int) []int {
	for ; !slices.Contains(next, i); i++ {
		next = append(next, i)
		if i == len(p.Parts) || p.Parts[i] != "**" {
			break
		}
	}
	return next
}

// continues reports whether the pattern could match something below dir.
func (p Pattern) continues(dir string) bool {
	_, next := p.match(dir)
	return len(next) > 0 || dir != p.Base && plan.Under(p.Base, dir)
}

// through returns the patterns that cover what p reaches through a symlink, but would miss by its real path.
func (p Pattern) through(link, target string) (patterns []Pattern) {
	if link != p.Base && plan.Under(p.Base, link) {
		return []Pattern{{filepath.Join(target, p.Base[len(link):]), p.Parts, p.Level}}
	}
	matched, next := p.match(link)
	if matched == "" && len(next) == 0 {
		return nil
	}
	covered, already := p.match(target)
	if covered != "" {
		return nil
	}
	if matched != "" {
		return []Pattern{{Base: target, Level: p.Level}}
	}
	for _, i := range next {
		if !slices.Contains(already, i) {
			patterns = append(patterns, Pattern{target, p.Parts[i:], p.Level})
		}
	}
	return patterns
}
