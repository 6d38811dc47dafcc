package layer

import (
	"errors"
	"io"
	"strconv"

	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// Survey notes which paths of the layer the host has, so that one which the user deletes later is a conflict.
func (o *Overlay) Survey() error {
	seen, _ := safefs.LoadTable(o.path("seen"))
	known := len(seen)
	for i, source := range o.Sources() {
		survey(source, o.path(strconv.Itoa(i), "upper"), seen)
	}
	if len(seen) == known {
		return nil
	}
	return seen.Save(o.path("seen"))
}

// survey goes only where the host has a folder too, so new trees cost nothing.
func survey(dir, upper string, seen safefs.Table) {
	entries, _ := safefs.Plain.List(upper)
	for _, entry := range entries {
		path := join(dir, entry.Name())
		if seen[path] == "" && safefs.Plain.Stat(path).Exists() {
			seen[path] = "1"
		}
		if seen[path] != "" && entry.IsDir() {
			survey(path, join(upper, entry.Name()), seen)
		}
	}
}

// base is where KeepBase put a file as the host had it at the start.
func (o *Overlay) base(path string) string { return o.path("base", path) }

// KeepBase stores a file's first content, once the layer has another.
func (o *Overlay) KeepBase(path string, content io.ReadSeeker) error {
	if !safefs.Plain.Stat(o.Upper(path)).Exists() || safefs.Plain.Stat(o.base(path)).Exists() {
		return nil
	}
	_, err := content.Seek(0, io.SeekStart)
	return errors.Join(err, safefs.Plain.Mkdir(o.path("base", path, "..")), safefs.Plain.Write(o.base(path), 0o600, content))
}

// ownConfig returns a git configuration of the layer's, and the keys that the sandbox changed in it.
func (o *Overlay) ownConfig(path string) (sandbox *git.Config, changed []git.Key) {
	text, known := o.about[baseKey+path]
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

// mergeConfigs shows each git configuration as the host's present one, with the sandbox's keys.
func (c *comparison) mergeConfigs() []Change {
	var changes []Change
	for _, change := range c.changes {
		if sandbox, changed := c.ownConfig(change.Path); sandbox != nil {
			merged := c.path("merged", change.Path)
			host, err := git.ReadConfig(c.access, change.Path)
			if err == nil {
				err = errors.Join(c.access.Mkdir(c.path("merged", change.Path, "..")),
					c.access.WriteBytes(merged, []byte(host.Take(sandbox, changed))), c.access.Chmod(merged, change.Old.Perm()))
			}
			if err == nil && sameConfig(c.access, change.Path, merged) {
				continue
			} else if err == nil {
				change.Held, change.New, change.Conflict = merged, c.access.Stat(merged), false
			}
		}
		changes = append(changes, change)
	}
	return changes
}

// CarryUpstreams takes the upstreams of branches to a configuration of the host's.
func (o *Overlay) CarryUpstreams(path string) (err error) {
	if sandbox, changed := o.ownConfig(path); sandbox != nil {
		_, err = carryUpstreams(path, changed, sandbox)
	}
	return err
}
