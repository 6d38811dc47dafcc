package review

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/patch"
	"sbx/internal/workspace/safefs"
)

// Applied is what Apply did.
type Applied struct {
	// Files counts the applied changes, excluding folders and git's own files. Git is true if any of git's own files
	// were applied.
	Files int
	Git   bool
	// Saved lists where the host's overwritten versions were saved.
	Saved []string
	// Protected lists the protected paths that are still held. Left counts the other changes that are.
	Protected []string
	Left      int
}

// Apply writes changes to the host: those at or below the named absolute paths or, if none is named, all that are not
// protected. A conflict stops it before anything is written, unless overwrite is set.
func (h *Held) Apply(named []string, overwrite bool) (done Applied, err error) {
	if err := h.mustHaveEnded("apply"); err != nil || h.layer == nil {
		return done, err
	}
	for _, dir := range append([]string{h.rules.Dir}, h.rules.Found.Roots...) {
		if h.Has(dir) && !safefs.Plain.Stat(dir).IsDir() {
			const gone = "cannot apply the changes of %s: %s is no longer there"
			return done, fail.New(fail.NotFound, gone, h.id, text.Line(dir)).
				WithHint("move the folder back, or take the changes from `sbxctl diff %s`", h.id)
		}
	}
	chosen := h.choose(named)
	var changes []layer.Change
	for _, item := range h.Items {
		if !chosen[item.Path] {
			continue
		}
		changes = append(changes, item.Change)
		done.Git = done.Git || item.GitDir != ""
		isFile := !item.New.IsDir() && (item.New.Exists() || !item.Old.IsDir())
		if isFile && (item.GitDir == "" || item.Protected != "") {
			done.Files++
		}
	}
	if done.Saved, err = h.settleConflicts(changes, overwrite); err != nil {
		return done, err
	}
	if err := h.write(changes); err != nil {
		return done, err
	}
	return done, h.finishApply(&done, len(named) == 0 || done.Git)
}

// ProtectedPaths lists the paths that must be named to apply the protected changes.
func (h *Held) ProtectedPaths() (paths []string) {
	for _, item := range h.Items {
		if item.Protected != "" && !slices.Contains(paths, item.Protected) {
			paths = append(paths, item.Protected)
		}
	}
	return paths
}

// Has reports whether a change lies at or below a path.
func (h *Held) Has(path string) bool {
	return slices.ContainsFunc(h.Items, func(item Item) bool { return plan.Under(item.Path, path) })
}

func (h *Held) choose(named []string) map[string]bool {
	chosen, needed, kept := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, item := range slices.Backward(h.Items) {
		wanted := len(named) == 0 && item.Protected == "" || slices.ContainsFunc(named, func(path string) bool {
			return plan.Under(item.Path, path) && (item.Protected == "" || plan.Under(path, item.Protected))
		})
		// A folder is created if anything goes into it, and is not deleted while anything stays in it.
		if item.New.IsDir() {
			wanted = wanted || needed[item.Path] && !item.Old.IsDir() && (item.Protected == "" || !item.Old.Exists())
		} else if kept[item.Path] {
			wanted = false
		}
		chosen[item.Path] = wanted
		for dir := filepath.Dir(item.Path); dir != "/"; dir = filepath.Dir(dir) {
			needed[dir] = needed[dir] || wanted && item.New.Exists()
			kept[dir] = kept[dir] || !wanted && item.Old.Exists()
		}
	}
	return chosen
}

func (h *Held) settleConflicts(changes []layer.Change, overwrite bool) (saved []string, err error) {
	conflicts := slices.DeleteFunc(slices.Clone(changes), func(change layer.Change) bool { return !change.Conflict })
	if len(conflicts) > 0 && !overwrite {
		return nil, h.conflictError(conflicts)
	}
	access := h.layer.Access()
	for _, change := range conflicts {
		if change.Old.Exists() && !change.Old.IsDir() {
			shelf := h.store.Shelf(change.Path)
			if err := errors.Join(access.Mkdir(filepath.Dir(shelf)), access.Put(change.Path, shelf)); err != nil {
				return nil, fmt.Errorf("cannot save your version of %s: %w", h.Rel(change.Path), err)
			}
			saved = append(saved, shelf)
		}
	}
	return saved, safefs.Sync(saved)
}

