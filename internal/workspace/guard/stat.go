package guard

import (
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	// statShare is how many folders a thread takes at a time. It is small, so that none waits long for another.
	statShare = 64
	// manyFolders is how many it takes for one more thread to pay.
	manyFolders = 256
)

// folderState is zero for what is no folder any more.
type folderState struct {
	ctime  int64
	inode  uint64
	closed bool
}

// statAll is most of what a large project adds to a start. The folders are relative to top.
func statAll(top int, dirs []string) []folderState {
	states := make([]folderState, len(dirs))
	var taken atomic.Int64
	work := func() {
		for {
			from := int(taken.Add(statShare)) - statShare
			if from >= len(dirs) {
				return
			}
			statSiblings(top, dirs[from:min(from+statShare, len(dirs))], states[from:])
		}
	}
	var others sync.WaitGroup
	for range min(len(dirs)/manyFolders, runtime.GOMAXPROCS(0)-1) {
		others.Go(work)
	}
	work()
	others.Wait()
	return states
}

// statSiblings looks each parent up once, since the folders in one come in a row.
func statSiblings(top int, dirs []string, states []folderState) {
	uid := uint32(os.Geteuid())
	for i := 0; i < len(dirs); {
		parent := dirs[i][:strings.LastIndexByte(dirs[i], '/')+1]
		fd, err := unix.Openat(top, "./"+parent, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		for ; i < len(dirs) && strings.HasPrefix(dirs[i], parent); i++ {
			var st unix.Stat_t
			if unix.Fstatat(fd, dirs[i][len(parent):], &st, unix.AT_SYMLINK_NOFOLLOW) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR {
				states[i] = folderState{ctime: st.Ctim.Nano(), inode: st.Ino, closed: st.Uid == uid && st.Mode&0o500 != 0o500}
			}
		}
		if err == nil {
			_ = unix.Close(fd)
		}
	}
}
