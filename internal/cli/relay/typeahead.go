package relay

import (
	"os"
	"sync"
	"time"
)

const (
	// maxTypeahead is how much input may wait for a command that does not read it. More is dropped.
	maxTypeahead = 16 << 20
	// typeaheadGrace is how long the keys that were typed before a detach have to reach the sandbox.
	typeaheadGrace = 250 * time.Millisecond
)

// typeahead passes keys on to the sandbox without ever blocking its caller, who must go on looking for DetachKeys.
type typeahead struct {
	to      *os.File
	writing sync.WaitGroup

	mutex   sync.Mutex
	waiting []byte
	busy    bool
}

func (q *typeahead) Write(keys []byte) (int, error) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.waiting = append(q.waiting, keys[:min(len(keys), maxTypeahead-len(q.waiting))]...)
	if !q.busy {
		q.busy = true
		q.writing.Go(q.deliver)
	}
	return len(keys), nil
}

func (q *typeahead) deliver() {
	for keys := q.take(); len(keys) > 0; keys = q.take() {
		_, _ = q.to.Write(keys) // a sandbox that has ended says so on the control connection
	}
}

func (q *typeahead) take() []byte {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	keys := q.waiting[:min(len(q.waiting), 4096)]
	q.waiting = q.waiting[len(keys):]
	q.busy = len(keys) > 0
	return keys
}

// finish drops the keys that the sandbox does not take soon.
func (q *typeahead) finish() {
	_ = q.to.SetWriteDeadline(time.Now().Add(typeaheadGrace))
	q.writing.Wait()
}
