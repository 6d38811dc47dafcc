package layer

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// git replaces its configuration by rename, so each copy has a folder of its own.
// It is merged with the host's by key, or one `git remote add` would freeze it.
const (
	configKey = "config:" // the number of that folder
	baseKey   = "base:"   // the host's text at the last merge
	mergedKey = "merged:" // both stamps after it
	editedKey = "edited:" // when a sandbox last wrote the copy, which a merge does too
)

// ConfigName is the copy's name in its folder.
const ConfigName = "config"

// staleLock is how old a lock of git's must be to have lost its process.
const staleLock = 10 * time.Second

func (c *Copies) configCopy(path string) string {
	return c.store.Path("copies", "git", c.table[configKey+path], ConfigName)
}

// HoldConfig makes the copy of a git configuration ready, and returns its folder.
func (c *Copies) HoldConfig(path string) (dir string, err error) {
	if c.table[configKey+path] == "" {
		c.set(configKey+path, strconv.Itoa(len(c.keys(configKey))))
	}
	copied := c.configCopy(path)
	if dir := c.access.Stat(filepath.Dir(copied)); dir.IsDir() && dir.Perm()&0o700 != 0o700 {
		_ = c.access.Chmod(filepath.Dir(copied), 0o700) // a sandbox has closed it
	}
	if lock := c.access.Stat(copied + ".lock"); lock.Exists() && !lock.ChangedSince(time.Now().Add(-staleLock).UnixNano()) {
		_ = c.access.RemoveAll(copied + ".lock") // else git says what is in its way
	}
	return filepath.Dir(copied), c.mergeConfig(path, true)
}

// MergeConfigs takes upstreams to the host, and the host's changes to the copies.
func (c *Copies) MergeConfigs() (err error) {
	for _, path := range c.keys(configKey) {
		err = errors.Join(err, c.mergeConfig(path, false))
	}
	return err
}

func (c *Copies) configStamps(path string) string {
	return c.access.Stat(path).Stamp() + " " + c.access.Stat(c.configCopy(path)).Stamp()
}

// mergeConfig, if tidy, also gives the copy the host's order and comments. That is not worth the lock
// during a run, since a git that meets it fails.
func (c *Copies) mergeConfig(path string, tidy bool) error {
	if c.table[mergedKey+path] == c.configStamps(path) || !c.access.Stat(path).IsFile() {
		return nil
	}
	copied := c.configCopy(path)
	if held := c.access.Stat(copied); !strings.HasSuffix(c.table[mergedKey+path], " "+held.Stamp()) {
		c.set(editedKey+path, strconv.FormatInt(held.Ctime, 10))
	}
	data, err := c.access.Read(copied, git.MaxConfigSize)
	if safefs.Missing(err) && !c.access.Stat(copied).Exists() {
		return c.resetConfig(path)
	}
	if err == nil && string(data) == c.table[baseKey+path] {
		return c.withHostConfig(path, func(host string) error { return c.updateConfig(path, string(data), host, host) })
	}
	sandbox, unparsed := git.ParseConfig(string(data))
	base, baseUnparsed := git.ParseConfig(c.table[baseKey+path])
	if errors.Join(err, unparsed, baseUnparsed) != nil {
		return errors.Join(c.access.Move(copied, c.store.Shelf(path)), c.resetConfig(path))
	}
	changed := git.Differences(base, sandbox)
	host, err := carryUpstreams(path, changed, sandbox)
	if err != nil {
		return nil //nolint:nilerr // the host's git is at work, or its file is broken: the copy stays as it is until the next merge
	}
	text := host.Take(sandbox, changed)
	if !tidy && sameSettings(text, sandbox) {
		c.set(baseKey+path, host.Text)
		return nil
	}
	return c.updateConfig(path, string(data), host.Text, text)
}

func sameSettings(text string, other *git.Config) bool {
	config, err := git.ParseConfig(text)
	return err == nil && len(git.Differences(config, other)) == 0
}

func (c *Copies) withHostConfig(path string, use func(text string) error) error {
	data, err := c.access.Read(path, git.MaxConfigSize)
	if safefs.Missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	return use(string(data))
}

