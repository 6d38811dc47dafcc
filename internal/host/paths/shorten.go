package paths

import "strings"

// Shorten replaces the home folder at the start of a clean path with ~.
func Shorten(home, path string) string {
	rest, found := strings.CutPrefix(path, home)
	if !found || home == "" || home == "/" || (rest != "" && rest[0] != '/') {
		return path
	}
	return "~" + rest
}
