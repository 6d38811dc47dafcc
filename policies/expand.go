package policies

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"sbx/internal/model/plan"
)

func parsePath(s string) (string, error) {
	const longest = 4095
	name, _ := variableOf(s)
	switch {
	case s == "":
		return "", errors.New("a path cannot be empty")
	case len(s) > longest:
		return "", fmt.Errorf("a path has at most %d bytes", longest)
	case s[0] == '~' && s != "~" && s[1] != '/':
		return "", fmt.Errorf("%.100q names another user's home: write the whole path", s)
	case s[0] == '$' && !plan.ValidName(name):
		return "", fmt.Errorf("%.100q does not start with a variable: write $NAME/path", s)
	}
	return parseText(s)
}

func parsePattern(s string) (string, error) {
	switch {
	case strings.HasPrefix(s, "!"):
		return "", fmt.Errorf("%.100q: an exception goes into reveal or unprotect, with no ! before it", s)
	case !doublestar.ValidatePattern(s):
		return "", fmt.Errorf("%.100q is not a pattern: close each [ and {, or put \\\\ before it", s)
	}
	return parsePath(s)
}

func parseDir(s string) (string, error) {
	if s != "" && !isRooted(s) {
		return "", fmt.Errorf("dir %.100q is relative: start it with /, ~ or $NAME", s)
	}
	return parsePath(s)
}

// parseCeilingPattern refuses what the caller could steer.
func parseCeilingPattern(s string) (string, error) {
	if strings.HasPrefix(s, "$") {
		return "", fmt.Errorf("%.100q: a ceiling cannot hold a variable, since the user sets it", s)
	}
	return parsePattern(s)
}

func parseCeilingPath(s string) (string, error) {
	switch {
	case strings.HasPrefix(s, "$"):
		return parseCeilingPattern(s)
	case !isRooted(s) || strings.Contains(s, "*"):
		return "", fmt.Errorf("%.100q: this path starts with / or ~, and takes no wildcard", s)
	}
	return parsePath(s)
}

func isRooted(s string) bool { return s != "" && strings.ContainsAny(s[:1], "/~$") }

// staysInside reports whether a pattern, as it was written, is for the project's own files alone.
func staysInside(pattern string) bool {
	return !isRooted(pattern) && !plan.Under(path.Clean(pattern), "..")
}

// variableOf splits $NAME from the start of a path.
func variableOf(s string) (name, rest string) {
	if !strings.HasPrefix(s, "$") {
		return "", s
	}
	end := 1
	for end < len(s) && isWordByte(s[end]) {
		end++
	}
	return s[1:end], s[end:]
}

// expander makes the paths of a policy absolute.
type expander struct {
	home, dir string
	getenv    func(string) string
}

// split returns the folder that a path starts from, and the rest.
func (e expander) split(s string) (base, rest string, err error) {
	switch name, rest := variableOf(s); {
	case name != "":
		if base = e.getenv(name); base == "" {
			return "", "", fmt.Errorf("$%s is not set", name)
		} else if !path.IsAbs(base) {
			return "", "", fmt.Errorf("$%s is not an absolute path", name)
		}
		return base, rest, nil
	case s == "~" || strings.HasPrefix(s, "~/"):
		return e.home, s[1:], nil
	case path.IsAbs(s):
		return "", s, nil
	}
	return e.dir, "/" + s, nil
}

func (e expander) path(s string) (string, error) {
	base, rest, err := e.split(s)
	return path.Clean(base + rest), err
}

// pattern keeps a pattern for the project's own files relative.
func (e expander) pattern(s string) (string, error) {
	if staysInside(s) {
		return path.Clean(s), nil
	}
	base, rest, err := e.split(s)
	return path.Clean(EscapePattern(base) + rest), err
}

// settings expands every path. One that cannot be is dropped from an optional layer, and a problem in another.
func (e expander) settings(s Settings) (Settings, []Problem) {
	var problems []Problem
	expand := func(how func(string) (string, error), lists ...*[]Text) {
		for _, list := range lists {
			var expanded []Text
			for _, item := range *list {
				if value, err := how(item.Value); err == nil {
					expanded = append(expanded, Text{value, item.Source})
				} else if !item.Layer.Optional() {
					problems = append(problems, Problem{item.Origin, err.Error()})
				}
			}
			*list = expanded
		}
	}
	f := &s.Filesystem
	expand(e.path, &f.Read, &f.Write, &f.Copy, &s.Network.HostSockets)
	expand(e.pattern, &f.Hide, &f.Reveal, &f.Protect, &f.Unprotect)
	return s, problems
}
