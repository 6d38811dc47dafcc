package watch

import (
	"fmt"
	"os"
	"sync"
	"time"

	"sbx/internal/model/fail"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/workspace/changes"
	"sbx/internal/workspace/review"
)

const (
	// A listing is reused for this many times as long as it took, which bounds the load of a large project.
	restFactor = 15
	// A listing that no page has asked for in this time is dropped.
	listingLife = time.Minute
)

// listings keeps the latest listing of each run that a page is showing. Its lock lets only one be read at a time.
type listings struct {
	mutex sync.Mutex
	byID  map[string]*listing
}

// listing is all changes of one run at one moment, and what their patches are read from.
type listing struct {
	Changes
	run run
	// held and live have been closed, so they hold no lock. Either may be nil.
	held  *review.Held
	items map[string]*review.Item
	live  *changes.Run

	readAt, staleAt time.Time
	expiry          *time.Timer
}

// findOwn is find for a run whose changes are in this user's home.
func (b *Board) findOwn(id string) (run, error) {
	r, err := b.find(id, nil)
	if err == nil && int(r.UID) != os.Getuid() {
		return r, fail.New(fail.Denied, "the changes of %s are kept in the home of %s", r.ID, r.User)
	}
	return r, err
}

// withListing calls use with a run's listing, which it first reads again if that is due.
func (b *Board) withListing(id string, use func(*listing) error) error {
	r, err := b.findOwn(id)
	if err != nil {
		return err
	}
	b.listings.mutex.Lock()
	defer b.listings.mutex.Unlock()
	l := b.listings.byID[id]
	if l == nil || l.run.State != r.State || time.Now().After(l.staleAt) {
		b.listings.drop(id)
		l = b.list(r)
		l.expiry = time.AfterFunc(listingLife, func() { b.listings.forget(id) })
		b.listings.byID[id] = l
	}
	l.expiry.Reset(listingLife)
	return use(l)
}

// ReadAgain has the next call of Changes read a run's files, even if that is not due.
func (b *Board) ReadAgain(id string) { b.listings.forget(id) }

func (s *listings) forget(id string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.drop(id)
}

// drop needs the lock.
func (s *listings) drop(id string) {
	if l := s.byID[id]; l != nil {
		l.expiry.Stop()
		delete(s.byID, id)
	}
}

// list reports a failure under Problems, since the other kind of changes may still be readable.
func (b *Board) list(r run) *listing {
	began := time.Now()
	l := &listing{run: r}
	if err := b.listHeld(l); err != nil {
		l.Held.Any = true // it can still be discarded
		l.Problems = append(l.Problems, Message(err))
	}
	if !r.Review {
		err := b.listWritten(l)
		l.NoSnapshot = fail.Is(err, fail.NotFound)
		if err != nil && !l.NoSnapshot {
			l.Problems = append(l.Problems, Message(err))
		}
	}
	l.readAt = time.Now()
	l.staleAt = l.readAt.Add(max(Interval, restFactor*l.readAt.Sub(began)))
	return l
}

func (b *Board) listHeld(l *listing) error {
	// The copies of protected paths belong to the project. A run that has ended without changing them is not concerned.
	if !l.run.Review && l.run.State != record.Running && !b.isHeld(l.run.ID) {
		return nil
	}
	held, err := review.Open(b.places, l.run.Record)
	if err != nil {
		return err
	}
	defer held.Close()
	if err := b.followProject(held, l.run); err != nil {
		return err
	}
	list, err := held.List()
	if err != nil {
		return err
	}
	l.held = held
	l.Held = l.add(list, held.Dir(), true)
	l.Held.Any = len(held.Items) > 0
	l.items = make(map[string]*review.Item, len(held.Items))
	// These are the conflicts that stop an apply of everything. Some, such as in git's index, are not listed.
	var conflicts []string
	for i, item := range held.Items {
		l.items[item.Path] = &held.Items[i]
		if item.Conflict && item.Protected == "" {
			conflicts = append(conflicts, item.Path)
		}
	}
	l.Held.Conflicts, l.Held.ConflictPaths = len(conflicts), held.Names(conflicts)
	if warning, hint := held.MoveWarning(); warning != "" {
		l.Problems = append(l.Problems, warning+"\nhint: "+hint)
	}
	return nil
}

func (b *Board) listWritten(l *listing) (err error) {
	if l.live, err = changes.Open(b.places, l.run.Record); err != nil {
		return err
	}
	defer l.live.Close()
	list, err := l.live.List()
	if err != nil {
		return err
	}
	l.Unfinished = l.live.Unfinished
	l.Written = l.add(list, l.live.Dir(), false)
	for i := range l.Files {
		if file := &l.Files[i]; !file.Held {
			file.Undone, file.Conflict = l.live.Since(string(file.Key))
			if file.Undone {
				l.Written.Undone++
			}
		}
	}
	if l.Written.Any && l.Written.Undone == l.Written.Files {
		undo, err := l.live.PlanUndo(nil, false) // it fails for a run that cannot be undone yet
		l.Written.AllUndone = err == nil && undo.Empty() && undo.Conflicts()+len(undo.Elsewhere) == 0
	}
	return nil
}

func (l *listing) stamp(target Target) string {
	path := string(target.Key)
	if !target.Held {
		return l.live.Stamp(path)
	}
	if item := l.items[path]; item != nil {
		return fmt.Sprint(item.Old.Stamp(), " ", item.New.Stamp(), item.Conflict)
	}
	return "" // a folder whose content is not listed
}

// Message returns an error as the text that sbxctl would print.
func Message(err error) string {
	failure := fail.From(err)
	if failure.Hint == "" {
		return text.Block(failure.Cause)
	}
	return text.Block(failure.Cause + "\nhint: " + failure.Hint)
}
