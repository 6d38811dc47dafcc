package setting

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"sbx/internal/model/plan"
)

// IsRooted reports whether a path, as written in a policy, starts with /, ~ or a variable.
func IsRooted(s string) bool { return s != "" && strings.ContainsAny(s[:1], "/~$") }

// InsideProject reports whether a pattern, as written in a policy, can match only the project's own files.
func InsideProject(pattern string) bool {
	return !IsRooted(pattern) && !plan.Under(path.Clean(pattern), "..")
}

var leadingVariable = regexp.MustCompile(`^\$\w*`)

// CutVariable splits a leading $NAME from a path. The name is empty if there is none.
func CutVariable(s string) (name, rest string) {
	variable := leadingVariable.FindString(s)
	return strings.TrimPrefix(variable, "$"), s[len(variable):]
}

// EscapePattern returns a pattern that matches only this path.
func EscapePattern(path string) string {
	var escaped strings.Builder
	for i := range len(path) {
		if strings.IndexByte(`*?[]{}\`, path[i]) >= 0 {
			escaped.WriteByte('\\')
		}
		escaped.WriteByte(path[i])
	}
	return escaped.String()
}

// Expander makes the paths of a policy absolute.
type Expander struct {
	// Home replaces ~, and Dir is the base of relative paths.
	Home, Dir string
	// Main, if set, is the base of the relative paths that do not end below Top.
	Main, Top string
	Getenv    func(string) string
}

// Path returns a clean, absolute path.
func (e Expander) Path(s string) (string, error) {
	base, rest, err := e.split(s)
	return path.Clean(base + rest), err
}

// Pattern is like Path, but a pattern inside the project stays relative.
func (e Expander) Pattern(s string) (string, error) {
	if InsideProject(s) {
		return path.Clean(s), nil
	}
	base, rest, err := e.split(s)
	return path.Clean(EscapePattern(base) + rest), err
}

// split returns the folder that a path starts from, and the rest of the path.
func (e Expander) split(s string) (base, rest string, err error) {
	name, rest := CutVariable(s)
	switch {
	case name != "":
		base, err = e.variable(name)
		return base, rest, err
	case s == "~" || strings.HasPrefix(s, "~/"):
		return e.Home, s[1:], nil
	case path.IsAbs(s):
		return "", s, nil
	case e.Main != "" && (e.Top == "" || !strings.HasPrefix(path.Join(e.Dir, s)+"/", e.Top+"/")):
		return e.Main, "/" + s, nil
	}
	return e.Dir, "/" + s, nil
}

func (e Expander) variable(name string) (string, error) {
	value := e.Getenv(name)
	switch {
	case value == "":
		return "", fmt.Errorf("$%s is not set", name)
	case !path.IsAbs(value):
		return "", fmt.Errorf("$%s is not an absolute path", name)
	}
	return value, nil
}
