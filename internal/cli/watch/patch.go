package watch

import (
	"strings"

	"sbx/internal/model/text"
)

// A page gets no more than this of one file's patch.
const (
	maxPatchLines = 20000
	maxPatchSize  = 2 << 20
)

// Patch is the change to one file, with its control characters escaped.
type Patch struct {
	// Remarks say what the lines cannot, such as a change of mode.
	Remarks []string `json:"remarks"`
	// Lines are those of the hunks. Cut is true if some are left out, which Added and Removed still count.
	Lines   []string `json:"lines"`
	Cut     bool     `json:"cut"`
	Added   int      `json:"added"`
	Removed int      `json:"removed"`
	// A held change to a protected path has either a Version to pass to Board.Apply, or the Command that applies it.
	Version string `json:"version"`
	Command string `json:"command"`
}

// Patch returns the change to one of the files that Changes lists.
func (b *Board) Patch(id string, target Target) (p Patch, err error) {
	err = b.withListing(id, func(l *listing) (err error) {
		p, err = l.patch(target)
		return err
	})
	return p, err
}

func (l *listing) patch(target Target) (Patch, error) {
	var written strings.Builder
	path := string(target.Key)
	if !target.Held && l.live != nil {
		err := l.live.WriteChange(&written, path)
		return parsePatch(written.String()), err
	}
	p := parsePatch("")
	item := l.items[path]
	if item != nil {
		version, err := l.held.WriteChange(&written, *item)
		if err != nil {
			return p, err
		}
		if p = parsePatch(written.String()); !p.Cut {
			p.Version = version
		}
	}
	switch {
	case item == nil || item.Bulk != "" || item.GitDir == path:
		p.Remarks = append(p.Remarks, "The files in this folder are not listed.")
	case item.Merged && !item.Conflict:
		p.Remarks = append(p.Remarks, "You changed it too. Apply keeps both sides' changes.")
	}
	if p.Version == "" && l.held != nil && l.held.NamesProtected(path) {
		p.Command = "sbxctl apply "
		if item != nil && item.Conflict {
			p.Command += "--overwrite "
		}
		p.Command += l.run.ID + " " + text.Typed(path)
	}
	return p, nil
}

// parsePatch leaves out the headers that only repeat the file's name. A line of a file's content starts with a space, a
// plus or a minus, so it cannot be mistaken for a header or a comment.
func parsePatch(written string) Patch {
	p := Patch{Remarks: []string{}, Lines: []string{}}
	inHunk := false
	size := 0
	for line := range strings.Lines(written) {
		// All lines are comments for a path that `git apply` would reject.
		line = strings.TrimPrefix(strings.TrimSuffix(line, "\n"), "# ")
		word, _, _ := strings.Cut(line, " ")
		inHunk = word == "@@" || inHunk && line != "" && strings.ContainsAny(line[:1], ` +-\`)
		if !inHunk {
			if !isObvious(word, line) {
				p.Remarks = append(p.Remarks, line)
			}
			continue
		}
		switch line[0] {
		case '+':
			p.Added++
		case '-':
			p.Removed++
		}
		size += len(line)
		p.Cut = p.Cut || size > maxPatchSize || len(p.Lines) == maxPatchLines
		if !p.Cut {
			p.Lines = append(p.Lines, line)
		}
	}
	return p
}

// isObvious reports whether a header says only what the page shows beside the file's name.
func isObvious(word, line string) bool {
	switch word {
	case "diff", "---", "+++":
		return true
	}
	return line == "new file mode 100644" || line == "deleted file mode 100644"
}
