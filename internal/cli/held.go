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

// noteHeld is for a run whose keeper had nobody to tell what it held, or was killed
// before its last sweep. Opening the held changes makes up for that sweep.
func (a *app) noteHeld(b backend.Backend, id string) {
	r, err := b.Get(id)
	for deadline := time.Now().Add(2 * time.Second); err == nil && r.State == record.Running && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond) // a keeper that was killed may still hold its locks
		r, err = b.Get(id)
	}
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
		a.note("changes are held, and have not reached the host")
		a.hint("`sbxctl diff %[1]s` shows them, `sbxctl apply %[1]s` takes them, `sbxctl discard %[1]s` drops them", id)
	}
}

func (a *app) onHeld(arg string, open func(paths.User, record.Record) (*review.Held, error), do func(*review.Held, record.Record) error) error {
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
		_ = held.Close() // the first error says more
		return err
	}
	return held.Close()
}

// heldRun resolves SANDBOX, also where a layer has outlived its record.
func (a *app) heldRun(places paths.User, arg string) (record.Record, error) {
	_, r, err := a.sandbox(arg, true)
	if err == nil && r.UID != uint32(os.Getuid()) {
		return r, fail.New(fail.Denied, "the changes of %s are kept in the home of %s", r.ID, r.User).WithHint("run this as that user")
	}
	if !fail.Is(err, fail.NotFound) || arg == "" {
		return r, err
	}
	records := review.Records(places)
	byID := slices.DeleteFunc(slices.Clone(records), func(r record.Record) bool { return !strings.HasPrefix(r.ID, arg) })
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
	if places, err := a.places(); err == nil {
		if others := slices.DeleteFunc(review.Pending(places, r.ProjectKey), func(id string) bool { return id == r.ID }); len(others) > 0 {
			a.hint("other runs of %s have changes that wait, such as: sbxctl diff %s", r.Project, others[0])
		}
	}
}
