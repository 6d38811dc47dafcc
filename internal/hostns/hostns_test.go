package hostns

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestTheThreadHasGoneWhenItsWorkReturns(t *testing.T) {
	failure := errors.New("the work's own")
	for range 2000 {
		var thread int
		if err := onDoomedThread(func() error { thread = unix.Gettid(); return failure }); !errors.Is(err, failure) {
			t.Fatalf("got %v", err)
		}
		if err := unix.Tgkill(os.Getpid(), thread, 0); !errors.Is(err, unix.ESRCH) {
			t.Fatalf("the thread %d is still there: %v", thread, err)
		}
	}
}
