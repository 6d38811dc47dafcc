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

// noteHeld reports the held changes of a run whose supervisor could not: it had no client attached, or was killed
// before its final scan. Opening the held changes performs that scan. The supervisor must have exited.
func (a *app) noteHeld(b backend.Backend, id string) {
	r, err := b.Get(id)
	places, placesErr := a.places()
	if err != nil || placesErr != nil || r.UID != uint32(os.Getuid()) {
		return
	}
	if held, err := review.OpenUnread(places, r); err == nil {
		defer held.Close()
		for _, note := range held.Notes {
			a.note("%s", note)
		}
	}
	if review.Size(places, r) > 0 {
		a.note("some changes are held, and have not been written to the host")
		a.hint("`sbxctl diff %[1]s` shows them, `sbxctl apply %[1]s` writes them, "+
			"`sbxctl discard %[1]s` deletes them", id)
	}
}

// heldOpener is review.Open or review.OpenUnread.
type heldOpener func(paths.User, record.Record) (*review.Held, error)

// onHeld opens the held changes of SANDBOX, calls do, and closes them.
func (a *app) onHeld(arg string, open heldOpener, do func(*review.Held, record.Record) error) error {
	places, err := a.places()
	if err != nil {
		return err
	}
	r, err := a.heldRun(places, arg)
	if err != nil {
		return err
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

func (a *app) nothingHeld(r record.Record) {
	a.note("nothing is held for %s", r.ID)
	places, err := a.places()
	if err != nil {
		return
	}
	others := slices.DeleteFunc(review.Pending(places, r.ProjectKey), func(id string) bool { return id == r.ID })
	if len(others) > 0 {
		a.hint("other runs of %s have held changes, for example: sbxctl diff %s", r.Project, others[0])
	}
}
