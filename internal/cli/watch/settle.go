package watch

import (
	"fmt"
	"strings"
	"time"

	"sbx/internal/model/text"
	"sbx/internal/workspace/changes"
	"sbx/internal/workspace/review"
)

// Request says which changes to apply, discard or undo.
type Request struct {
	// Key is that of a Target, or empty for all changes.
	Key []byte `json:"key"`
	// Overwrite replaces the user's side of a conflict.
	Overwrite bool `json:"overwrite"`
	// Version is that of the Patch or the UndoPlan that the user has seen.
	Version string `json:"version"`
}

func (r Request) named() []string {
	if len(r.Key) == 0 {
		return nil
	}
	return []string{string(r.Key)}
}

// Outcome is what to tell the user after an action.
type Outcome struct {
	Done string `json:"done"`
	// Restore is the command that takes the action back, if it has put anything into the trash.
	Restore string `json:"restore,omitempty"`
}

// Apply writes held changes to the host. A protected path must be the request's Key, with the Version of its Patch.
func (b *Board) Apply(id string, request Request) (Outcome, error) {
	return b.settle(id, func(r run) (done, trash string, err error) {
		held, err := review.OpenToApply(b.places, r.Record)
		if err != nil {
			return "", "", err
		}
		defer held.Close()
		if err := b.followProject(held, r); err != nil {
			return "", "", err
		}
		var applied review.Applied
		if path := string(request.Key); path != "" && held.NamesProtected(path) {
			applied, err = held.ApplyVersion(path, request.Version)
		} else {
			applied, err = held.Apply(request.named(), request.Overwrite)
		}
		if err != nil {
			return "", applied.Trash, err
		}
		done = "Applied " + applied.Changes()
		if len(request.Key) == 0 && len(applied.Protected) > 0 {
			done += ". Still held, because they are protected: " + held.Names(applied.Protected)
		}
		return strings.Join(append([]string{done + "."}, applied.Notes...), "\n"), applied.Trash, held.Close()
	})
}

// Discard moves held changes to the trash.
func (b *Board) Discard(id string, request Request) (Outcome, error) {
	return b.settle(id, func(r run) (done, trash string, err error) {
		held, err := review.OpenUnread(b.places, r.Record)
		if err != nil {
			return "", "", err
		}
		defer held.Close()
		discarded, err := held.Discard(request.named())
		if err != nil {
			return "", discarded.Trash, err
		}
		if discarded.What == "" {
			return "Nothing was held.", discarded.Trash, held.Close()
		}
		done = "Discarded " + discarded.What + "."
		if len(discarded.Saved) > 0 {
			done += " What could not go to the trash is saved " + discarded.Saved.Where()
		}
		return done, discarded.Trash, held.Close()
	})
}

// settle runs an action on a run's changes, and has them read again.
func (b *Board) settle(id string, act func(run) (done, trash string, err error)) (Outcome, error) {
	r, err := b.findOwn(id)
	if err != nil {
		return Outcome{}, err
	}
	defer b.reread()
	done, trash, err := act(r)
	outcome := Outcome{Done: text.Block(done)}
	if trash == "" {
		return outcome, err
	}
	outcome.Restore = changes.RestoreCommand(r.Record, trash)
	if err != nil {
		err = fmt.Errorf("%w\n  to take back what it has done so far: %s", err, outcome.Restore)
	}
	return outcome, err
}

// reread drops all listings, since one run's action changes the host's side of the others.
func (b *Board) reread() {
	b.mutex.Lock()
	b.held.readAt = time.Time{}
	b.mutex.Unlock()

	b.listings.mutex.Lock()
	defer b.listings.mutex.Unlock()
	for id := range b.listings.byID {
		b.listings.drop(id)
	}
}
