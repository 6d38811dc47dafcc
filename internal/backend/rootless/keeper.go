package rootless

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/proto/busapi"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
	"sbx/unitgen"
)

// Prepare starts a keeper, for the next Start to use if it can. One that is not used exits with sbxctl.
// It comes before all else, since the keeper and then PID 1 take as long to boot as the plan takes to make.
func (b *Backend) Prepare() {
	conn, _ := spawnKeeper()
	b.early.Store(conn)
}

// keeper starts the keeper in a scope of the user's own systemd where the plan
// needs one: for a cgroup with limits, or to get out of a session that logind will kill.
func (b *Backend) keeper(p *plan.Plan) (*wire.Conn, error) {
	conn := b.early.Swap(nil)
	limits := unitgen.Limits(p.Limits)
	needed := len(limits) > 0 || (p.Detach && logoutKills())
	possible := needed && hasUserManager()
	if p.Detach && needed && (!possible || !b.lingers()) && b.Note != nil {
		b.noted.Do(func() { b.Note("this sandbox will end when you log out\nhint: `loginctl enable-linger` lets it go on") })
	}
	switch {
	case possible:
		if conn != nil {
			conn.Close()
		}
		// Not from PATH, which may lead into the project. A delegated scope lives on when the kernel kills one process for memory.
		scope := []string{"/usr/bin/systemd-run", "--user", "--scope", "--quiet", "--collect", "--unit=sbx-" + p.ID, "--property=Delegate=yes"}
		for _, limit := range limits {
			scope = append(scope, "--property="+limit.Text)
		}
		return spawnKeeper(scope...)
	case len(limits) > 0:
		return nil, fail.New(fail.Failed, "this host cannot enforce the policy: limits need a cgroup, and you have no systemd of your own here").
			WithHint("use `--backend systemd`, log in with a session, or leave memory, cpus and tasks out of `limits`")
	case conn != nil:
		return conn, nil
	}
	return spawnKeeper()
}

func spawnKeeper(wrapper ...string) (*wire.Conn, error) {
	program, err := paths.Program("sbx-init")
	if err != nil {
		return nil, err
	}
	args := slices.Concat(wrapper, []string{program, launch.RoleRootless})
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	conn, theirs, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	// A pipe that the caller's shell left open would stay open for as long as a detached sandbox runs.
	_ = unix.CloseRange(3, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC)
	pid, err := syscall.ForkExec(args[0], args, &syscall.ProcAttr{
		Dir: "/", Env: os.Environ(), Files: []uintptr{theirs.Fd(), null.Fd(), null.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("cannot run %s: %w", args[0], err)
	}
	time.AfterFunc(time.Second, func() { _, _ = unix.Wait4(pid, nil, 0, nil) }) // not now, since it takes a thread
	return conn, nil
}

func hasUserManager() bool {
	_, err := os.Stat(os.Getenv("XDG_RUNTIME_DIR") + "/systemd/private")
	return err == nil
}

func (b *Backend) lingers() bool {
	user, _ := b.User()
	_, err := os.Stat("/var/lib/systemd/linger/" + user.Name)
	return err == nil
}

// logoutKills reports whether this process would end with the user's login: logind
// kills a session's processes if told to, and stops the user's own systemd in any case.
func logoutKills() bool {
	if cgroup, _ := os.ReadFile("/proc/self/cgroup"); bytes.Contains(cgroup, []byte("/user@")) {
		return true
	}
	bus, err := busapi.Connect()
	if err != nil {
		return false
	}
	defer bus.Close()
	property, _ := bus.Object("org.freedesktop.login1", "/org/freedesktop/login1").GetProperty("org.freedesktop.login1.Manager.KillUserProcesses")
	kills, _ := property.Value().(bool)
	return kills
}
