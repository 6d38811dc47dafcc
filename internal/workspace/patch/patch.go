// Package patch writes changes to a project's files in git's format. It does not know where the versions come from.
package patch

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// Display says how to present a patch. Control characters are never written as they are.
type Display struct {
	// Exact is for `git apply`: content with control characters goes in as binary.
	// Otherwise they are escaped, and binary content is left out.
	Exact bool
	// Paint, if set, colours a line in an SGR style.
	Paint func(style, line string) string
}

// Writer writes one patch. git skips the lines that start with #.
type Writer struct {
	Display
	out *bufio.Writer
	// dir is the project's directory, and top the folder to which git expects the paths to be relative.
	dir, top string
	hashSize int
	// aside turns every line into a comment, for a path that `git apply` would reject.
	aside bool
}

// NewWriter returns a Writer for the project in dir. It must be flushed.
func NewWriter(w io.Writer, display Display, dir string) *Writer {
	p := &Writer{Display: display, out: bufio.NewWriter(w), dir: dir, top: cmp.Or(git.Top(dir), dir)}
	// The hash size only decides how binary files are labelled, so a broken configuration need not stop a review.
	hashSize, _ := git.HashSize(safefs.Plain, git.Dir(safefs.Plain, p.top))
	p.hashSize = cmp.Or(hashSize, sha1.Size)
	return p
}

// Flush writes what is buffered. It fails if any write has.
func (p *Writer) Flush() error { return p.out.Flush() }

// Err returns the first error of a write, as when the reader has closed the pipe.
func (p *Writer) Err() error {
	_, err := p.out.Write(nil)
	return err
}

// Patchable reports whether `git apply` takes a change to a path, for the project in dir.
func Patchable(dir, path string) bool {
	return plan.Under(path, dir) && path != dir && !git.InGitDir(strings.ToLower(path[len(dir):]))
}

// Move writes the renaming of a file that is otherwise unchanged.
func (p *Writer) Move(from, to string) {
	from, to = strings.TrimPrefix(from, p.top+"/"), strings.TrimPrefix(to, p.top+"/")
	p.header("diff --git %s %s", quoteName("a/"+from), quoteName("b/"+to))
	p.header("similarity index 100%%")
	p.header("rename from %s", quoteName(from))
	p.header("rename to %s", quoteName(to))
}

// Change writes the change to one path. read returns the contents of its two sides.
func (p *Writer) Change(path string, before, after safefs.Entry, read func() (old, next Content, err error)) {
	p.aside = !Patchable(p.dir, path)
	defer func() { p.aside = false }()
	shown := strings.TrimPrefix(path, p.dir+"/")
	name := strings.TrimPrefix(path, p.top+"/")
	if p.aside {
		name = strings.TrimPrefix(shown, "/")
	}
	if remark := Unpatchable(before, after); remark != "" {
		p.Comment("%s: %s", text.Line(shown), remark)
	}
	old, next, err := read()
	switch {
	case err != nil:
		const format = "%s: %s, and is left out of this patch: %s"
		p.Comment(format, text.Line(shown), verb(before, after), text.Line(reason(err)))
	case old.Mode != 0 && next.Mode != 0 && before.Kind() != after.Kind():
		p.file(name, old, Content{})
		p.file(name, Content{}, next)
	case old.Mode != next.Mode || !bytes.Equal(old.Data, next.Data):
		p.file(name, old, next)
	}
}

func reason(err error) string {
	if errors.Is(err, syscall.EFBIG) {
		return "it is larger than " + text.Size(MaxSize)
	}
	return err.Error()
}

func verb(old, next safefs.Entry) string {
	switch {
	case !old.Exists():
		return "is new"
	case !next.Exists():
		return "is deleted"
	}
	return "has changed"
}

// Unpatchable describes the part of a change that a patch cannot express.
func Unpatchable(old, next safefs.Entry) string {
	kinds := func(e safefs.Entry) string {
		switch {
		case e.IsDir():
			return "folder"
		case e.IsPipe():
			return "pipe"
		}
		return ""
	}
	switch {
	case old.Kind() == next.Kind() && (old.Perm()^next.Perm())&^0o111 != 0, old.IsDir() && next.IsDir():
		return fmt.Sprintf("mode %o -> %o", old.Perm(), next.Perm())
	case kinds(next) != "":
		return "new " + kinds(next)
	case kinds(old) != "":
		return "deleted " + kinds(old)
	case old.IsFile() && next.IsFile() && old.Perm() != next.Perm() && (old.Perm()^next.Perm())&0o100 == 0:
		return fmt.Sprintf("mode %o -> %o", old.Perm(), next.Perm())
	}
	return ""
}

func (p *Writer) line(style, line string) {
	if p.aside {
		line = "# " + line
	}
	if p.Paint != nil && style != "" {
		line = p.Paint(style, line)
	}
	fmt.Fprintln(p.out, line)
}

func (p *Writer) header(format string, args ...any) { p.line("1", fmt.Sprintf(format, args...)) }

// Comment writes a line that git skips.
func (p *Writer) Comment(format string, args ...any) {
	aside := p.aside
	p.aside = true
	p.line("33", fmt.Sprintf(format, args...))
	p.aside = aside
}

func (p *Writer) file(name string, old, next Content) {
	from, to := quoteName("a/"+name), quoteName("b/"+name)
	hunks, isText := Hunks(old.Data, next.Data)
	binary := !isText || p.Exact && !p.aside && !harmless(hunks)
	if isText && binary {
		p.Comment("%s has control characters, so it follows as binary too:", text.Line(name))
		for line := range strings.Lines(hunks) {
			p.Comment("%s", text.Block(strings.TrimSuffix(line, "\n")))
		}
	}
	p.header("diff --git %s %s", from, to)
	switch {
	case old.Mode == 0:
		p.header("new file mode %o", next.Mode)
		from = "/dev/null"
	case next.Mode == 0:
		p.header("deleted file mode %o", old.Mode)
		to = "/dev/null"
	case old.Mode != next.Mode:
		p.header("old mode %o", old.Mode)
		p.header("new mode %o", next.Mode)
	}
	switch {
	case bytes.Equal(old.Data, next.Data):
	case binary && p.Exact && !p.aside:
		p.header("index %x..%x", old.object(p.hashSize), next.object(p.hashSize))
		writeBinary(p.out, next.Data)
	case binary:
		p.line("", fmt.Sprintf("Binary files %s and %s differ", from, to))
	default:
		p.header("--- %s", from)
		p.header("+++ %s", to)
		p.hunks(hunks)
	}
}

func (p *Writer) hunks(hunks string) {
	styles := map[byte]string{'+': "32", '-': "31", '@': "36"}
	for line := range strings.Lines(hunks) {
		line = strings.TrimSuffix(line, "\n")
		if !p.Exact || p.aside {
			line = text.Block(line)
		}
		p.line(styles[line[0]], line)
	}
}
