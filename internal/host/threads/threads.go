// Package threads keeps sbx's own processes alive in a cgroup whose limit on tasks has been reached.
package threads

import (
	"time"

	"golang.org/x/sys/unix"
)

// Reserve makes the Go runtime start some threads, which it then keeps idle. The runtime crashes if it needs
// a new thread while a fork bomb in the sandbox holds every task that the limit allows.
func Reserve(spare int) {
	const overlap = 20 * time.Millisecond
	for range spare {
		// Each blocking call takes a thread for as long as it lasts.
		go func() { _ = unix.Nanosleep(&unix.Timespec{Nsec: int64(overlap)}, nil) }()
	}
}
