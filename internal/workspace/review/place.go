package review

import (
	"slices"

	"sbx/internal/model/fail"
	"sbx/internal/model/text"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// Follow takes the directory that the project's policy names now. If that is the run's own folder under a new name,
// the changes of a layer go there. If it is any other folder, Apply refuses.
func (h *Held) Follow(dir string) error {
	if dir == h.Dir() || h.layer == nil {
		return nil
	}
	if h.overlay != nil && !h.running {
		if followed, err := h.overlay.Follow(dir); err != nil {
			return err
		} else if followed {
			_ = h.overlay.Close() // read locks it again
			h.secrets = nil
			return h.read()
		}
	}
	h.movedTo = dir
	return nil
}

// moveRules makes the rules of a layer fit the place to which it has followed its project.
func (h *Held) moveRules() {
	if h.overlay.Current(h.Dir()) == h.Dir() {
		return
	}
	h.rules = h.rules.Moved(h.overlay.Current)
	found := &h.rules.Found
	for _, paths := range [][]string{found.Links, found.Hidden, found.GitDirs} {
		for i, path := range paths {
			paths[i] = h.overlay.Current(path)
		}
	}
}

// mustBeInPlace fails if a change would go to another folder than the one that the run had.
func (h *Held) mustBeInPlace() error {
	hint := "move the folder back, or take the changes from `sbxctl diff %s`"
	if h.overlay != nil {
		hint = "if you moved the project, set `dir` in its policy to the new place; otherwise " + hint
	}
	refuse := func(format string, args ...any) error {
		return fail.New(fail.NotFound, "cannot apply the changes of %s: "+format, append([]any{h.id}, args...)...).
			WithHint(hint, h.id)
	}
	if h.movedTo != "" && len(h.Items) > 0 {
		return refuse("they were made in %s, but the project is now in %s", text.Line(h.Dir()), text.Line(h.movedTo))
	}
	displaced := h.displaced()
	switch i := slices.IndexFunc(displaced, h.Has); {
	case i < 0:
		return nil
	case safefs.Plain.Stat(displaced[i]).Exists():
		return refuse("%s is no longer the folder that the run had", text.Line(displaced[i]))
	default:
		return refuse("%s is no longer there", text.Line(displaced[i]))
	}
}

func (h *Held) displaced() (dirs []string) {
	if h.overlay != nil {
		return h.overlay.Displaced()
	}
	if !safefs.Plain.Stat(h.Dir()).IsDir() {
		return []string{h.Dir()}
	}
	if run, err := snapshot.Open(string(h.store)).Run(h.id); err == nil {
		for dir, was := range run.Folders {
			if snapshot.HasMoved(dir, was) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}
