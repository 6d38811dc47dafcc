package layer

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"path/filepath"
	"slices"

	"sbx/internal/workspace/git"
	"sbx/internal/workspace/snapshot"
)

// holdMerged makes a change write this content instead of the layer's.
func (c *comparison) holdMerged(change *Change, perm uint32, content io.Reader) error {
	merged := c.path("merged", change.Path)
	if err := errors.Join(c.access.Mkdir(filepath.Dir(merged)), c.access.Write(merged, perm, content)); err != nil {
		return err
	}
	change.Held, change.New = merged, c.access.Stat(merged)
	change.Merged, change.Conflict = true, false
	return nil
}

func (o *Overlay) digest(path string) string {
	file, err := o.access.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return string(sum.Sum(nil))
}

// wasMerged reports whether the host's file is what an apply wrote before it was killed.
func (o *Overlay) wasMerged(path string) bool {
	digest := o.about[o.key(resultKey, path)]
	return digest != "" && digest == o.digest(path)
}

// mergeFiles resolves the conflicts in which both sides have edited one file, where git would.
func (c *comparison) mergeFiles() error {
	if len(c.mergeable) == 0 {
		return nil
	}
	scratch, err := git.NewScratch(c.ScratchDir(), 0)
	if err != nil {
		return err
	}
	defer scratch.Close()
	kept := c.changes[:0]
	for _, change := range c.changes {
		if base, both := c.mergeable[change.Path]; both && change.Conflict && !git.InGitDir(change.Path) {
			if c.wasMerged(change.Path) {
				continue
			}
			if err := c.mergeFile(scratch, &change, base); err != nil && !errors.Is(err, git.ErrConflict) {
				return err
			}
			if change.Merged && c.access.Same(change.Path, change.Held) {
				continue
			}
		}
		kept = append(kept, change)
	}
	c.changes = kept
	return nil
}

func (c *comparison) mergeFile(scratch *git.Scratch, change *Change, base snapshot.File) error {
	if base.Size > git.MaxMergeSize {
		return git.ErrConflict
	}
	was, baseErr := c.snapshots.Read(base)
	ours, ourErr := c.access.Read(change.Path, git.MaxMergeSize)
	theirs, theirErr := c.access.Read(change.Held, git.MaxMergeSize)
	if errors.Join(baseErr, ourErr, theirErr) != nil {
		return git.ErrConflict
	}
	merged := theirs
	switch follows := c.wasWrittenAfterHost(change) && containsEdits(was, ours, theirs); {
	case !base.Exists() && (!follows || change.Old.Perm() != change.New.Perm()):
		return git.ErrConflict
	case !follows:
		var err error
		if merged, err = scratch.MergeText(was, ours, theirs); err != nil {
			return err
		}
	}
	flipped := base.Stat().Perm() ^ change.New.Perm() // the sandbox decides the permissions that it has changed
	return c.holdMerged(change, change.Old.Perm()&^flipped|change.New.Perm()&flipped, bytes.NewReader(merged))
}

// wasWrittenAfterHost reports whether the sandbox could see the host's present file when the layer got its own. That
// alone proves nothing: the sandbox may have written what it had read before the user's edit.
func (c *comparison) wasWrittenAfterHost(change *Change) bool {
	return change.Old.Ctime <= c.access.Identify(change.Held).Birth
}

// ownConfig returns the layer's version of a git configuration, and the keys that the sandbox changed in it.
func (o *Overlay) ownConfig(path string) (sandbox *git.Config, changed []git.Key) {
	text, known := o.about[o.key(baseKey, path)]
	if !known {
		return nil, nil
	}
	base, err := git.ParseConfig(text)
	sandbox, unreadable := git.ReadConfig(o.access, o.Upper(path))
	if err != nil || unreadable != nil {
		return nil, nil
	}
	return sandbox, git.Differences(base, sandbox)
}

// mergeConfigs shows each git configuration as the host's current one plus the sandbox's changes.
func (c *comparison) mergeConfigs() {
	for i := range c.changes {
		change := &c.changes[i]
		sandbox, changed := c.ownConfig(change.Path)
		if sandbox == nil {
			continue
		}
		host, err := git.ReadConfig(c.access, change.Path)
		if err != nil {
			continue
		}
		wasConflict := change.Conflict
		err = c.holdMerged(change, change.Old.Perm(), bytes.NewBufferString(host.Take(sandbox, changed)))
		change.Merged = change.Merged && wasConflict
		if err == nil && sameConfig(c.access, change.Path, change.Held) {
			change.Path = ""
		}
	}
	c.changes = slices.DeleteFunc(c.changes, func(change Change) bool { return change.Path == "" })
}

// CarryUpstreams writes the branch upstreams that the sandbox set to the host's configuration.
func (o *Overlay) CarryUpstreams(path string) (err error) {
	if sandbox, changed := o.ownConfig(path); sandbox != nil {
		_, err = carryUpstreams(path, changed, sandbox)
	}
	return err
}
