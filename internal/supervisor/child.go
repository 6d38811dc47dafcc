package supervisor

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
	"sbx/internal/sandbox"
	"sbx/internal/sandbox/rootfs"
)

// child is sbx-init in another role.
type child struct {
	pid  int
	conn *wire.Conn
}

// self is this very program, whatever has become of its name.
const self = "/proc/self/exe"

func spawn(program, role string, sys *syscall.SysProcAttr) (*child, error) {
	conn, theirs, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	pid, err := syscall.ForkExec(program, []string{"sbx-init", role}, &syscall.ProcAttr{
		Env: []string{"GOMAXPROCS=2"}, Files: []uintptr{theirs.Fd(), 1, 2}, Sys: sys,
	})
	if err != nil && sys.Cloneflags&unix.CLONE_NEWUSER != 0 {
		return nil, fail.New(fail.Failed, "cannot make a user namespace: %v", err).WithHint("run `sbxctl doctor`")
	} else if err != nil {
		return nil, fmt.Errorf("cannot make the sandbox's namespaces: %w", err)
	}
	return &child{pid: pid, conn: conn}, nil
}

func (c *child) wait() {
	for {
		if _, err := unix.Wait4(c.pid, nil, 0, nil); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// spawnEarly lets PID 1 boot while sbxctl still plans, on the guess that the mode is not host.
func (k *keeper) spawnEarly() {
	k.inside, _ = spawnRootless(plan.Identity{UID: uint32(os.Getuid()), GID: uint32(os.Getgid())}, unix.CLONE_NEWNET)
}

func (k *keeper) spawnInside() (*child, error) {
	switch {
	case k.inUnit:
		if err := rootfs.MakeWritable(k.Plan.Writable(), k.Identity); err != nil {
			return nil, err
		}
		sys := insideAttributes(0) // the unit has the network namespace
		sys.Credential = k.credential()
		return spawn(self, launch.RoleInside, sys)
	case k.Plan.Network.Mode == plan.ModeHost:
		if k.inside != nil {
			k.inside.conn.Close()
			go k.inside.wait()
		}
		return spawnRootless(k.Identity, 0)
	case k.inside == nil:
		return spawnRootless(k.Identity, unix.CLONE_NEWNET) // for its error
	}
	return k.inside, nil
}

func insideAttributes(more uintptr) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP | more,
		AmbientCaps: sandbox.Capabilities,
		Setsid:      true,
	}
}

// spawnRootless runs the program by name, so that it lies on a mount of PID 1's own, which PID 1 can make read-only.
// In a unit it lies on a read-only one already.
func spawnRootless(who plan.Identity, more uintptr) (*child, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("cannot find sbx-init: %w", err)
	}
	sys := insideAttributes(more)
	inUserNamespace(sys, who)
	return spawn(program, launch.RoleInside, sys)
}

func (k *keeper) credential() *syscall.Credential {
	return &syscall.Credential{Uid: k.Identity.UID, Gid: k.Identity.GID, Groups: k.Identity.Groups}
}

// inUserNamespace maps the caller and their groups to themselves, and nobody
// else. Only root can map more than one group, and only its Identity has more.
func inUserNamespace(sys *syscall.SysProcAttr, who plan.Identity) {
	same := func(id uint32) syscall.SysProcIDMap {
		return syscall.SysProcIDMap{ContainerID: int(id), HostID: int(id), Size: 1}
	}
	sys.Cloneflags |= unix.CLONE_NEWUSER
	sys.UidMappings, sys.GidMappings = []syscall.SysProcIDMap{same(who.UID)}, []syscall.SysProcIDMap{same(who.GID)}
	for _, gid := range who.Groups {
		if gid != who.GID {
			sys.GidMappings = append(sys.GidMappings, same(gid))
		}
	}
}

// fetchLayers has a child mount the plan's overlays: see rootfs.NewOverlay.
func (k *keeper) fetchLayers() ([]*os.File, error) {
	overlays := slices.DeleteFunc(slices.Clone(k.Plan.Mounts), func(m plan.Mount) bool { return m.Kind != plan.Overlay })
	if len(overlays) == 0 {
		return nil, nil
	}
	plan.SortMounts(overlays)
	sys := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS, AmbientCaps: []uintptr{
		unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_CHOWN, unix.CAP_FSETID, unix.CAP_MKNOD,
	}}
	if inUserNamespace(sys, k.Identity); k.inUnit {
		sys.Credential, sys.GidMappingsEnableSetgroups = k.credential(), true
	}
	mounter, err := spawn(self, launch.RoleLayers, sys)
	if err != nil {
		return nil, err
	}
	defer func() {
		mounter.conn.Close()
		go mounter.wait()
	}()
	var report launch.Report
	if err := mounter.conn.Send(overlays); err != nil {
		return nil, err
	}
	layers, err := mounter.conn.ReceiveFiles(&report)
	if report.Failure != nil {
		return nil, report.Failure
	}
	return layers, err
}

func mountLayers(keeper *wire.Conn) error {
	var overlays []plan.Mount
	if err := keeper.Receive(&overlays); err != nil {
		return err
	}
	var layers []*os.File
	for _, m := range overlays {
		layer, err := rootfs.NewOverlay(m)
		if err != nil {
			return keeper.Send(launch.Report{Failure: fail.From(err)})
		}
		layers = append(layers, layer)
	}
	return keeper.Send(launch.Report{Ready: true}, layers...)
}
