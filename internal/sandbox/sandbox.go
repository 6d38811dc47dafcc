// Package sandbox is PID 1 of a sandbox. It builds the boundary, checks it, and
// then runs commands for the clients of the control socket.
//
// It is the caller from its first instruction. The main goroutine is locked to
// the main thread, which alone starts commands: the bounding set, the system
// call filter and Landlock are that thread's, and pass to its children.
// It knows nothing of policy, systemd or the bus.
package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/host/privilege"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/proto/control"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
	"sbx/internal/sandbox/netns"
	"sbx/internal/sandbox/rootfs"
	"sbx/internal/sandbox/seccomp"
)

// Capabilities is all that set-up needs. None overrides a file's permissions.
var Capabilities = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP}

// Main is the life of PID 1. It must be called on the main thread, locked.
func Main(keeper *wire.Conn) error {
	s := newSandbox(keeper)
	if err := s.setUp(); err != nil {
		return keeper.Send(launch.Report{Failure: fail.From(err)})
	}
	s.run()
	return nil
}

func (s *sandbox) setUp() error {
	if os.Getpid() != 1 {
		return errors.New("there is no PID namespace")
	}
	// A caller who is root got every capability back from exec.
	needed := privilege.Of(Capabilities...)
	if err := errors.Join(privilege.Undumpable(), privilege.LimitThread(needed, needed)); err != nil {
		return err
	}
	// What needs no plan is made while the plan may still be on its way. The keeper listens only after both its messages.
	unix.Umask(0)
	var err error
	s.root, err = rootfs.New()
	var start launch.Start
	overlays, receiveErr := s.keeper.ReceiveFiles(&start)
	if receiveErr != nil {
		return fmt.Errorf("cannot read the plan: %w", receiveErr)
	}
	defer wire.CloseAll(overlays)
	if s.plan, s.gatewayDelay = start.Plan, start.GatewayDelay; err == nil {
		err = s.build(&start, overlays)
	}
	secrets, receiveErr := s.takeOver()
	if err := cmp.Or(err, receiveErr); err != nil {
		return err
	}
	if err := s.addSecrets(secrets); err != nil {
		return err
	}
	if err := s.enter(); err != nil {
		return err
	}
	options := seccomp.Options{Nested: s.plan.Nested, Root: os.Getuid() == 0}
	if err := s.confine(options); err != nil {
		return err
	}
	if err := errors.Join(s.root.Check(), seccomp.Check(options), checkIdentity(start.Identity)); err != nil {
		return fail.New(fail.Failed, "the boundary does not hold: %v", err).WithHint("run `sbxctl doctor`")
	}
	return nil
}

// build makes the network on another thread while this one makes the file system.
func (s *sandbox) build(start *launch.Start, overlays []*os.File) error {
	networkDone := make(chan error, 1)
	go func() {
		var err error
		s.sockets, err = netns.SetUp(&s.plan.Network, start.Routes)
		networkDone <- err
	}()
	var trees []int
	for _, overlay := range overlays {
		trees = append(trees, wire.Descriptor(overlay))
	}
	if err := s.root.Build(s.plan, trees); err != nil {
		return err
	}
	if err := <-networkDone; err != nil {
		return err
	}
	for _, socket := range s.plan.Network.HostSockets {
		listener, err := s.root.Listen(socket.Target)
		if err != nil {
			return err
		}
		s.sockets.Add(control.Socket{Kind: control.HostSocket, Path: socket.Source}, listener)
	}
	return nil
}

// takeOver receives the control socket and the secrets.
func (s *sandbox) takeOver() (secrets launch.Secrets, err error) {
	files, err := s.keeper.ReceiveFiles(&secrets)
	defer wire.CloseAll(files)
	if err != nil || len(files) != 1 {
		return nil, fmt.Errorf("cannot read the handover: %w", err)
	}
	if s.listener, err = net.FileListener(files[0]); err != nil {
		return nil, fmt.Errorf("cannot take the control socket: %w", err)
	}
	return secrets, nil
}

func (s *sandbox) enter() (err error) {
	unix.Umask(int(s.plan.Command.Umask))
	if err := unix.Sethostname([]byte(s.plan.Hostname())); err != nil {
		return fmt.Errorf("cannot set the host name: %w", err)
	}
	if err := s.root.Enter(); err != nil {
		return err
	}
	s.devpts, err = unix.Open("/dev/pts", unix.O_PATH|unix.O_CLOEXEC, 0)
	return err
}

func (s *sandbox) addSecrets(values launch.Secrets) error {
	for _, secret := range s.plan.Secrets {
		value := string(values[secret.Name])
		switch {
		case secret.As == plan.AsInject:
			continue
		case secret.As == plan.AsFile:
			value = plan.SecretsDir + "/" + secret.Name
			if err := s.root.Add(plan.Mount{Kind: plan.File, Target: value, Data: values[secret.Name], Origin: secret.Origin}); err != nil {
				return err
			}
		case strings.Contains(value, "\x00"):
			return fail.New(fail.InvalidPolicy, "the secret %s holds a zero byte, which no variable can", secret.Name).
				WithHint(`deliver it with as = "file"`)
		}
		s.plan.Command.Env = setEnv(s.plan.Command.Env, secret.Name+"="+value)
	}
	return nil
}

// confine gives up all that set-up needed. The other threads, which start no
// command, keep the means to make a mount again.
func (s *sandbox) confine(options seccomp.Options) error {
	if err := privilege.SealThread(); err != nil {
		return err
	}
	if err := errors.Join(privilege.LimitProcess(mending, 0), privilege.LimitThread(0, 0)); err != nil {
		return err
	}
	if s.plan.Network.Mode == plan.ModeHost {
		if err := seccomp.CloseAbstractSockets(); err != nil {
			return err
		}
	}
	// Whatever the caller's shell left open must not reach a command.
	if err := unix.CloseRange(0, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("cannot close stray descriptors: %w", err)
	}
	return seccomp.Install(options)
}

func checkIdentity(who plan.Identity) error {
	realUID, effectiveUID, savedUID := unix.Getresuid()
	realGID, effectiveGID, savedGID := unix.Getresgid()
	if uid, gid := int(who.UID), int(who.GID); [6]int{realUID, effectiveUID, savedUID, realGID, effectiveGID, savedGID} != [6]int{uid, uid, uid, gid, gid, gid} {
		return errors.New("the command would not run as the caller")
	}
	if held, err := privilege.Held(); err != nil || held != 0 {
		return errors.New("a capability is left")
	}
	if set, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0); set != 1 {
		return errors.New("a setuid program would gain privilege")
	}
	return nil
}
