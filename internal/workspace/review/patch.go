package review

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha1"
	"fmt"
	"io"
	"strings"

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

// patcher writes one patch. git skips the lines that start with #.
type patcher struct {
	*Held
	Display
	out      *bufio.Writer
	top      string
	hashSize int
	// aside turns every line into a comment, for a path that `git apply` would reject.
	aside bool
}

// patchTop returns the folder to which git expects a patch's paths to be relative.
func (h *Held) patchTop() string { return cmp.Or(git.Top(h.rules.Dir), h.rules.Dir) }

func (h *Held) patchable(path string) bool {
	inProject := plan.Under(path, h.rules.Dir) && path != h.rules.Dir
	return inProject && !git.InGitDir(strings.ToLower(path[len(h.rules.Dir):]))
}

// WritePatch writes the changes, those to protected paths first.
func (h *Held) WritePatch(w io.Writer, display Display) error {
	if err := h.unlockCopies(); err != nil {
		return err
	}
	p := patcher{Held: h, Display: display, out: bufio.NewWriter(w), top: h.patchTop()}
	// The hash size only decides how binary files are labelled, so a broken configuration need not stop a review.
	hashSize, _ := git.HashSize(safefs.Plain, git.Dir(safefs.Plain, p.top))
	p.hashSize = cmp.Or(hashSize, sha1.Size)
	outline := h.outline()
	for _, e := range outline.listed {
		p.entry(e)
		if _, err := p.out.Write(nil); err != nil { // the reader has closed the pipe
			return err
		}
	}
	p.aside = false
	for _, line := range outline.summaries {
		p.comment("%s", line)
	}
	return p.out.Flush()
}

func (p *patcher) line(style, line string) {
	if p.aside {
		line = "# " + line
	}
	if p.Paint != nil && style != "" {
		line = p.Paint(style, line)
	}
	fmt.Fprintln(p.out, line)
}

func (p *patcher) header(format string, args ...any) { p.line("1", fmt.Sprintf(format, args...)) }

func (p *patcher) comment(format string, args ...any) {
	aside := p.aside
	p.aside = true
	p.line("33", fmt.Sprintf(format, args...))
	p.aside = aside
}

func (p *patcher) entry(e entry) {
	p.aside = !p.patchable(e.Path)
	shown := text.Line(p.Rel(e.Path))
	name := strings.TrimPrefix(e.Path, p.top+"/")
	if p.aside {
		name = strings.TrimPrefix(p.Rel(e.Path), "/")
	}
	if e.Protected != "" && p.frozen == nil { // an Offer needs no naming
		p.comment("PROTECTED: %s: your tools run it automatically, so it is applied only when you name it", shown)
	}
	if e.Conflict {
		p.comment("CONFLICT: %s: changed on the host too; this diff is against the host's current version", shown)
	}
	if e.from != nil {
		from := strings.TrimPrefix(e.from.Path, p.top+"/")
		p.header("diff --git %s %s", quoteName("a/"+from), quoteName("b/"+name))
		p.header("similarity index 100%%")
		p.header("rename from %s", quoteName(from))
		p.header("rename to %s", quoteName(name))
		return
	}
	if remark := unpatchable(e.Item); remark != "" {
		p.comment("%s: %s", shown, remark)
	}
	old, held, err := p.contents(e.Item)
	switch {
	case err != nil:
		p.comment("%s: %s, and is left out of this patch: %s", shown, verb(e.Item), text.Line(reason(err)))
	case old.mode != 0 && held.mode != 0 && e.Old.Kind() != e.New.Kind():
		p.file(name, old, content{})
		p.file(name, content{}, held)
	case old.mode != held.mode || !bytes.Equal(old.data, held.data):
		p.file(name, old, held)
	}
}

// unpatchable describes the part of a change that a patch cannot express.
func unpatchable(item Item) string {
	kinds := func(e safefs.Entry) string {
		switch {
		case e.IsDir():
			return "folder"
		case e.IsPipe():
			return "pipe"
		}
		return ""
	}
	switch old, held := item.Old, item.New; {
	case old.Kind() == held.Kind() && (old.Perm()^held.Perm())&^0o111 != 0, old.IsDir() && held.IsDir():
		return fmt.Sprintf("mode %o -> %o", old.Perm(), held.Perm())
	case kinds(held) != "":
		return "new " + kinds(held)
	case kinds(old) != "":
		return "deleted " + kinds(old)
	case old.IsFile() && held.IsFile() && old.Perm() != held.Perm() && (old.Perm()^held.Perm())&0o100 == 0:
		return fmt.Sprintf("mode %o -> %o", old.Perm(), held.Perm())
	}
	return ""
}

func (p *patcher) file(name string, old, held content) {
	from, to := quoteName("a/"+name), quoteName("b/"+name)
	hunks, isText := hunksOf(old.data, held.data)
	binary := !isText || p.Exact && !p.aside && !harmless(hunks)
	if isText && binary {
		p.comment("%s has control characters, so it follows as binary too:", text.Line(name))
		for line := range strings.Lines(hunks) {
			p.comment("%s", text.Block(strings.TrimSuffix(line, "\n")))
		}
	}
	p.header("diff --git %s %s", from, to)
	switch {
	case old.mode == 0:
		p.header("new file mode %o", held.mode)
		from = "/dev/null"
	case held.mode == 0:
		p.header("deleted file mode %o", old.mode)
		to = "/dev/null"
	case old.mode != held.mode:
		p.header("old mode %o", old.mode)
		p.header("new mode %o", held.mode)
	}
	switch {
	case bytes.Equal(old.data, held.data):
	case binary && p.Exact && !p.aside:
		p.header("index %x..%x", old.object(p.hashSize), held.object(p.hashSize))
		writeBinary(p.out, held.data)
	case binary:
		p.line("", fmt.Sprintf("Binary files %s and %s differ", from, to))
	default:
		p.header("--- %s", from)
		p.header("+++ %s", to)
		p.hunks(hunks)
	}
}

func (p *patcher) hunks(hunks string) {
	styles := map[byte]string{'+': "32", '-': "31", '@': "36"}
	for line := range strings.Lines(hunks) {
		line = strings.TrimSuffix(line, "\n")
		if !p.Exact || p.aside {
			line = text.Block(line)
		}
		p.line(styles[line[0]], line)
	}
}
