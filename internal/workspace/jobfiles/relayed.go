package jobfiles

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"sbx/internal/model/plan"
	"sbx/internal/proto/wire"
)

// Relay tells a plan that the command's output goes to a file, and returns that file's entry in it. It does nothing
// unless that is a regular file in one of the writable folders.
func Relay(p *plan.Plan, file *os.File) (relayed plan.Relayed, exposed bool) {
	var stat unix.Stat_t
	fd := wire.Descriptor(file)
	path, _ := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", fd))
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Nlink == 0 ||
		!plan.UnderAny(path, p.Guard.Found.Roots) {
		return relayed, false
	}
	relayed = plan.Relayed{Path: path, Device: stat.Dev, Inode: stat.Ino}
	p.Guard.Relayed = append(p.Guard.Relayed, relayed)
	return relayed, true
}
