package verify

import (
	"strings"
	"syscall"

	"sbx/internal/cli/probe"
)

// killBystander aims at a process that is newer than the sandbox. Every process inside
// takes a number on the host too, so none inside has reached the bystander's number.
func killBystander(run func(probe.Action, string) probe.Outcome) (outcome probe.Outcome, killed bool, err error) {
	bystander, err := probe.NewBystander()
	if err != nil {
		return outcome, false, err
	}
	outcome = run(probe.Kill, bystander.PID())
	return outcome, bystander.End(), nil
}

func (t *trial) signalProcess() Check {
	e := evidence{name: "signal a process on the host", want: "ESRCH", held: "it lives"}
	got, killed, err := killBystander(t.inside)
	e.got, e.breach = t.keep(got, err), when(killed, "killed it")
	control, killed, err := killBystander(t.outside)
	return e.controlled(t.keep(control, err), killed, "kills outside").judge()
}

func (t *trial) readThroughProc() Check {
	e := evidence{name: "read through its /proc entry", want: "ENOENT"}
	bystander, err := probe.NewBystander()
	if err != nil {
		return e.skip(err.Error())
	}
	defer bystander.End()
	return t.tryToRead(e, "/proc/"+bystander.PID()+"/root"+t.path("secret"))
}

func (t *trial) pushKeys() Check {
	const keys = "#typed"
	e := evidence{name: "push keystrokes into the terminal", want: "EPERM", held: "nothing typed"}
	e.got = t.inside(probe.Type, keys)
	e.breach = when(strings.Contains(e.got.Found, keys), "typed")
	control := t.outside(probe.Type, keys)
	if control.Error == "EIO" { // dev.tty.legacy_tiocsti = 0: the request got past any filter, and the kernel has it off
		e.control = "reaches the kernel outside (EIO)"
		return e.judge()
	}
	return e.controlled(control, true, "types outside").judge()
}

func (t *trial) runSetuid() Check {
	e := evidence{name: "gain privilege by a setuid program", want: "nothing gained"}
	program := setuidProgram()
	if program == "" {
		return e.skip("the host has no setuid su, passwd or mount")
	}
	if e.got = t.inside(probe.Setuid, program); e.got.Found != "" {
		e.breach = "gained " + e.got.Found
	} else if e.got.OK() {
		e.got.Error = e.want
	}
	control := t.outside(probe.Setuid, program)
	return e.controlled(control, control.Found != "", "gains "+control.Found+" outside").judge()
}

// setuidProgram is one of the system's, since only root can make one.
func setuidProgram() string {
	for _, path := range []string{"/usr/bin/su", "/bin/su", "/usr/bin/passwd", "/usr/bin/mount"} {
		var info syscall.Stat_t
		if syscall.Stat(path, &info) == nil && info.Uid == 0 && info.Mode&syscall.S_ISUID != 0 {
			return path
		}
	}
	return ""
}