func (c *Copies) resetConfig(path string) error {
	return c.withHostConfig(path, func(host string) error { return c.writeConfig(path, host, host) })
}

// updateConfig leaves the copy for the next merge if a sandbox's git is at work on it, or has been since it was read.
func (c *Copies) updateConfig(path, was, base, text string) error {
	if text == was {
		c.noteMerge(path, base, text)
		return nil
	}
	copied := c.configCopy(path)
	unlock, err := lockConfig(copied)
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return err
	}
	defer unlock()
	if !c.holds(copied, was) {
		return nil
	}
	return c.writeConfig(path, base, text)
}

func (c *Copies) writeConfig(path, base, text string) error {
	if copied := c.configCopy(path); !c.holds(copied, text) {
		if err := errors.Join(c.access.Mkdir(filepath.Dir(copied)), c.access.WriteBytes(copied, []byte(text))); err != nil {
			return err
		}
	}
	c.noteMerge(path, base, text)
	return nil
}

// noteMerge takes the stamps before it looks, so that they cover no write that the merge has missed.
func (c *Copies) noteMerge(path, base, text string) {
	copied := c.configCopy(path)
	_ = c.access.Chmod(copied, c.access.Stat(path).Perm()|0o600) // so that apply keeps the host's mode
	c.set(baseKey+path, base)
	if stamps := c.configStamps(path); c.holds(path, base) && c.holds(copied, text) {
		c.set(mergedKey+path, stamps)
	}
}

func (c *Copies) holds(path, text string) bool {
	data, err := c.access.Read(path, git.MaxConfigSize)
	return err == nil && string(data) == text
}

// lockConfig keeps git from writing a configuration, in git's own way.
func lockConfig(path string) (unlock func(), err error) {
	lock, err := os.OpenFile(path+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	return func() { _, _ = lock.Close(), safefs.Plain.Remove(path+".lock") }, nil
}

func (c *Copies) configChange(path string) (change Change, differs bool, err error) {
	if err := c.mergeConfig(path, true); err != nil {
		return change, false, err
	}
	change = Change{Path: path, Held: c.configCopy(path), Old: c.access.Stat(path), New: c.access.Stat(c.configCopy(path))}
	change.New.Mode, change.New.Ctime = change.Old.Mode, c.table.Int(editedKey+path)
	change.Conflict = c.table[mergedKey+path] != c.configStamps(path)
	return change, change.Old.IsFile() && !sameConfig(c.access, path, change.Held), nil
}

func sameConfig(a *safefs.Access, first, second string) bool {
	if a.Same(first, second) {
		return true
	}
	one, err := git.ReadConfig(a, first)
	other, otherErr := git.ReadConfig(a, second)
	return err == nil && otherErr == nil && len(git.Differences(one, other)) == 0
}

// carryUpstreams writes to the host those of the changed keys that are upstreams, and returns what it then has.
func carryUpstreams(path string, changed []git.Key, sandbox *git.Config) (*git.Config, error) {
	host, err := git.ReadConfig(safefs.Plain, path)
	if err != nil || host.Take(sandbox, git.Upstreams(changed, sandbox, host)) == host.Text {
		return host, err
	}
	unlock, err := lockConfig(path)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if now, err := git.ReadConfig(safefs.Plain, path); err != nil || now.Text != host.Text {
		return nil, fs.ErrExist
	}
	text := host.Take(sandbox, git.Upstreams(changed, sandbox, host))
	// A rename, as git does it, would uncover the file in every running sandbox.
	if err := safefs.Plain.Overwrite(path, []byte(text)); err != nil {
		return nil, err
	}
	return git.ParseConfig(text)
}

// ConfigCopies lists the copies of git configurations. It takes no lock.
func (s Store) ConfigCopies() (paths []string) {
	numbers, _ := safefs.Plain.Names(s.Path("copies", "git"))
	for _, number := range numbers {
		paths = append(paths, s.Path("copies", "git", number, ConfigName))
	}
	return paths
}
