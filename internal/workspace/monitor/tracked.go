package monitor

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// maxFromGit bounds what is taken from git for one path.
const maxFromGit = 256 << 20

// blob is a tracked file at or below a path.
type blob struct {
	below, object string
	mode          uint32
}

// trackedBelow lists the tracked files at or below a path.
func (p *project) trackedBelow(path string) (blobs []blob) {
	entries := p.indexOf(git.Top(filepath.Dir(path))).Entries
	paths := []string{path}
	if p.access.Stat(path).IsDir() {
		paths = sortedKeys(entries)
	}
	for _, each := range paths {
		if entry := entries[each]; plan.Under(each, path) && entry.Object != "" && entry.Mode != git.ModeGitlink {
			blobs = append(blobs, blob{each[len(path):], entry.Object, entry.Mode})
		}
	}
	return blobs
}

// fromGit returns a private copy of the blobs of a hidden path, or "" if git cannot give them. No two secrets
// share one, because a cover is known by its source.
func (p *project) fromGit(path string, s *secret, blobs []blob) string {
	final := p.store.Path("shown", fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(nil, path, s.Identity, blobs))))
	if !safefs.Plain.Stat(final).Exists() && p.phase != dryRun {
		contents, err := p.readBlobs(path, blobs)
		work := p.store.Path("shown", rand.Text())
		for i := 0; i < len(contents) && err == nil; i++ {
			err = writeBlob(safefs.Plain, work+blobs[i].below, blobs[i].mode, contents[i])
		}
		if err == nil {
			_ = safefs.Plain.Rename(work, final) // another run may have been first
		}
		_ = safefs.Plain.RemoveAll(work) // if this fails, dropShown removes it
	}
	if safefs.Plain.Stat(final).Kind() != s.Stat().Kind() {
		return ""
	}
	return final
}

func writeBlob(a *safefs.Access, path string, mode uint32, data []byte) error {
	if err := a.Mkdir(filepath.Dir(path)); err != nil {
		return err
	}
	if mode == git.ModeLink {
		return a.Symlink(string(data), path)
	}
	return a.Write(path, mode&0o755|0o644, bytes.NewReader(data))
}

// readBlobs reads objects from the repository that contains a path.
func (p *project) readBlobs(path string, blobs []blob) ([][]byte, error) {
	objects := git.CommonDir(p.access, p.indexOf(git.Top(filepath.Dir(path))).gitDir) + "/objects"
	if !p.ownObjects(objects, blobs) {
		return nil, errors.New("the repository takes objects from elsewhere")
	}
	work, err := p.store.Make("shown", rand.Text())
	if err != nil {
		return nil, err
	}
	defer func() { _ = safefs.Plain.RemoveAll(work) }() // if this fails, dropShown removes it
	var names []string
	for _, blob := range blobs {
		names = append(names, blob.object)
	}
	return git.ReadBlobs(work, objects, names, maxFromGit)
}

// ownObjects reports whether git would find the blobs only where the sandbox can look too.
func (p *project) ownObjects(objects string, blobs []blob) bool {
	paths := []string{objects, objects + "/info", objects + "/info/alternates", objects + "/pack"}
	packs, _ := safefs.Plain.Names(objects + "/pack")
	for _, name := range packs {
		paths = append(paths, objects+"/pack/"+name)
	}
	for _, blob := range blobs {
		paths = append(paths, objects+"/"+blob.object[:2], objects+"/"+blob.object[:2]+"/"+blob.object[2:])
	}
	alternates, err := safefs.Plain.Read(objects+"/info/alternates", git.MaxConfigSize)
	for line := range strings.Lines(string(alternates)) {
		if dir := strings.TrimSuffix(line, "\n"); filepath.Clean(dir) != dir || !p.visible(dir) || p.writable(dir) {
			return false
		}
	}
	unusual := func(path string) bool {
		entry := safefs.Plain.Stat(path)
		return entry.Exists() && !entry.IsFile() && !entry.IsDir()
	}
	return (err == nil || safefs.Missing(err)) && !slices.ContainsFunc(paths, unusual)
}

// dropShown removes old copies that the plan does not use. No other sandbox may be running.
func (p *project) dropShown() {
	names, _ := safefs.Plain.Names(p.store.Path("shown"))
	for _, name := range names {
		path := p.store.Path("shown", name)
		used := slices.ContainsFunc(p.plan.Mounts, func(m plan.Mount) bool { return m.Source == path })
		if !used && !safefs.Plain.Stat(path).ChangedSince(time.Now().Add(-time.Hour).UnixNano()) {
			_ = safefs.Plain.RemoveAll(path)
		}
	}
}

// conflictMarker matches the lines that git adds to a file with a merge conflict.
var conflictMarker = regexp.MustCompile(`^(<{7}|\|{7}|={7}|>{7})( |\r?\n)`)

// onlyGits reports whether a file with the name of a secret has nothing but what git has for its path. If it is being
// followed as s, it is read through that, because the sandbox can put another file at the path for a moment.
func (p *project) onlyGits(path string, s *secret) bool {
	entry, _ := p.indexed(path, path)
	if entry.Object == "" && !entry.Conflict {
		return false
	}
	read := func(limit int64) ([]byte, error) { return p.access.Read(path, limit) }
	if s != nil {
		read = s.Read
	}
	if entry.Conflict {
		data, err := read(maxSecretSize)
		return err == nil && p.phase != dryRun && p.onlyMerged(path, entry, data)
	}
	data, err := read(maxStagedSize)
	return err == nil && git.Matches(entry.Object, data)
}

// onlyMerged reports whether a file with a merge conflict has no line but git's markers and those of its versions.
func (p *project) onlyMerged(path string, entry indexEntry, data []byte) bool {
	var blobs []blob
	for _, object := range []string{entry.Base, entry.Object, entry.Theirs} {
		if object != "" {
			blobs = append(blobs, blob{object: object})
		}
	}
	versions, err := p.readBlobs(path, blobs)
	// The sandbox can write the index. The limit keeps it from trying many guesses at a line at once.
	all := bytes.Join(versions, []byte("\n"))
	if err != nil || len(all) > len(blobs)*(2*len(data)+256) {
		return false
	}
	known := map[string]bool{}
	for line := range strings.Lines(string(all)) {
		known[strings.TrimSpace(line)] = true
	}
	for line := range strings.Lines(string(data)) {
		if !known[strings.TrimSpace(line)] && !conflictMarker.MatchString(line) {
			return false
		}
	}
	return true
}
