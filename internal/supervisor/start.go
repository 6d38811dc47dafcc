package supervisor

import (
	"errors"
	"fmt"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"

	"sbx/internal/credential"
	"sbx/internal/host/privilege"
	"sbx/internal/model/fail"
	"sbx/internal/model/record"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
	"sbx/internal/workspace/guard"
)

// start returns when the boundary stands. By then the keeper is the caller.
func (k *keeper) start(stop chan<- os.Signal) error {
	if !k.inUnit {
		k.spawnEarly()
	}
	var start wire.Raw
	if files, err := k.backend.ReceiveFiles(&start); err != nil {
		return fmt.Errorf("cannot read the plan: %w", err)
	} else if len(files) > 0 { // the first release had no Handover
		return fail.New(fail.Failed, "sbx is being upgraded").WithHint("start again, if need be after `sudo systemctl restart sbxd`")
	}
	namespaces, err := k.passPlan(start)
	signal.Notify(stop, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	// Whatever has failed, the backend listens only once it has handed over.
	files, receiveErr := k.backend.ReceiveFiles(&k.Handover)
	if receiveErr != nil || len(files) != 2 {
		return fmt.Errorf("cannot read the handover: %w", receiveErr)
	}
	listener := files[0]
	defer listener.Close()
	if k.record = files[1]; err != nil {
		return err
	}
	if err := k.readCredentials(); err != nil {
		return err
	}
	if err := k.inside.conn.Send(k.Secrets, listener); err != nil {
		return fmt.Errorf("cannot hand the secrets to the sandbox: %w", err)
	}
	if err := k.drop(); err != nil {
		return err
	}
	if err := k.backend.Receive(new(launch.Order)); err != nil {
		return fmt.Errorf("the start was withdrawn: %w", err)
	}
	go k.listen()
	if err := record.AppendStart(k.record, k.inside.pid, namespaces); err != nil {
		return err
	}
	k.guard = guard.Begin(k.Plan, k.remount)
	failure := <-k.ready
	if failure == nil && len(stop) > 0 {
		failure = fail.New(fail.Failed, "the sandbox was stopped during its start")
	}
	if failure != nil {
		k.guard.Cancel()
		return failure
	}
	return nil
}

// passPlan sets PID 1 to work, and returns its namespaces.
func (k *keeper) passPlan(start wire.Raw) (namespaces map[string]string, err error) {
	if err := errors.Join(wire.Unmarshal(start, &k.Start), os.Chdir("/")); err != nil || k.Plan == nil {
		return nil, fmt.Errorf("cannot read the plan: %w", err)
	}
	if k.inside, err = k.spawnInside(); err != nil {
		return nil, err
	}
	if namespaces, err = k.checkOutside(); err != nil {
		return nil, err
	}
	layers, err := k.fetchLayers()
	if err != nil {
		return nil, err
	}
	defer wire.CloseAll(layers)
	if err := k.inside.conn.Send(start, layers...); err != nil {
		return nil, fmt.Errorf("cannot hand the plan to the sandbox: %w", err)
	}
	return namespaces, nil
}

func (k *keeper) drop() error {
	if !k.inUnit {
		return privilege.Undumpable()
	}
	credential.Own().Release()
	return privilege.Drop(&k.Identity)
}

func (k *keeper) readCredentials() error {
	if k.Secrets == nil {
		k.Secrets = launch.Secrets{}
	}
	for name, file := range k.Credentials {
		value, err := credential.Own().Read(file)
		if err != nil {
			return fmt.Errorf("cannot read the secret %s: %w", name, err)
		}
		k.Secrets[name] = value
	}
	return nil
}
