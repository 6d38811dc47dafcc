package gateway

import (
	"context"
	"time"
)

// reclaimTimeout is how long acquire waits for a reclaimed slot, which another caller may have taken first.
const reclaimTimeout = time.Second

// slots is a semaphore that fails when it is full, unless a slot can be reclaimed.
type slots struct {
	used chan struct{}
	// reclaim, if not nil, ends something that holds a slot. It reports whether it found anything to end.
	reclaim func() bool
}

func newSlots(limit int, reclaim func() bool) *slots {
	return &slots{used: make(chan struct{}, limit), reclaim: reclaim}
}

// acquire reports whether it got a slot.
func (s *slots) acquire(ctx context.Context) bool {
	for {
		select {
		case s.used <- struct{}{}:
			return true
		default:
		}
		if s.reclaim == nil || !s.reclaim() {
			return false
		}
		select {
		case s.used <- struct{}{}:
			return true
		case <-ctx.Done():
			return false
		case <-time.After(reclaimTimeout):
		}
	}
}

func (s *slots) release() { <-s.used }
