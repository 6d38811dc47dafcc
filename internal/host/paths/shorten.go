package paths

import "strings"

// Shorten writes the home at the start of a clean path as ~.
func Shorten(home, path string) string {
	rest, found := strings.CutPrefix(path, home)
	if !found || home == "" || home == "/" || (rest != "" && rest[0] != '/') {
		return path
	}
	return "~" + rest
}
