package git

import (
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sbx/internal/workspace/safefs"
)

// Tree maps the path of each file in a commit to its entry.
type Tree map[string]treeEntry

type treeEntry struct{ mode, object string }

// Tree lists the files of a commit. It returns nil if git cannot.
func (s *Scratch) Tree(commit string) Tree {
	listing, err := s.run("", "ls-tree", "-r", "-z", commit)
	if err != nil {
		return nil
	}
	tree := Tree{}
	for line := range strings.SplitSeq(listing, "\x00") {
		about, path, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(about); len(fields) == 3 {
			tree[path] = treeEntry{fields[0], fields[2]}
		}
	}
	return tree
}

// Has reports whether the tree's entry of a name is what is at path. An empty path stands for no entry.
func (t Tree) Has(a *safefs.Access, name, path string) bool {
	const maxSize = 64 << 20
	entry, found := t[name]
	if path == "" || !found {
		return path == "" && !found
	}
	stat := a.Stat(path)
	if stat.IsLink() {
		target, err := a.Readlink(path)
		return err == nil && entry.mode == "120000" && Matches(entry.object, []byte(target))
	}
	mode := "100644"
	if stat.Perm()&0o100 != 0 {
		mode = "100755"
	}
	data, err := a.Read(path, maxSize)
	return err == nil && entry.mode == mode && Matches(entry.object, data)
}

// Unlike lists the paths that an index stages differently, if it can be read.
func (t Tree) Unlike(a *safefs.Access, index string, hashSize int) (paths []string) {
	unstaged := maps.Clone(t)
	err := ReadIndex(a, index, hashSize, func(e IndexEntry) {
		if t[string(e.Path)] != (treeEntry{fmt.Sprintf("%o", e.Mode), hex.EncodeToString(e.Object)}) {
			paths = append(paths, string(e.Path))
		}
		delete(unstaged, string(e.Path))
	})
	if err != nil {
		return nil
	}
	return slices.AppendSeq(paths, maps.Keys(unstaged))
}
