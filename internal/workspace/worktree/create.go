package worktree

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// Order says which worktree to make.
type Order struct {
	// Checkout is the top of the project's checkout, GitDir its git folder, and Common the repository.
	Checkout, GitDir, Common string
	Branch                   string
	// Remotes lists the repository's remotes. DefaultRemote is checkout.defaultRemote.
	Remotes       []string
	DefaultRemote string
	// Settings holds, as KEY=VALUE, those of git's settings that say how files are written.
	Settings []string
	// Readable reports whether the project's sandboxes may read a folder.
	Readable func(dir string) bool
	// Exposed is true if a sandbox may be able to write to the folder above the worktree.
	Exposed bool
}

// Create makes the worktree, and its branch if need be. After an error it leaves nothing behind.
func (p *Place) Create(o Order) (err error) {
	from, err := o.findOrigin()
	if err != nil {
		return err
	}
	if err := o.checkObjects(o.Common+"/objects", p.Top, map[string]bool{}); err != nil {
		return err
	}
	// git follows symlinks, so it must write where no sandbox can swap a folder for one.
	files := p.partial()
	defer func() {
		// The next start tries again.
		_ = errors.Join(safefs.Plain.RemoveAll(files), safefs.Plain.RemoveAll(p.partial()))
		if err != nil {
			removeFolder(p.store, filepath.Dir(p.Top))
		}
	}()
	if err = p.reserve(); err == nil && o.Exposed {
		files = notesDir(p.store, p.Top) + "/files"
		err = makeEmpty(files)
	}
	if err != nil {
		return err
	}
	index, err := p.checkOut(o, from.commit, files)
	if err != nil {
		return err
	}
	p.notes = safefs.Table{
		madeKey: identity(files), branchKey: o.Branch, commitKey: from.commit, remoteKey: from.remote,
	}
	p.notes.SetInt(timeKey, time.Now().UnixNano())
	if from.isNew {
		p.notes[newBranchKey] = "1"
	}
	gitDir, err := git.NewLinkedDir(o.Common, filepath.Base(p.Top), o.Branch, index)
	if err == nil {
		err = p.install(o, gitDir, files)
	}
	if err != nil && gitDir != "" {
		if p.isOurs() {
			_ = p.moveAside()
		}
		_ = p.remove(gitDir) // the first error is the useful one
	}
	return err
}

func (p *Place) checkOut(o Order, commit, files string) (index []byte, err error) {
	scratch, err := git.NewScratch(notesDir(p.store, p.Top), len(commit)/2, o.Common+"/objects")
	if err != nil {
		return nil, err
	}
	defer scratch.Close()
	attributes, _ := safefs.Plain.Read(o.Common+"/info/attributes", git.MaxConfigSize) // few repositories have it
	if index, err = scratch.CheckOut(commit, files, attributes, o.Settings); err != nil {
		return nil, fail.From(err).
			WithHint("if the repository is a partial clone, let git fetch the files: %s", o.byHand(p.Top))
	}
	return index, nil
}

// byHand returns the command with which the user makes the worktree. A later start then uses that.
func (o Order) byHand(top string) string {
	refs, _ := git.ReadRefs(git.OnDisk(safefs.Plain, o.Common)) // then git says what is wrong
	if from, _ := o.findOrigin(); refs[git.BranchPrefix+o.Branch] == "" && from.remote == "" {
		return text.Shell("git", "-C", o.Checkout, "worktree", "add", "-b", o.Branch, top)
	}
	return text.Shell("git", "-C", o.Checkout, "worktree", "add", top, o.Branch)
}

func (p *Place) install(o Order, gitDir, files string) error {
	entries, err := readIndex(gitDir)
	if err != nil {
		return err
	}
	p.notes[indexKey] = entries.digest
	if err := errors.Join(p.save(), p.setBranch(o.Common, true)); err != nil {
		return err
	}
	if err := safefs.Plain.RenameNew(files, p.Top); errors.Is(err, syscall.EXDEV) {
		const format = "a sandbox can write to %s, which is on another file system than sbx's state"
		return fail.New(fail.Failed, format, text.Line(filepath.Dir(p.Top))).
			WithHint("run `%s`, and start with --dir in place of --worktree", o.byHand(p.Top))
	} else if err != nil {
		return err
	}
	return git.Link(gitDir, p.Top)
}

// checkObjects makes sure that git would take files only from where the sandbox can read them anyway. A sandbox could
// otherwise have the host check out a commit of any other repository for it. seen has the folders that have been
// checked.
func (o Order) checkObjects(objects, top string, seen map[string]bool) error {
	if seen[objects] {
		return nil
	}
	seen[objects] = true
	alternates, err := safefs.Plain.Read(objects+"/info/alternates", git.MaxConfigSize)
	if err != nil && !safefs.Missing(err) {
		return err
	}
	for line := range strings.Lines(string(alternates)) {
		dir := strings.TrimSuffix(line, "\n")
		if filepath.Clean(dir) != dir || !o.Readable(dir) {
			const format = "the repository borrows objects from %.200q, which the sandbox may not read"
			return fail.New(fail.Failed, format, dir).WithHint("if that is right, name the folder in filesystem.read")
		}
		if err := o.checkObjects(paths.Real(dir), top, seen); err != nil {
			return err
		}
	}
	if path := firstUnusual(objects); path != "" {
		return fail.New(fail.Failed, "%s is not a plain file or folder, so git could read outside the repository",
			text.Line(path)).WithHint("if you made it, run `%s` first", o.byHand(top))
	}
	return nil
}

// firstUnusual returns a path at or below dir that is neither a file nor a folder that can be listed, or "".
func firstUnusual(dir string) string {
	entries, err := safefs.Plain.List(dir)
	if err != nil && safefs.Plain.Stat(dir).Exists() {
		return dir
	}
	for _, entry := range entries {
		if entry.Type() == fs.FileMode(0) {
			continue
		}
		if path := firstUnusual(dir + "/" + entry.Name()); path != "" {
			return path
		}
	}
	return ""
}
