package git

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"sbx/internal/model/text"
	"sbx/internal/workspace/safefs"
)

const (
	maxRefsSize = 256 << 20
	packedRefs  = "packed-refs"
	// Symbolic starts the value of a ref that names another ref.
	Symbolic = "ref: "
)

// Refs maps HEAD and each name below refs/ to an object name, or to Symbolic and another ref.
type Refs map[string]string

// Resolve follows symbolic refs to an object name. It returns "" if there is none.
func (r Refs) Resolve(name string) string {
	const maxDepth = 5 // as in git
	for range maxDepth {
		next, symbolic := strings.CutPrefix(r[name], Symbolic)
		if !symbolic {
			return next
		}
		name = next
	}
	return ""
}

// Short abbreviates the value of a ref for a message, and escapes it.
func Short(value string) string {
	switch {
	case value == "":
		return "none"
	case IsObjectName(value):
		return value[:7]
	}
	return text.Line(fmt.Sprintf("%.100s", strings.TrimPrefix(value, Symbolic)))
}

// Files reads one git folder: on disk, through a layer or in a snapshot. Names are relative to it.
type Files interface {
	// Read fails with an error that satisfies safefs.Missing if there is no regular file of that name.
	Read(name string) ([]byte, error)
	// Below lists the files at any depth below dir, by names that Read takes. A missing folder has none.
	Below(dir string) ([]string, error)
}

type onDisk struct {
	access *safefs.Access
	gitDir string
}

// OnDisk returns the Files of a git folder on disk.
func OnDisk(a *safefs.Access, gitDir string) Files { return onDisk{a, gitDir} }

func (d onDisk) Read(name string) ([]byte, error) {
	entry := d.access.Stat(d.gitDir + "/" + name)
	// A sandbox can make many large files at no cost, and none of them is a ref.
	broken := strings.HasPrefix(name, "refs/") && entry.Size > maxPointerSize
	if broken || !entry.IsFile() && !entry.Unknown() {
		return nil, fmt.Errorf("cannot read %s/%s: %w", d.gitDir, name, syscall.ENOENT)
	}
	return d.access.Read(d.gitDir+"/"+name, maxRefsSize)
}

func (d onDisk) Below(dir string) (names []string, err error) {
	entries, err := d.access.List(d.gitDir + "/" + dir)
	if err != nil && !safefs.Missing(err) {
		return nil, err
	}
	for _, entry := range entries {
		found := []string{dir + "/" + entry.Name()}
		if entry.IsDir() {
			if found, err = d.Below(found[0]); err != nil {
				return nil, err
			}
		}
		names = append(names, found...)
	}
	return names, nil
}

// StoresRefs reports whether a name in a git folder is part of what ReadRefs reads.
func StoresRefs(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return name == "HEAD" || name == packedRefs || top == "refs" || top == "reftable"
}

// ReadRefs reads the refs of one git folder, whether they are loose, packed or in a reftable. It leaves out those that
// git would call broken. A linked worktree's folder has only its own refs, such as HEAD.
func ReadRefs(files Files) (Refs, error) { return ReadRefsOver(files, nil) }

// ReadRefsOver is ReadRefs for a layer over a git folder whose refs were base. The layer's list of reftables can name
// tables that git on the host has since compacted away, and base stands in for those.
func ReadRefsOver(files Files, base Refs) (Refs, error) {
	if UsesReftable(files) {
		return readReftables(files, base)
	}
	refs, err := PackedRefs(files)
	if err != nil {
		return nil, err
	}
	loose, err := files.Below("refs")
	if err != nil {
		return nil, err
	}
	for _, name := range append(loose, "HEAD") {
		data, err := files.Read(name)
		if safefs.Missing(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		refs.set(name, strings.TrimSpace(string(data)))
	}
	return refs, nil
}

// PackedRefs reads only the file packed-refs.
func PackedRefs(files Files) (Refs, error) {
	packed, err := files.Read(packedRefs)
	if err != nil && !safefs.Missing(err) {
		return nil, err
	}
	refs := Refs{}
	for line := range strings.Lines(string(packed)) {
		object, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		refs.set(name, object)
	}
	return refs, nil
}

func (r Refs) set(name, value string) {
	if ValidRef(name) && validValue(value) {
		r[name] = value
	} else {
		delete(r, name)
	}
}

func validValue(value string) bool {
	target, symbolic := strings.CutPrefix(value, Symbolic)
	return symbolic && ValidRef(target) || IsObjectName(value)
}

// ValidRef reports whether a name is HEAD, or one below refs/ that `git check-ref-format` accepts.
func ValidRef(name string) bool {
	badPart := func(part string) bool { return part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") }
	badRune := func(r rune) bool { return r <= ' ' || r == 0x7f || strings.ContainsRune(`~^:?*[\`, r) }
	if !strings.HasPrefix(name, "refs/") || len(name) > maxPath {
		return name == "HEAD"
	}
	return !strings.HasSuffix(name, ".") && !strings.Contains(name, "..") && !strings.Contains(name, "@{") &&
		!strings.ContainsFunc(name, badRune) && !slices.ContainsFunc(strings.Split(name, "/"), badPart)
}

// UsesReftable reports whether a git folder keeps its refs in reftables.
func UsesReftable(files Files) bool {
	if data, err := files.Read("config"); err == nil {
		if config, err := ParseConfig(string(data)); err == nil {
			return cmp.Or(config.Get("extensions", "refstorage"), "files") == "reftable"
		}
	}
	_, err := files.Read(TablesList) // a linked worktree has no configuration of its own
	return err == nil
}
