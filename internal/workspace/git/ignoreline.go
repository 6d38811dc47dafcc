package git

import (
	"cmp"
	"path/filepath"
	"strings"
)

// IgnoreLine returns the line with which git ignores a path in its checkout or, if it is in none, in dir.
func IgnoreLine(path, dir string) string {
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")
	return escape.Replace(strings.TrimPrefix(path, cmp.Or(Top(filepath.Dir(path)), dir))) + "\n"
}
