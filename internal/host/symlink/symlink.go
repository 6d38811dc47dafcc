// Package symlink resolves a path one component at a time, as the kernel does, so that the caller can see each
// symlink on the way and stop at any point. It makes no system calls: the caller looks at the file system.
package symlink

import (
	"path/filepath"
	"strings"
	"syscall"
)

// maxLinks is how many symlinks one path may pass through, as in the kernel.
const maxLinks = 40

// Link is a symlink that Walk followed.
type Link struct {
	// Path is where the symlink is. Its folder contains no symlinks.
	Path string
	// Target is the content of the symlink.
	Target string
	// Rest is the part of the path that was still to be resolved after the symlink.
	Rest string
}

// Result is how far Walk got.
type Result struct {
	// Path is the resolved path. After an error, it is the component at which Walk stopped.
	Path string
	// Rest is the unresolved part after Path. It is empty unless Walk stopped early.
	Rest string
	// Links lists the symlinks that were followed, in order.
	Links []Link
}

// Walk resolves an absolute path.
//
// It calls visit with each component's path, in which only the last element can be a symlink. visit returns the
// target of a symlink, or "" for anything else. If it returns an error, Walk stops and returns that error, without
// having visited anything inside that component. Walk fails with ELOOP after too many symlinks.
func Walk(path string, visit func(path string) (target string, err error)) (Result, error) {
	var links []Link
	resolved := "/"
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(resolved, name)
		target, err := visit(next)
		if err == nil && target != "" && len(links) == maxLinks {
			err = syscall.ELOOP
		}
		if err != nil {
			return Result{Path: next, Rest: rest, Links: links}, err
		}
		if target == "" {
			resolved = next
			continue
		}
		links = append(links, Link{Path: next, Target: target, Rest: rest})
		rest = strings.TrimSuffix(target+"/"+rest, "/")
		if filepath.IsAbs(target) {
			resolved = "/"
		}
	}
	return Result{Path: resolved, Links: links}, nil
}
