//go:build system

// Package live_test shows that a sandbox and the host can work in one project at the same time: git gives the same
// results as without sbx, the user's files are left alone, and what the host would run is still held.
package live_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

const gitconfig = `[user]
name = Test
email = test@example.com
[init]
defaultBranch = main
`

// functions are for scripts on either side. put writes a line to files, and vim saves a file the way that editor does.
const functions = `
put() { local f; for f in "${@:2}"; do [[ $f != */* || -d ${f%/*} ]] || mkdir -p "${f%/*}"; echo "$1" > "$f"; done; }
vim() { mv "$2" "$2~" && echo "$1" > "$2" && rm "$2~"; }
commit() { git add -A && git commit -qm "$1"; }
`

// repository returns a project with one commit of everything that the script creates.
func repository(u *bed.User, policy, script string) *bed.Project {
	u.Write(".gitconfig", gitconfig)
	p := u.Project("demo", runs.Offline+"\n"+policy)
	host(p, "git init -q; put readme README\n"+script+"\ncommit first").OK()
	return p
}

// host runs a script as the user, in the project.
func host(p *bed.Project, script string, args ...string) bed.Result {
	return p.Outside(functions+script, args...)
}

// once runs a script in a new sandbox.
func once(p *bed.Project, script string, args ...string) bed.Result {
	return p.Sh(functions+script, args...)
}

// sandbox is a running sandbox.
type sandbox struct {
	user *bed.User
	id   string
}

func start(p *bed.Project) sandbox { return sandbox{p.User, p.Detach("sleep", "infinity")} }

func (s sandbox) run(script string, args ...string) bed.Result {
	return s.user.Sbxctl(append([]string{"exec", s.id, "bash", "-ec", functions + script, "bash"}, args...)...)
}

// sync returns once sbx has dealt with everything that was written so far.
func (s sandbox) sync() { s.user.Sbxctl("exec", s.id, "true").OK() }

func (s sandbox) stop() bed.Result { return s.user.Sbxctl("stop", s.id).OK() }

func nothingIsHeld(p *bed.Project) { p.User.Sbxctl("diff", p.Name).OK().Prints("") }

func absent(t *testing.T, p *bed.Project, names ...string) {
	t.Helper()
	for _, name := range names {
		if p.User.Exists(p.Path(name)) {
			t.Fatalf("%s is on the host", name)
		}
	}
}

// replaced returns the content of every file that sbx has replaced or removed.
func replaced(u *bed.User) bed.Result {
	return u.Sh(`find .local/state/sbx/projects/*/review/replaced -type f -exec cat {} +`).OK()
}

// file is what git records of a file. The zero value is a file that does not exist.
type file struct{ mode, data string }

// tree maps the relative path of each file and symlink to its version.
type tree map[string]file

// readTree reads everything below dir, except entries with one of the names in skip.
func readTree(t *testing.T, dir string, skip ...string) tree {
	t.Helper()
	files := tree{}
	bed.Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		skipped := err == nil && slices.Contains(skip, entry.Name())
		switch {
		case err != nil:
			return err
		case skipped && entry.IsDir():
			return filepath.SkipDir
		case skipped || entry.IsDir():
			return nil
		}
		files[path[len(dir)+1:]], err = readFile(path)
		return err
	}))
	return files
}

func readFile(path string) (file, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return file{}, err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := os.Readlink(path)
		return file{"120000", target}, err
	}
	data, err := os.ReadFile(path)
	if info.Mode()&0o100 != 0 {
		return file{"100755", string(data)}, err
	}
	return file{"100644", string(data)}, err
}

func (files tree) set(path string, version file) {
	if version == (file{}) {
		delete(files, path)
		return
	}
	files[path] = version
}

// differences returns the sorted paths at which two trees differ.
func differences(a, b tree) []string {
	all := maps.Clone(a)
	maps.Copy(all, b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(path string) bool { return a[path] == b[path] })
}

func sameTree(t *testing.T, what string, got, want tree) {
	t.Helper()
	var report strings.Builder
	for _, path := range differences(got, want) {
		fmt.Fprintf(&report, "\n%s: got %.200q, want %.200q", path, got[path], want[path])
	}
	if report.Len() > 0 {
		t.Fatalf("%s differs:%s", what, &report)
	}
}
