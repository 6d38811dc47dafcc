package bed

import (
	"fmt"
	"log"
	"os"
	"slices"
	"testing"
)

// Standalone lets a program, such as a benchmark, use this package. A failure ends the program.
func Standalone(work func(testing.TB)) {
	h := &harness{}
	defer h.cleanUp()
	work(h)
}

type harness struct {
	testing.TB
	cleanups []func()
}

func (h *harness) Helper()                {}
func (h *harness) Failed() bool           { return false }
func (h *harness) Cleanup(cleanup func()) { h.cleanups = append(h.cleanups, cleanup) }

func (h *harness) Fatalf(format string, args ...any) { h.Fatal(fmt.Sprintf(format, args...)) }

// Skipf ends the program too, since a benchmark that cannot run has no result.
func (h *harness) Skipf(format string, args ...any) { h.Fatalf(format, args...) }

func (h *harness) Fatal(args ...any) {
	log.Println(args...)
	h.cleanUp()
	os.Exit(1)
}

func (h *harness) cleanUp() {
	cleanups := h.cleanups
	h.cleanups = nil
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}
