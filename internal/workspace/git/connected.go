package git

import (
	"encoding/hex"
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sbx/internal/workspace/safefs"
)

var namedByContent = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(objects/([0-9a-f]{2}(/[0-9a-f]{38,62})?|pack(/pack-[0-9a-f]+\.[a-z]+)?)|` +
		`sharedindex\.[0-9a-f]+|lfs/objects(/.*)?)$`)
})

// IsNamedByContent reports whether a name in a git folder is that of an object, a file of a pack, a shared index or an
// LFS object, or of a folder for those.
func IsNamedByContent(name string) bool { return namedByContent().MatchString(name) }

// Wanted is what a repository must have for new refs or a new index to work.
type Wanted struct {
	// Objects are needed with all that they reach. What the Known objects reach is taken to be there.
	Objects, Known []string
	// OnlyCommits is for a partial clone, which fetches trees and blobs when it needs them.
	OnlyCommits bool
}

// IsPartial reports whether a folder of objects is that of a partial clone.
func IsPartial(a *safefs.Access, objects string) bool {
	names, _ := a.Names(objects + "/pack") // then it has no such pack
	return slices.ContainsFunc(names, func(name string) bool { return filepath.Ext(name) == ".promisor" })
}

// NewlyStaged lists the objects that the index at path names, and the one at old does not.
func NewlyStaged(a *safefs.Access, old, path string, hashSize int) (objects []string) {
	known := map[string]bool{}
	// An index that cannot be read names nothing.
	_ = ReadIndex(a, old, hashSize, func(e IndexEntry) { known[string(e.Object)] = true })
	_ = ReadIndex(a, path, hashSize, func(e IndexEntry) {
		if !known[string(e.Object)] && !e.Intent && e.Mode != ModeGitlink {
			objects = append(objects, hex.EncodeToString(e.Object))
		}
	})
	return objects
}

// walk runs a command that takes revisions on what is wanted.
func (s *Scratch) walk(wanted Wanted, args ...string) error {
	// A broken ref among the known ones must not fail the walk.
	known := slices.DeleteFunc(slices.Clone(wanted.Known), func(value string) bool { return !IsObjectName(value) })
	found, err := s.run(strings.Join(known, "\n"), "cat-file", "--batch-check=%(objectname)")
	if err != nil {
		return err
	}
	revisions := slices.Clone(wanted.Objects)
	for line := range strings.Lines(found) {
		if object := strings.TrimSpace(line); IsObjectName(object) {
			revisions = append(revisions, "^"+object)
		}
	}
	if wanted.OnlyCommits {
		args = append(args, "--filter=tree:0")
	}
	_, err = s.run(strings.Join(revisions, "\n")+"\n", args...)
	return err
}

// Lacks reports whether any wanted object is missing. It is false if git cannot be run or takes too long.
func (s *Scratch) Lacks(wanted Wanted) bool {
	exit, failed := errors.AsType[*exec.ExitError](s.walk(wanted, "rev-list", "--objects", "--quiet", "--stdin"))
	return failed && exit.Exited()
}

// PackOwn packs the wanted objects that only the repository's own objects folder has. It returns the path of the pack,
// without its extension.
func (s *Scratch) PackOwn(wanted Wanted) (string, error) {
	dir := s.Dir + "/own"
	if err := safefs.MkdirPrivate(dir); err != nil {
		return "", err
	}
	if err := s.walk(wanted, "pack-objects", "--quiet", "--revs", "--local", dir+"/pack"); err != nil {
		return "", err
	}
	names, err := safefs.Plain.Names(dir)
	if len(names) == 0 {
		return "", errors.Join(errors.New("git wrote no pack"), err)
	}
	return dir + "/" + strings.TrimSuffix(names[0], filepath.Ext(names[0])), nil
}
