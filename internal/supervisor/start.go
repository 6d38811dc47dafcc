package supervisor

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
	"sbx/internal/root/mounthelper"
	"sbx/internal/workspace/monitor"
)

// start returns when the sandbox is ready and nothing has run in it yet.
func (s *supervisor) start(credentials map[string][]byte, stop <-chan os.Signal) error {
	helper := mounthelper.Client{Conn: s.mountHelper.Conn}
	pid, helperErr := helper.InitPID()
	s.init.setPID(pid)

	var start launch.Start
	files, err := s.backend.ReceiveFiles(&start)
	if err != nil || (len(files) != 3 && len(files) != 3+launch.Streams) {
		return fmt.Errorf("cannot read the start message: %w", err)
	}
	listener := files[0]
	defer listener.Close()
	s.plan, s.rootless, s.record = start.Sandbox.Plan, start.Rootless, files[1]
	s.audit, s.updates = start.Audit, files[2]
	if helperErr != nil {
		return helperErr
	}
	if s.streams, err = relayStreams(s.plan, files[3:]); err != nil {
		return err
	}
	if err := ownCgroup().checkLimits(s.plan.Limits); err != nil {
		return err
	}
	if err := addCredentials(&start, credentials); err != nil {
		return err
	}
	if s.rootless != nil && s.rootless.Gateway != nil {
		go s.gateway.keepRunning(s.rootless.Gateway)
	}
	ready, descriptors, err := s.build(&start.Sandbox, listener)
	if err != nil {
		return err
	}
	watched, err := s.takeOver(ready, descriptors, helper)
	if err != nil {
		return err
	}
	if err := record.AppendStart(s.record, pid, ready.Namespaces); err != nil {
		return err
	}
	// After this check and the record's pid, a stop reaches the sandbox in the usual way.
	if len(stop) > 0 {
		return fail.New(fail.Failed, "the sandbox was stopped during its start")
	}
	// The monitor works with real paths. If it missed a denied one, it would mount a copy on top of the mask.
	s.plan.Bounds.Deny = ready.Denied
	s.monitor, err = monitor.Begin(s.plan, watched)
	return err
}

// addCredentials gives the sandbox the values of the secrets that systemd has decrypted.
func addCredentials(start *launch.Start, credentials map[string][]byte) error {
	for name, credential := range start.Credentials {
		value, found := credentials[credential]
		if !found {
			return fmt.Errorf("cannot read the secret %s: systemd did not provide its credential", name)
		}
		start.Sandbox.Secrets[name] = value
	}
	return nil
}

// build has PID 1 build the sandbox, and returns its report with the descriptors that it hands over.
func (s *supervisor) build(wanted *launch.Sandbox, listener *os.File) (*launch.Ready, []int, error) {
	layers, err := s.mountLayers()
	if err != nil {
		return nil, nil, err
	}
	err = s.init.Send(wanted, append([]*os.File{listener}, layers...)...)
	wire.CloseAll(layers)
	if errors.Is(err, wire.ErrTooLarge) {
		return nil, nil, fmt.Errorf("cannot pass the plan and its secrets to the sandbox: %w", err)
	}
	var report launch.Report
	_ = s.init.Receive(&report)
	switch {
	case report.Failure != nil:
		return nil, nil, report.Failure
	case report.Ready == nil:
		return nil, nil, fail.New(fail.Failed, "the sandbox's first process died").
			WithHint("run `sbxctl doctor`").WithCode(fail.InitDied)
	}
	descriptors, err := s.receiveDescriptors(report.Ready.Files)
	return report.Ready, descriptors, err
}

// mountLayers returns a detached mount for each of the plan's overlays.
func (s *supervisor) mountLayers() ([]*os.File, error) {
	if s.layers == nil {
		return nil, nil
	}
	defer s.layers.kill()
	isOther := func(m plan.Mount) bool { return m.Kind != plan.Overlay }
	overlays := slices.DeleteFunc(slices.Clone(s.plan.Mounts), isOther)
	plan.SortMounts(overlays)
	if err := s.layers.Send(overlays); err != nil {
		return nil, fmt.Errorf("cannot mount the layers: %w", err)
	}
	var result launch.Result
	layers, err := s.layers.ReceiveFiles(&result)
	if err != nil {
		return nil, fmt.Errorf("cannot mount the layers: %w", err)
	}
	if result.Failure != nil {
		return nil, result.Failure
	}
	return layers, nil
}
