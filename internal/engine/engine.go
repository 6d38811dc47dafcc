// Package engine is sbx-engine, which runs the host's dockerd for one sandbox.
//
// It is an ordinary process of the sandbox, and root only in the containers' user namespace. So nothing here is part of
// the boundary. It runs in three roles:
//
//   - The first process stays in the sandbox's other namespaces. It locks the store, runs slirp4netns, and opens
//     the sockets of published ports.
//   - Its child is PID 1 of the engine's namespaces. It prepares their mounts and runs dockerd.
//   - dockerd runs one proxy for each published port.
package engine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/proto/wire"
)

const (
	roleInit = "init"
	// listenerFD is the descriptor of the engine's socket, in this program and in dockerd.
	listenerFD = 3
	logPath    = plan.EngineStore + "/engine.log"
	// lockTimeout is enough for an engine that has just been killed to let go of the store.
	lockTimeout = 500 * time.Millisecond
	// searchPath leaves out the user's own folders, which may have another runc or iptables.
	searchPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// Main must be called on the main thread, locked.
func Main(args []string) error {
	switch {
	case len(args) > 0 && strings.HasPrefix(args[0], "-"):
		return runProxy(args)
	case os.Getuid() != 0 || os.Getenv("SBX_ID") == "":
		return errors.New("this is a part of sbx\nhint: use `sbxctl start --containers`")
	}
	if err := unix.CloseRange(listenerFD, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return err
	}
	listener := os.NewFile(listenerFD, plan.EngineSocket)
	if len(args) > 0 && args[0] == roleInit {
		return runInit(listener)
	}
	if err := run(listener); err != nil {
		return refuseClients(listener, err)
	}
	return nil
}

// run returns nil if the engine was told to stop.
func run(listener *os.File) error {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	unix.Umask(0o022)
	if err := os.Setenv("PATH", searchPath); err != nil {
		return err
	}
	lock, err := lockStore()
	if err != nil {
		return err
	}
	defer lock.Close()
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	child, conn, err := startInit(listener, lock, log)
	if err != nil {
		return fmt.Errorf("cannot start the container engine: %w", err)
	}
	defer conn.Close()
	network, err := startNetwork(child.Process.Pid, log)
	if err == nil {
		err = release(conn)
	}
	if err != nil {
		_ = child.Process.Kill()
		return errors.Join(err, explain(child.Wait()))
	}
	go func() {
		_ = network.Wait()
		stop <- unix.SIGCHLD // the next client gets a new engine, which has a network again
	}()
	go func() {
		<-stop
		_ = child.Process.Signal(unix.SIGTERM)
	}()
	return explain(child.Wait())
}

// lockStore keeps two sandboxes in one folder from running an engine at the same time.
func lockStore() (*os.File, error) {
	store, err := os.Open(plan.EngineStore)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(lockTimeout); time.Now().Before(deadline); time.Sleep(lockTimeout / 20) {
		if err := unix.Flock(int(store.Fd()), unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			return store, os.NewSyscallError("flock", err)
		}
	}
	store.Close()
	return nil, fail.New(fail.Failed, "another sandbox in this folder is using its images and volumes").
		WithHint("on the host, find it with `sbxctl list`, and then use `sbxctl exec` or `sbxctl stop`; " +
			"a run with --worktree or --dir has an engine of its own")
}

// startInit gives the child the lock too, so that the store stays locked for as long as its namespace has processes.
func startInit(listener, lock, log *os.File) (*exec.Cmd, *wire.Conn, error) {
	conn, theirs, err := wire.Pair()
	if err != nil {
		return nil, nil, err
	}
	defer theirs.Close()
	const namespaces = unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWCGROUP |
		unix.CLONE_NEWIPC | unix.CLONE_NEWUTS
	child := exec.Command(plan.EngineProgram, roleInit)
	child.Stdin, child.Stdout, child.Stderr = theirs, log, log
	child.ExtraFiles = []*os.File{listener, lock}
	child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces, Pdeathsig: unix.SIGKILL}
	return child, conn, child.Start()
}

// release serves the child's socket for ports, and lets it start dockerd.
func release(child *wire.Conn) error {
	files, err := child.ReceiveFiles(&struct{}{})
	if err != nil || len(files) != 1 {
		return nil // it has exited, and its log says why
	}
	if err := servePorts(files[0]); err != nil {
		return err
	}
	return child.Send(struct{}{})
}

// explain turns the child's failure into the last thing that it or dockerd logged.
func explain(waited error) error {
	exit, failed := errors.AsType[*exec.ExitError](waited)
	if !failed || !exit.Exited() {
		return nil
	}
	log, _ := os.ReadFile(logPath)
	text := strings.TrimSpace(string(log))
	return fail.New(fail.Failed, "the container engine has failed: %.500s", text[strings.LastIndexByte(text, '\n')+1:]).
		WithHint("its log is %s in the sandbox", logPath)
}
