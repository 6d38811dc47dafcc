package idle

import (
	"os"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// initialised lies in the program's file like its constants, but is written to.
var initialised = [1 << 16]byte{1}

func TestConstantsAreUnmappedAndNothingIsLost(t *testing.T) {
	const constant = "a constant of the program's"
	pagemap, err := unix.Open("/proc/self/pagemap", unix.O_RDONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(pagemap)
	// The kernel maps a page's neighbours with it, so this uses no other constant, and is tried several times.
	entry, at := make([]byte, 8), int64(uintptr(unsafe.Pointer(unsafe.StringData(constant))))/int64(os.Getpagesize())*8
	mapped := func() bool {
		n, _ := unix.Pread(pagemap, entry, at)
		return n != len(entry) || entry[7]&0x80 != 0
	}
	for i := range initialised {
		initialised[i] = 2
	}
	unmapped := false
	for range 20 {
		if !strings.HasSuffix(strings.ToUpper(constant), "'S") || !mapped() {
			t.Fatal("the constant is not there after it was read")
		}
		unmapProgram()
		unmapped = unmapped || !mapped()
	}
	if !unmapped {
		t.Error("the constant stayed mapped")
	}
	for i, value := range initialised {
		if value != 2 {
			t.Fatalf("the byte written at %d was lost", i)
		}
	}
}
