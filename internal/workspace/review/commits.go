package review

import (
	"compress/zlib"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

const (
	maxCommits    = 20
	maxCommitSize = 64 << 10
)

// describeGit summarizes the changes to a repository.
func (h *Held) describeGit(gitDir string, items []Item) (lines []string) {
	access := h.layer.Access()
	name := "git: " + text.Line(h.Rel(gitDir)) + ": "
	if items[0].Protected != "" {
		name = "PROTECTED: " + name
	}
	if access.Stat(gitDir+"/HEAD").Exists() && !h.overlay.Survives(gitDir) {
		return []string{name + "the repository is deleted" + conflictMark(items...)}
	}
	var others []Item
	for _, item := range items {
		file := strings.TrimPrefix(item.Path, gitDir+"/")
		if item.New.IsDir() || item.Old.IsDir() {
			continue
		}
		if file != "HEAD" && !strings.HasPrefix(file, "refs/") {
			others = append(others, item)
			continue
		}
		was := git.Ref(access, func(name string) string { return gitDir + "/" + name }, file)
		now := h.sandboxRef(gitDir, file)
		if was != now {
			line := fmt.Sprintf("%s%s: %s -> %s", name, text.Line(file), short(was), short(now))
			lines = append(lines, line+conflictMark(item))
		}
		if strings.HasPrefix(file, "refs/heads/") {
			lines = append(lines, h.newCommits(gitDir, now)...)
		}
	}
	if len(others) > 0 {
		count := text.Count(len(others), "internal file")
		lines = append(lines, name+count+", such as objects and the index"+conflictMark(others...))
	}
	return lines
}

func (h *Held) sandboxRef(gitDir, ref string) string {
	return git.Ref(h.layer.Access(), func(name string) string { return h.overlay.View(gitDir + "/" + name) }, ref)
}

func short(value string) string {
	switch {
	case value == "":
		return "none"
	case git.IsObjectName(value):
		return value[:7]
	}
	return text.Line(fmt.Sprintf("%.100s", strings.TrimPrefix(value, "ref: ")))
}

// newCommits follows first parents through the commits that the layer has as loose objects.
func (h *Held) newCommits(gitDir, object string) (lines []string) {
	for git.IsObjectName(object) {
		header, message, found := strings.Cut(h.looseCommit(gitDir, object), "\n\n")
		if !found {
			break
		} else if len(lines) == maxCommits {
			return append(lines, "  and more")
		}
		subject, _, _ := strings.Cut(message, "\n")
		lines = append(lines, fmt.Sprintf("  %s %s", short(object), text.Line(fmt.Sprintf("%.100s", subject))))
		_, parent, _ := strings.Cut(header, "\nparent ")
		object, _, _ = strings.Cut(parent, "\n")
	}
	return lines
}

func (h *Held) looseCommit(gitDir, object string) string {
	path := filepath.Join(gitDir, "objects", object[:2], object[2:])
	file, err := h.layer.Access().Open(h.overlay.Upper(path))
	if err != nil {
		return ""
	}
	defer file.Close()
	content, err := zlib.NewReader(file)
	if err != nil || safefs.Plain.Stat(path).Exists() {
		return ""
	}
	data, _ := io.ReadAll(io.LimitReader(content, maxCommitSize)) // the beginning is enough
	if !strings.HasPrefix(string(data), "commit ") {
		return ""
	}
	return string(data)
}
