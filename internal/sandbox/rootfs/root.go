// Package rootfs builds a sandbox's file system from a plan's mounts.
//
// It runs as the caller with CAP_SYS_ADMIN and no capability that overrides a
// permission, so it can mount only what the caller can open. It knows nothing of policy.
package rootfs

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

// Root is a sandbox's file system.
type Root struct {
	fd    int
	mount uint64
	home  string
	// stage is a tmpfs that the sandbox cannot reach, since /dev covers it. It
	// holds what is mounted but does not come from the host.
	stage  int
	staged int
	copied int64
	// ours holds the mounts in which a missing target may be made.
	ours     map[uint64]bool
	overlays []int
	kept     []*covering
	// stash holds, by their paths on the host, the folders from which mounts can be made after Enter.
	stash   map[string]int
	entered bool
	deny    []string
}

// New makes what needs no plan, beside the host's file system, which stays in place until Enter.
func New() (*Root, error) {
	r := &Root{ours: map[uint64]bool{}, stash: map[string]int{}}
	if err := r.begin(); err != nil {
		return nil, fmt.Errorf("cannot make the sandbox's root: %w", err)
	}
	return r, nil
}

// Build makes the plan's mounts. overlays holds a detached mount for each Overlay in it.
func (r *Root) Build(p *plan.Plan, overlays []int) error {
	// From here on nothing may travel either way: a mount that the host made later would arrive writable.
	if err := makePrivate(); err != nil {
		return err
	}
	r.home, r.overlays, r.deny = p.Home, overlays, resolveAll(p.Bounds.Deny)
	mounts, err := applyDeny(p.Mounts, r.deny)
	if err != nil {
		return err
	}
	if err := r.stashHeld(p); err != nil {
		return err
	}
	for _, m := range mounts {
		if err := r.Add(m); err != nil {
			return err
		}
	}
	return nil
}

func (r *Root) begin() (err error) {
	// Nothing may travel out. What the planner makes the host mount, as on autofs, must still arrive.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("cannot keep mounts from the host: %w", err)
	}
	if r.fd, err = newFilesystem("tmpfs", plain, "mode=0755"); err != nil {
		return err
	}
	// Lookups start below a mount that is on top of /, so this one hides no source.
	if err := unix.MoveMount(r.fd, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return err
	}
	r.mount = examine(r.fd).mount
	r.ours[r.mount] = true
	if r.stage, err = newFilesystem("tmpfs", plain, "mode=0700"); err != nil {
		return err
	}
	if err := r.place(r.stage, "/dev"); err != nil {
		return err
	}
	return r.addSystem()
}

// Add makes one mount.
func (r *Root) Add(m plan.Mount) error {
	err := r.add(m)
	if err == nil {
		return nil
	}
	failure := mountFailure(m.Target, err)
	if m.Origin.File != "" {
		failure.Cause += "\n  " + m.Origin.String() + " asks for it"
	}
	return failure
}

func mountFailure(target string, err error) *fail.Error {
	failure := fail.New(fail.Failed, "cannot mount %s: %v", target, err)
	switch {
	case errors.Is(err, unix.ELOOP):
		failure.Cause = fmt.Sprintf("cannot mount %s: a part of the path has become a symlink", target)
		failure.Hint = "look at what changed the path, then start again"
	case errors.Is(err, unix.EACCES):
		failure.Kind, failure.Hint = fail.Denied, "a sandbox gets only what you can open yourself"
	}
	return failure
}

// Enter makes the file system the process's root, and lets go of the host's.
func (r *Root) Enter() error {
	if err := unix.MountSetattr(r.fd, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: readOnly}); err != nil {
		return fmt.Errorf("cannot make the root read-only: %w", err)
	}
	host, err := openSource("/", unix.O_PATH)
	if err != nil {
		return fmt.Errorf("cannot open the host's file system: %w", err)
	}
	defer unix.Close(host)
	if err := unix.Fchdir(r.fd); err != nil {
		return fmt.Errorf("cannot enter the root: %w", err)
	}
	// With "." twice, the old root lands on top of the new one and needs no folder of its own.
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("cannot pivot_root: %w", err)
	}
	// One file of it stays in reach: a script can name /proc/self/exe, which is this program, as its interpreter.
	if err := unix.MountSetattr(host, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return fmt.Errorf("cannot make the host's file system read-only: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("cannot detach the host's file system: %w", err)
	}
	r.entered = true
	return unix.Chdir("/")
}

// Check looks from inside: the root is this one, read-only, with nothing above it.
func (r *Root) Check() error {
	above, err := unix.Open("/..", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(above)
	if r.mount == 0 || examine(above).mount != r.mount {
		return errors.New("the host's file system is still in reach")
	}
	return checkReadOnly(above)
}

func checkReadOnly(fd int) error {
	var stat unix.Statfs_t
	if err := unix.Fstatfs(fd, &stat); err != nil {
		return err
	}
	if stat.Flags&unix.ST_RDONLY == 0 {
		return errors.New("a read-only mount is writable")
	}
	return nil
}