func (h *Held) conflictError(conflicts []layer.Change) error {
	const most = 20
	var lines strings.Builder
	for _, change := range conflicts[:min(len(conflicts), most)] {
		theirs := "the sandbox deleted it"
		if change.New.Exists() {
			theirs = "the sandbox's version is " + change.Held
		}
		fmt.Fprintf(&lines, "\n  %s: %s", text.Line(h.Rel(change.Path)), text.Line(theirs))
	}
	if len(conflicts) > most {
		fmt.Fprintf(&lines, "\n  and %d more", len(conflicts)-most)
	}
	hint := "name the paths that you want, or add --overwrite, which saves your versions first"
	if h.overlay != nil {
		hint += "; --branch NAME takes only the commits"
	}
	count := text.Count(len(conflicts), "conflict")
	return fail.New(fail.Failed, "nothing was applied: %s with changes on the host%s", count, lines.String()).
		WithHint("%s", hint)
}

// write can be interrupted and run again, because each step is atomic and the layer is not changed.
func (h *Held) write(changes []layer.Change) error {
	err := h.layer.Begin(changes)
	var written []string
	for _, change := range inOrder(changes) {
		if err == nil {
			err = h.writeOne(change)
			written = append(written, change.Path)
		}
	}
	h.layer.Access().Close()
	if err == nil {
		err = safefs.Sync(written)
	}
	if err == nil {
		err = h.layer.Done(changes)
	}
	if err != nil {
		return fail.New(fail.Failed, "cannot apply the changes of %s: %s", h.id, text.Line(err.Error())).
			WithHint("nothing is lost: fix that, then run the same command again to finish")
	}
	return nil
}

// inOrder puts git's objects before any ref that names them, and packed refs before the loose ones are deleted.
// Deletions come next, children first, to make room for the rest.
func inOrder(changes []layer.Change) []layer.Change {
	var first, deletions, rest []layer.Change
	for _, change := range changes {
		switch {
		case !change.New.Exists():
			deletions = append(deletions, change)
		case strings.Contains(change.Path, "/.git/objects/") || strings.HasSuffix(change.Path, "/.git/packed-refs"):
			if safefs.Plain.Stat(change.Path[:strings.LastIndex(change.Path, "/.git/")] + "/.git/objects").IsDir() {
				first = append(first, change)
				continue
			}
			fallthrough
		default:
			rest = append(rest, change)
		}
	}
	slices.Reverse(deletions)
	return slices.Concat(first, deletions, rest)
}

func (h *Held) writeOne(change layer.Change) error {
	change.Held = h.source(change)
	access := h.layer.Access()
	if now := access.Stat(change.Path); now.Exists() && !now.IsDir() && !sameFile(now, change.Old) {
		return fmt.Errorf("%s has just changed on the host", h.Rel(change.Path))
	}
	if !change.New.Exists() {
		if err := access.Remove(change.Path); !errors.Is(err, unix.ENOTEMPTY) {
			return err
		}
		return nil // the user has files of their own in it
	}
	if err := access.Mkdir(filepath.Dir(change.Path)); err != nil {
		return err
	}
	if h.inUse && h.overlay == nil && change.Old.IsFile() && change.New.IsFile() {
		// Write in place. A rename would remove the mount over the file in running sandboxes.
		if data, err := access.Read(change.Held, patch.MaxText); err == nil {
			return errors.Join(access.Overwrite(change.Path, data), access.Chmod(change.Path, change.New.Perm()))
		}
	}
	return access.Put(change.Held, change.Path)
}

// sameFile ignores the fields that change when another hard link to the file is replaced.
func sameFile(a, b safefs.Entry) bool {
	a.Ctime, a.Linked = b.Ctime, b.Linked
	return a == b
}

// finishApply counts what is still held, and removes the layer if nothing is.
func (h *Held) finishApply(done *Applied, withGit bool) error {
	for _, gitDir := range h.rules.Found.GitDirs {
		if h.overlay != nil && withGit {
			if err := h.overlay.CarryUpstreams(gitDir + "/config"); err != nil {
				return fmt.Errorf("cannot set the upstreams of branches: %w", err)
			}
		}
	}
	if err := h.list(); err != nil {
		return err
	}
	done.Protected = h.ProtectedPaths()
	for _, item := range h.Items {
		if item.Protected == "" && !item.New.IsDir() && !item.Old.IsDir() {
			done.Left++
		}
	}
	if h.overlay != nil && len(h.Items) == 0 {
		return h.overlay.Discard()
	}
	return nil
}
