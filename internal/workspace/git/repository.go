package git

import (
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/workspace/safefs"
)

const maxPointerSize = 8 << 10

// IsGitDir reports whether git could take a folder for a repository, or for the
// common folder of a worktree, whatever its name.
func IsGitDir(has func(name string) bool) bool {
	return has("HEAD") && (has("objects") || has("commondir")) || has("worktrees") && has("objects") && has("refs")
}

// In is the argument of IsGitDir for a folder of the host's.
func In(a *safefs.Access, dir string) func(name string) bool {
	return func(name string) bool { return a.Stat(dir + "/" + name).Exists() }
}

// Pointer reads a file that names a path after a prefix, as a .git file and
// commondir do. A relative path starts at dir. It returns "" for anything else.
func Pointer(a *safefs.Access, file, prefix, dir string) string {
	data, err := a.Read(file, maxPointerSize)
	path, found := strings.CutPrefix(strings.TrimRight(string(data), "\r\n"), prefix)
	// In a/link/../b, the kernel and Clean would not agree.
	if err != nil || !found || filepath.Clean(path) != strings.TrimSuffix(path, "/") || strings.Contains(path, "\x00") {
		return ""
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// Dir returns the git folder of the checkout at top, or "".
func Dir(a *safefs.Access, top string) string {
	dot := filepath.Join(top, ".git")
	if a.Stat(dot).IsDir() {
		return dot
	}
	return Pointer(a, dot, "gitdir: ", top)
}

// CommonDir returns the folder that has a git folder's objects, refs and configuration.
func CommonDir(a *safefs.Access, gitDir string) string {
	if common := Pointer(a, gitDir+"/commondir", "", gitDir); common != "" {
		return common
	}
	return gitDir
}

// Top returns the checkout that dir lies in, or "".
func Top(dir string) string {
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if safefs.Plain.Stat(dir + "/.git").Exists() {
			return dir
		}
	}
	return ""
}

// ReadConfig reads a configuration file.
func ReadConfig(a *safefs.Access, path string) (*Config, error) {
	data, err := a.Read(path, MaxConfigSize)
	if err != nil {
		return nil, err
	}
	return ParseConfig(string(data))
}

// Ref returns what a ref holds, an object's name or "ref: " and another ref.
// locate says where to read a file of the git folder.
func Ref(a *safefs.Access, locate func(name string) string, ref string) string {
	if data, err := a.Read(locate(ref), maxPointerSize); err == nil {
		return strings.TrimSpace(string(data))
	}
	return PackedRefs(a, locate("packed-refs"))[ref]
}

// PackedRefs reads a packed-refs file. One that cannot be read is empty.
func PackedRefs(a *safefs.Access, path string) map[string]string {
	data, _ := a.Read(path, 256<<20)
	refs := map[string]string{}
	for line := range strings.Lines(string(data)) {
		if object, ref, found := strings.Cut(strings.TrimSpace(line), " "); found && IsObjectName(object) {
			refs[ref] = object
		}
	}
	return refs
}

// IsObjectName reports whether s is a whole SHA-1 or SHA-256 in hexadecimal.
func IsObjectName(s string) bool {
	return slices.Contains([]int{40, 64}, len(s)) && strings.Trim(s, digits+"abcdef") == ""
}
