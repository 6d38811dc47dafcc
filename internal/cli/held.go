package cli

import (
	"os"
	"slices"
	"strings"
	"time"

	"sbx/internal/backend"
	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/workspace/review"
)

// awaitEnd waits until a killed sandbox's record no longer says that it is running,
// which happens when its supervisor has exited and so released its locks.
func awaitEnd(b backend.Backend, id string) {
	for {
		if r, err := b.Get(id); err != nil || r.State != record.Running {
			return
		}
		time.Sleep(pollInterval)
	}
}

// noteEnd reports what an ended run has flagged and held, when the supervisor has not told this process.
func (a *app) noteEnd(b backend.Backend, id string) {
	r, err := b.Get(id)
	if err != nil || r.UID != uint32(os.Getuid()) {
		return
	}
	if len(r.Flagged) > 0 {
		a.note("protected paths that changed during the run: %s", text.Names(r.Flagged))
	}
	for _, note := range r.Notes {
		a.note("%s", note)
	}
	if len(r.Notes) == 0 {
		a.noteHeld(r)
	}
	for _, note := range a.tidyWorktrees(r.ProjectKey) {
		a.note("%s", note)
	}
}

// noteHeld reports the held changes of a run whose supervisor has recorded no notes, as when it was killed before its
// final scan. Opening the held changes performs that scan. The supervisor must have exited.
func (a *app) noteHeld(r record.Record) {
	places, err := a.places()
	if err != nil {
		return
	}
	if held, err := review.OpenUnread(places, r); err == nil {
		for _, note := range held.Notes {
			a.note("%s", note)
		}
		_ = held.Close()
	}
	switch {
	case review.Size(places, r) == 0:
	case r.Review:
		a.note("some changes are held, and have not been written to the host")
		a.hint("`sbxctl diff %[1]s` shows them, `sbxctl apply %[1]s` writes them, "+
			"`sbxctl discard %[1]s` discards them", r.ID)
	default:
		if held, err := review.Open(places, r); err == nil {
			defer held.Close()
			a.noteProtected("changes to these protected paths are held: %s", held, r.ID, held.ProtectedPaths())
		}
	}
}

// noteProtected names protected paths whose changes are held, with the command that applies the first.
func (a *app) noteProtected(format string, held *review.Held, id string, protected []string) {
	if len(protected) > 0 {
		a.note(format, held.Names(protected))
		// An absolute path is the same in every working directory, and cannot look like a flag.
		a.hint("read `sbxctl diff %[1]s`, then: sbxctl apply %[1]s %s", id, text.Typed(protected[0]))
	}
}

// heldOpener is review.Open or review.OpenUnread.
type heldOpener func(paths.User, record.Record) (*review.Held, error)

// onHeld opens the held changes of SANDBOX, calls do, and closes them.
func (a *app) onHeld(arg string, open heldOpener, do func(*review.Held, record.Record) error) error {
	places, r, err := a.ownRun(arg)
	if err != nil {
		return err
	}
	if namesProject(arg, r) || !slices.Contains(review.Pending(places, r.ProjectKey), review.LayerOf(places, r)) {
		defer a.noteOtherRuns(places, r)
	}
	held, err := open(places, r)
	if err != nil {
		return err
	}
	for _, note := range held.Notes {
		a.note("%s", note)
	}
	if err := do(held, r); err != nil {
		_ = held.Close() // the first error is the useful one
		return err
	}
	return held.Close()
}

// ownRun resolves SANDBOX to one of the caller's runs.
func (a *app) ownRun(arg string) (places paths.User, r record.Record, err error) {
	if places, err = a.places(); err == nil {
		r, err = a.heldRun(places, arg)
	}
	return places, r, err
}

// heldRun resolves SANDBOX, including a run whose record has been pruned but whose review layer remains.
func (a *app) heldRun(places paths.User, arg string) (record.Record, error) {
	_, r, err := a.sandbox(arg, true)
	if err == nil && r.UID != uint32(os.Getuid()) {
		return r, fail.New(fail.Denied, "the changes of %s are kept in the home of %s", r.ID, r.User).
			WithHint("run this as that user")
	}
	if !fail.Is(err, fail.NotFound) || arg == "" {
		return r, err
	}
	records := review.Records(places)
	otherID := func(r record.Record) bool { return !strings.HasPrefix(r.ID, arg) }
	byID := slices.DeleteFunc(slices.Clone(records), otherID)
	if len(byID) == 1 {
		return byID[0], nil
	}
	for _, orphan := range slices.Backward(records) {
		if orphan.Project == arg || orphan.Dir == realPath(arg) && (arg == "." || strings.Contains(arg, "/")) {
			return orphan, nil
		}
	}
	return r, err
}

// namesProject reports whether SANDBOX is a project, which stands for its newest run.
func namesProject(arg string, r record.Record) bool {
	return arg == r.Project || !strings.HasPrefix(r.ID, arg)
}

func (a *app) nothingHeld(r record.Record) { a.note("nothing is held for %s", r.ID) }

// noteOtherRuns names the project's runs whose held changes a command on r does not cover.
func (a *app) noteOtherRuns(places paths.User, r record.Record) {
	others := review.Pending(places, r.ProjectKey)
	if !r.Review { // all such runs share the private copies
		others = review.Layers(places, r.ProjectKey)
	}
	own := review.LayerOf(places, r)
	others = slices.DeleteFunc(others, func(id string) bool { return id == own })
	if len(others) > 0 {
		a.note("other runs of %s have held changes: %s", text.Line(r.Project), text.Names(others))
		a.hint("name one by its id, for example: sbxctl diff %s", others[0])
	}
}
