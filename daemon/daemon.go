// Package daemon is sbxd: the D-Bus API, polkit, and the life of each sandbox's units.
//
// It runs as root, so it reads no user's file and trusts nothing in a plan. It keeps no state that it cannot
// find again on disk, because sandboxes outlive it.
package daemon

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/godbus/dbus/v5"

	"sbx/internal/backend/store"
	"sbx/internal/host/paths"
	"sbx/internal/proto/busapi"
)

var errAlreadyRunning = errors.New("another sbxd is running")

// Run serves the bus until SIGTERM. Reload and SIGHUP make it apply the administrator's policy.
func Run() error {
	log.SetFlags(0)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	bus, err := busapi.Connect()
	if err != nil {
		return err
	}
	all, err := serve(bus)
	if err != nil {
		return err
	}
	for hourly := time.Tick(time.Hour); ; {
		select {
		case <-bus.Context().Done():
			return errors.New("the connection to the system bus was closed")
		case <-hourly:
			all.prune()
		case received := <-signals:
			if received != syscall.SIGHUP {
				return nil
			}
			go all.reloadOnSignal()
		}
	}
}

func serve(bus *busapi.Conn) (*sandboxes, error) {
	program, err := paths.Program("sbx-setup")
	if err != nil {
		return nil, err
	}
	reloads, err := listenForReloads()
	if err != nil {
		return nil, err
	}
	files := store.Store{State: paths.SystemState, Run: paths.SystemRun}
	all := &sandboxes{
		store:    files,
		programs: filepath.Dir(program),
		systemd:  systemd{bus.Object(systemdName, systemdPath)},
		vault:    &vault{store: files},
		signals:  newSignaller(bus.Conn),
		running:  map[string]*sandbox{},
	}
	all.store.Charge = all.charge
	all.store.Complete = all.completeRules
	all.managed.load(files)
	methods := &api{middleware: newMiddleware(bus.Conn), sandboxes: all, bus: bus}
	if err := methods.export(); err != nil {
		return nil, err
	}
	all.removePlannerDirs()
	if err := all.adopt(); err != nil {
		return nil, err
	}
	go all.serveReloads(reloads)
	// The name is requested last, because the calls that were waiting for it arrive immediately.
	if reply, err := bus.RequestName(busapi.Name, dbus.NameFlagDoNotQueue); err != nil {
		return nil, fmt.Errorf("cannot own %s: %w", busapi.Name, err)
	} else if reply != dbus.RequestNameReplyPrimaryOwner {
		return nil, errAlreadyRunning
	}
	all.signals.begin()
	go all.prune()
	return all, nil
}
