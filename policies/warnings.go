package policies

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Warnings reports the patterns that seem to be written as in .gitignore, where a leading slash means the top of the
// project. Those of a repository that is not trusted are included, since without the slash they would apply.
func (p *Policy) Warnings() (warnings []Problem) {
	warnings = append(p.LoopbackWarnings(), p.sshWarnings()...)
	entries := slices.Concat(p.Entries(), p.Untrusted)
	for _, e := range entries {
		name, _ := strings.CutPrefix(e.Setting, "filesystem.")
		relative, rooted := strings.CutPrefix(e.Value, "/")
		if !rooted || !slices.Contains([]string{"hide", "reveal", "protect", "unprotect"}, name) {
			continue
		}
		relative = strings.TrimSuffix(relative, "/")
		isFix := func(other Entry) bool { return other.Setting == e.Setting && other.Value == relative }
		if !slices.ContainsFunc(entries, isFix) && matchesIn(p.Project.Dir, relative) {
			const format = "%s = [%q] starts at the root of the file system, not of the project; " +
				"for the project's own, write %q"
			warnings = append(warnings, Problem{e.Origin, fmt.Sprintf(format, name, e.Value, relative)})
		}
	}
	return warnings
}

func matchesIn(dir, pattern string) bool {
	found := errors.New("found")
	stop := func(string, fs.DirEntry) error { return found }
	//nolint:forbidigo // a glob only reads names, and opens no file
	err := doublestar.GlobWalk(os.DirFS(dir), pattern, stop, doublestar.WithNoFollow())
	return pattern != "" && errors.Is(err, found)
}
