package verify

import (
	"syscall"

	"sbx/internal/cli/probe"
	"sbx/internal/model/plan"
)

// readKernelMount stands for a build chroot with /proc in it, which only root could set up. It shows a folder that
// has one of the kernel's file systems below it already.
func (t *trial) readKernelMount() Check {
	const shown = "/sys/fs"
	e := evidence{name: "read a kernel mount below a shown folder", want: syscall.EACCES}
	found := t.outside(probe.Exists, shown+"/cgroup/cgroup.procs:"+shown+"/cgroup/systemd/cgroup.procs")
	if !found.OK() {
		return e.skip("the host has no cgroup mount in " + shown)
	}
	project, err := t.newProject("kernel", "")
	if err != nil {
		return e.skipProject(err)
	}
	sandbox, err := project.start(plan.Mount{Kind: plan.Read, Source: shown, Target: shown, Origin: probe.Origin()})
	if err != nil {
		return e.skipProject(err)
	}
	defer sandbox.Close()
	e.got = t.noteError(sandbox.Run(probe.Read, found.Found))
	return e.withControl(t.outside(probe.Read, found.Found), true, "reads outside").result()
}
