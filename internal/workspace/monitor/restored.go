package monitor

import (
	"errors"
	"slices"

	"sbx/internal/model/fail"
	"sbx/internal/model/text"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// A secret that has been renamed is hidden by its identity. A copy from a snapshot or the trash has another, so such
// secrets are also known by their content.

// noteContent remembers the content of the files at or below a path that no rule hides.
func (h *history) noteContent(a *safefs.Access, path string, level rules.Level) {
	names, _ := a.Names(path) // it may be a file
	for _, name := range names {
		h.noteContent(a, path+"/"+name, level)
	}
	if entry := a.Stat(path); entry.IsFile() && entry.Size > 0 && entry.Size <= snapshot.MaxFileSize {
		if file, err := snapshot.Hash(a, path); err == nil {
			h.encode(contentKey+file.Object, secretRecord{Level: level, Moved: true})
		}
	}
}

// KeepHidden is called before files are restored, with the hash of each by its path. It has later runs hide those that
// are copies of a renamed secret.
func KeepHidden(state layer.Store, restored map[string]string) error {
	copies, err := layer.OpenCopies(state)
	if err != nil {
		return err
	}
	defer copies.Close()
	h := loadHistory(state, "")
	for _, path := range h.keys(secretKey) {
		var record secretRecord
		if h.decode(secretKey+path, &record); record.Moved {
			h.noteContent(copies.Access(), path, record.Level)
		}
	}
	ids, _ := safefs.Plain.Names(state.Path("runs"))
	running := slices.ContainsFunc(ids, func(id string) bool { return Running(state, id) })
	for path, object := range restored {
		switch record := h.get(contentKey + object); {
		case record == "":
		case running:
			return fail.New(fail.Failed, "%s is a secret that running sandboxes would not hide", text.Line(path)).
				WithHint("stop the project's sandboxes first; `sbxctl list` lists them")
		default:
			h.set(secretKey+path, record)
		}
	}
	return errors.Join(h.save(), copies.Close())
}
