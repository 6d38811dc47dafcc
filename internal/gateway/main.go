// Package gateway is sbx-gateway: DNS, the allowlist, key injection and ports for one sandbox.
//
// It runs outside the sandbox, as the user and with no capability. It serves sockets that were created inside,
// and trusts no byte that arrives on them. It knows nothing of backends or of policy files.
package gateway

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"

	"sbx/internal/gateway/logbook"
	"sbx/internal/host/audit"
	"sbx/internal/host/paths"
	"sbx/internal/host/privilege"
	"sbx/internal/model/plan"
	"sbx/internal/proto/handoff"
)

// Main reads plan.Gateway from standard input, and serves until the sandbox ends.
func Main() error {
	// This makes the process undumpable, before any key is in its memory.
	inherited, err := handoff.Accept()
	if err != nil {
		return err
	}
	if held, err := privilege.Held(); err != nil || held != 0 {
		if err := dropInheritedPrivilege(); err != nil {
			return err
		}
	}
	// net/http logs bytes that a server sends on an idle connection. They could echo a key into the journal.
	log.SetOutput(io.Discard)
	runtime.GOMAXPROCS(1) // a flood from the sandbox must not take more than one processor
	config, err := readConfig(os.Stdin, inherited.Credentials)
	if err != nil {
		return err
	}
	// The file has the key to the managed secrets. The next open gets its number, and no code reads from that.
	os.Stdin.Close()
	logFile, err := os.Stdout.Stat()
	if err != nil {
		return fmt.Errorf("cannot use the log: %w", err)
	}
	fields := audit.Fields{"PROJECT": config.Project, "USER": config.User, "UID": strconv.Itoa(os.Getuid())}
	book := logbook.New(os.Stdout, logFile.Size(), config.ID, fields)
	defer book.Flush()
	g, err := newGateway(config, plan.RulesFile, book)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	return g.run(ctx)
}

// dropInheritedPrivilege is for a sandbox that 0.1.1 started and that has outlived an upgrade. If its gateway is
// restarted, it still gets the privilege that the gateway of 0.1.1 dropped by itself. Nothing has been read yet.
func dropInheritedPrivilege() error {
	input, err := os.Stdin.Stat()
	if err != nil {
		return err
	}
	// Only in a unit is the configuration a file, and there 0.1.1 ran this program as root.
	if inUnit := input.Mode().IsRegular() && os.Getuid() == 0; !inUnit || len(os.Args) > 1 {
		return privilege.Limit(0)
	}
	setup, err := paths.Program("sbx-setup")
	if err != nil {
		return err
	}
	err = syscall.Exec(setup, []string{setup, handoff.RoleGateway}, os.Environ())
	return fmt.Errorf("cannot run %s: %w", setup, err)
}

// readConfig returns the configuration with the value of every key filled in.
func readConfig(input io.Reader, credentials map[string][]byte) (plan.Gateway, error) {
	var config plan.Gateway
	if err := handoff.Decode(input, &config); err != nil {
		return config, fmt.Errorf("cannot read the configuration on standard input: %w", err)
	}
	for i, key := range config.Keys {
		if key.Credential == "" {
			continue
		}
		value, found := credentials[key.Credential]
		if !found {
			return config, fmt.Errorf("cannot read the secret %s: systemd did not provide its credential", key.Name)
		}
		config.Keys[i].Value = value
	}
	return config, nil
}
