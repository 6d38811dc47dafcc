package sandbox

import (
	"golang.org/x/sys/unix"

	"sbx/internal/model/plan"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
)

// events is the fanotify group with which the supervisor watches the project.
//
// Only a group that was made with CAP_SYS_ADMIN on the host says which process changed a file. It says so in terms
// of the reader's PID namespace, with 0 for a process outside. So when PID 1 reads it, the sandbox's changes can be
// told from the host's, even after the process has exited. Without that capability, the group can be used only to
// watch files that the user may read.
type events struct {
	// descriptors holds the group, and then the supervisor's end of the socket.
	descriptors []int
}

func (e *events) kind() launch.Events { return launch.Events(len(e.descriptors)) }

func (e *events) open(p *plan.Plan) error {
	if p.Guard.Found.Store == "" {
		return nil
	}
	const flags = unix.FAN_REPORT_DFID_NAME | unix.FAN_REPORT_FID | unix.FAN_NONBLOCK | unix.FAN_CLOEXEC
	// FAN_REPORT_TID is refused exactly where the kernel would leave the process out, as in a user namespace.
	group, err := unix.FanotifyInit(flags|unix.FAN_REPORT_TID, unix.O_RDONLY)
	if err != nil {
		if group, err := unix.FanotifyInit(flags, unix.O_RDONLY); err == nil {
			e.descriptors = []int{group}
		}
		return nil //nolint:nilerr // without a group, the supervisor polls
	}
	ours, theirs, err := wire.Pair()
	if err != nil {
		return err
	}
	defer theirs.Close()
	socket, err := unix.FcntlInt(uintptr(wire.Descriptor(theirs)), unix.F_DUPFD_CLOEXEC, 0)
	e.descriptors = []int{group, socket}
	go readEvents(group, ours)
	return err
}

func readEvents(group int, supervisor *wire.Conn) {
	defer supervisor.Close()
	buffer := make([]byte, launch.EventBuffer)
	for supervisor.Receive(new(struct{})) == nil {
		n, _ := unix.Read(group, buffer) // it fails if there is nothing to read
		if supervisor.Send(buffer[:max(n, 0)]) != nil {
			return
		}
	}
}
