// Package idle makes a process small for the long wait that follows a start.
package idle

import (
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// delay spares a short command the work.
const delay = 300 * time.Millisecond

// Shrink soon lets go of the pages that only the start needed. It leaves
// the heap alone, which is smaller than what a collection would add to it.
func Shrink() { time.AfterFunc(delay, unmapProgram) }

// segment is an Elf64_Phdr.
type segment struct {
	kind, flags                                 uint32
	offset, address, _, fileSize, memorySize, _ uint64
}

const (
	auxHeaders, auxHeaderCount = 3, 5 // AT_PHDR, AT_PHNUM
	kindLoad, kindHeaders      = 1, 6 // PT_LOAD, PT_PHDR
	writable                   = 2    // PF_W
)

// unmapProgram lets go of the program's code and constants, nearly all of which a start has
// mapped and will not use again. They stay in the page cache, where the kernel takes unmapped
// pages first, and what still runs is mapped anew. It goes by the program's own headers and not by
// /proc, over which a plan could mount anything.
func unmapProgram() {
	vector, _ := unix.Auxv()
	values := map[uintptr]uintptr{}
	for _, pair := range vector {
		values[pair[0]] = pair[1]
	}
	segments := unsafe.Slice((*segment)(unsafe.Add(nil, values[auxHeaders])), values[auxHeaderCount])
	if len(segments) == 0 || segments[0].kind != kindHeaders {
		return
	}
	base, page := values[auxHeaders]-uintptr(segments[0].address), uintptr(os.Getpagesize())
	for _, s := range segments {
		start, end := base+uintptr(s.address), base+uintptr(s.address+s.fileSize)
		// Only whole pages, since the first and the last may be shared with a segment that was written to.
		if start, end = (start+page-1)&^(page-1), end&^(page-1); s.kind == kindLoad && s.flags&writable == 0 && start < end {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
