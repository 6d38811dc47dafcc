package learn

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
)

// maxWalk bounds the entries that are looked at in all folders together.
const maxWalk = 500_000

// zone is a set of paths that are never proposed, nor anything in or above them.
type zone struct {
	what  string
	paths []string
}

// screen says why a path must not be proposed.
type screen struct {
	homes   []string
	project string
	zones   []zone
	// budget is what is left of maxWalk, and walked holds the verdicts that it paid for.
	budget int
	walked map[string]string
}

func newScreen(run Run) *screen {
	home := run.Plan.Home
	s := &screen{homes: withReal(home), project: run.Plan.Project.Dir, budget: maxWalk, walked: map[string]string{}}
	usual := paths.ForUser(home, func(string) string { return "" })
	others := slices.DeleteFunc(slices.Clone(run.Projects), func(dir string) bool { return slices.Contains(withReal(dir), s.project) })
	s.zones = []zone{
		{"credentials", existing(credentialPlaces, home)},
		{"your shell's settings, which may export keys", existing(shellPlaces, home)},
		{"sbx's own files", allReal(run.Places.Config, run.Places.State, usual.Config, usual.State,
			filepath.Dir(paths.AdminPolicy), paths.SystemState, paths.SystemRun)},
		{"another project", allReal(others...)},
	}
	return s
}

func allReal(list ...string) (all []string) {
	for _, path := range list {
		all = append(all, withReal(path)...)
	}
	return all
}

// objection returns the warning for a path, or "" if it may be proposed.
func (s *screen) objection(path string, write bool) string {
	names := withReal(path)
	for _, name := range names {
		if why := s.byPlace(name); why != "" {
			return why
		}
		if write && s.runsOnHost(name) {
			return "the host runs or obeys what is written there"
		}
	}
	onHost := names[len(names)-1]
	if _, done := s.walked[onHost]; !done {
		s.walked[onHost] = s.byContent(onHost)
	}
	return s.walked[onHost]
}

func (s *screen) byPlace(path string) string {
	if slices.ContainsFunc(s.homes, func(home string) bool { return plan.Under(home, path) }) {
		return "your whole home"
	}
	for _, z := range s.zones {
		if plan.UnderAny(path, z.paths) {
			return z.what
		}
		if slices.ContainsFunc(z.paths, func(held string) bool { return plan.Under(held, path) }) {
			return "holds " + z.what
		}
	}
	switch {
	case plan.Under(path, s.project):
		return "protected by the policy"
	case s.isShared(path):
		return "too wide; name a folder in it"
	case s.inCheckout(path):
		return "another project"
	case !plan.UnderAny(path, s.homes) && plan.UnderAny(path, []string{"/home", "/root"}) && !plan.Under(path, "/home/linuxbrew"):
		return "another user's home"
	}
	return ""
}

// isShared reports whether a folder holds the files of many programs or projects.
func (s *screen) isShared(path string) bool {
	shared := []string{"/var/lib", "/var/tmp", "/var/run"}
	for _, home := range s.homes {
		for _, dir := range []string{".config", ".cache", ".local", ".local/share", ".local/state"} {
			shared = append(shared, filepath.Join(home, dir))
		}
	}
	return filepath.Dir(path) == "/" || slices.Contains(shared, path) || plan.Under(s.project, path)
}

// inCheckout reports whether the path lies in a repository that somebody works on. A toolchain
// that was installed by git clone lies in a hidden folder or in /opt, and dotfiles in the home itself.
func (s *screen) inCheckout(path string) bool {
	for dir := path; dir != "/" && !slices.Contains(s.homes, dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil && !isTools(dir) {
			return true
		}
	}
	return false
}

func isTools(dir string) bool {
	return strings.Contains(dir, "/.") || plan.UnderAny(dir, []string{"/opt", "/home/linuxbrew"})
}

// runsOnHost reports whether writing to the path would plant code or settings for the host.
func (s *screen) runsOnHost(path string) bool {
	programs := allReal(slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })...)
	return isTools(path) || plan.UnderAny(path, programs) ||
		plan.UnderAny(path, []string{"/usr", "/etc", "/boot", "/var/lib", "/var/spool", "/run", filepath.Join(s.homes[0], "bin")}) ||
		slices.ContainsFunc(programs, func(dir string) bool { return plan.Under(dir, path) })
}

// byContent looks at a file, or through a folder. It follows no symlink, as a mount would not either.
func (s *screen) byContent(root string) (why string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if s.budget--; s.budget < 0 {
			why = "too large to search for credentials"
			return fs.SkipAll
		}
		if err == nil {
			why = kindOf(path, entry)
		}
		if why == "" {
			return nil
		}
		if path != root {
			why = "holds " + why + ": " + strings.TrimPrefix(path, root+"/")
		}
		return fs.SkipAll
	})
	return why
}

func kindOf(path string, entry fs.DirEntry) string {
	switch {
	case entry.Type()&(fs.ModeSocket|fs.ModeNamedPipe) != 0:
		return "a socket or pipe"
	case entry.Type()&fs.ModeDevice != 0:
		return "a device"
	case entry.Name() == ".git" && !isTools(filepath.Dir(path)):
		return "another project"
	case looksSecret(path, entry):
		return "credentials"
	}
	return ""
}
