package review

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

const (
	// maxShown bounds what is taken from git for one hidden path.
	maxShown   = 256 << 20
	gitTimeout = time.Minute
)

// blob is a tracked file at or below a hidden path.
type blob struct {
	below, object string
	mode          uint32
}

// fromGit returns, for each hidden path that git tracks, a private copy of what the index
// has there. The index is read, and git is run, only if the index has changed.
func (b *preparation) fromGit(hidden []string) (map[string]string, error) {
	byTop := map[string][]string{}
	shown := map[string]string{}
	for _, path := range hidden {
		if top := git.Top(filepath.Dir(path)); top != "" && !b.dryRun {
			byTop[top] = append(byTop[top], path)
		}
	}
	if len(byTop) == 0 {
		return nil, nil
	}
	cache, _ := safefs.LoadTable(b.store.Path("tracked")) // a cache may be lost
	fresh := safefs.Table{}
	changed := false
	for top, paths := range byTop {
		// A .git file that the sandbox wrote must not bring in another repository's files.
		gitDir := git.Dir(safefs.Plain, top)
		if !b.visible(gitDir) || !b.visible(git.CommonDir(safefs.Plain, gitDir)) {
			continue
		}
		stamp := safefs.Plain.Stat(gitDir + "/index").Stamp()
		var blobs map[string][]blob
		for _, path := range paths {
			was, name, _ := strings.Cut(cache[path], " ")
			if was != stamp || name != "" && !safefs.Plain.Stat(b.store.Path("shown", name)).Exists() {
				if blobs == nil {
					blobs = trackedBelow(gitDir, top, paths)
				}
				name = b.show(gitDir, blobs[path])
				changed = true
			}
			fresh[path] = stamp + " " + name
			source := b.store.Path("shown", name)
			if name != "" && safefs.Plain.Stat(source).Kind() == safefs.Plain.Stat(path).Kind() {
				shown[path] = source
			}
		}
	}
	if changed {
		b.dropShown(fresh)
		return shown, fresh.Save(b.store.Path("tracked"))
	}
	return shown, nil
}

// trackedBelow finds the tracked files at or below each path. A path for which it finds none stays masked.
func trackedBelow(gitDir, top string, paths []string) map[string][]blob {
	blobs := map[string][]blob{}
	hashSize, err := git.HashSize(safefs.Plain, gitDir)
	if err != nil {
		return blobs
	}
	_ = git.ReadIndex(safefs.Plain, gitDir+"/index", hashSize, func(entry git.IndexEntry) {
		if entry.Intent || entry.Stage&1 != 0 || entry.Mode == git.ModeGitlink {
			return
		}
		name := string(entry.Path)
		for _, path := range paths {
			if rel := path[len(top)+1:]; plan.Under(name, rel) && filepath.Clean(name) == name {
				blobs[path] = append(blobs[path], blob{name[len(rel):], hex.EncodeToString(entry.Object), entry.Mode})
			}
		}
	})
	return blobs
}

// show returns the name of a copy of the blobs, or "" if there are none or git cannot give them.
func (b *preparation) show(gitDir string, blobs []blob) string {
	digest := sha256.Sum256(fmt.Append(nil, blobs))
	name := hex.EncodeToString(digest[:16])
	final := b.store.Path("shown", name)
	if len(blobs) == 0 {
		return ""
	}
	if !safefs.Plain.Stat(final).Exists() {
		work, err := b.store.Make("shown", b.plan.ID)
		defer func() { _ = os.RemoveAll(work) }() // if this fails, dropShown removes it
		objects := git.CommonDir(safefs.Plain, gitDir) + "/objects"
		if err == nil && b.ownObjects(objects, blobs) && extract(objects, work, blobs) == nil {
			_ = os.Rename(work+"/out", final) // another start may have been first
		}
	}
	if !safefs.Plain.Stat(final).Exists() {
		return ""
	}
	return name
}

// ownObjects reports whether git would find the blobs only where the sandbox can look too.
func (b *preparation) ownObjects(objects string, blobs []blob) bool {
	plain := func(path string) bool {
		entry := safefs.Plain.Stat(path)
		return !entry.Exists() || entry.IsFile() || entry.IsDir()
	}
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
		if dir := strings.TrimSuffix(line, "\n"); filepath.Clean(dir) != dir || !b.visible(dir) || b.writable(dir) {
			return false
		}
	}
	unusual := func(path string) bool { return !plain(path) }
	return (err == nil || safefs.Missing(err)) && !slices.ContainsFunc(paths, unusual)
}

// extract runs git in a temporary repository that has the project's objects, but none of its configuration or hooks.
func extract(objects, work string, blobs []blob) error {
	config := "[core]\nrepositoryformatversion = 1\nbare = true\n"
	if len(blobs[0].object) == 2*sha256.Size {
		config += "[extensions]\nobjectformat = sha256\n"
	}
	err := errors.Join(
		os.Mkdir(work+"/refs", 0o700),
		os.WriteFile(work+"/HEAD", []byte("ref: refs/heads/none\n"), 0o600),
		os.WriteFile(work+"/config", []byte(config), 0o600),
	)
	if err != nil {
		return err
	}
	var request strings.Builder
	for _, blob := range blobs {
		request.WriteString(blob.object + "\n")
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	// Do not search PATH, which may include folders in the project.
	git := exec.CommandContext(ctx, systemGit(), "cat-file", "--batch")
	git.Dir = work
	git.Stdin = strings.NewReader(request.String())
	git.Env = []string{
		"GIT_DIR=" + work, "GIT_OBJECT_DIRECTORY=" + objects,
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null",
	}
	output, err := git.StdoutPipe()
	if err == nil {
		err = git.Start()
	}
	if err == nil {
		defer git.Wait() //nolint:errcheck // its output has been checked
		err = writeBlobs(bufio.NewReader(io.LimitReader(output, maxShown)), work+"/out", blobs)
	}
	cancel()
	return err
}

func systemGit() string {
	for _, dir := range []string{"/usr/local/bin", "/run/current-system/sw/bin"} {
		if _, err := os.Stat(dir + "/git"); err == nil {
			return dir + "/git"
		}
	}
	return "/usr/bin/git"
}

func writeBlobs(from *bufio.Reader, out string, blobs []blob) error {
	for _, blob := range blobs {
		var object string
		var size uint32
		if _, err := fmt.Fscanf(from, "%s blob %d\n", &object, &size); err != nil || size > maxShown {
			return errors.Join(err, os.ErrInvalid)
		}
		content := make([]byte, size+1) // with the line end after it
		if _, err := io.ReadFull(from, content); err != nil {
			return err
		}
		path := out + blob.below
		text := string(content[:size])
		err := safefs.Plain.Mkdir(filepath.Dir(path))
		if err == nil && blob.mode == git.ModeLink {
			err = safefs.Plain.Symlink(text, path)
		} else if err == nil {
			err = safefs.Plain.Write(path, blob.mode&0o755|0o644, strings.NewReader(text))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dropShown removes the copies that no sandbox can be using.
func (b *preparation) dropShown(wanted safefs.Table) {
	names, _ := safefs.Plain.Names(b.store.Path("shown"))
	for _, name := range names {
		path := b.store.Path("shown", name)
		inUse := !b.alone || safefs.Plain.Stat(path).ChangedSince(time.Now().Add(-time.Hour).UnixNano())
		for _, value := range wanted {
			inUse = inUse || strings.HasSuffix(value, " "+name)
		}
		if !inUse {
			_ = safefs.Plain.RemoveAll(path)
		}
	}
}
