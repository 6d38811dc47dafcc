// Package gateway is sbx-gateway: DNS, the allowlist, key injection and ports for one sandbox.
//
// It serves sockets that were made inside the sandbox, from outside it, and
// trusts no byte that arrives on them. It knows nothing of backends or of policy files.
package gateway

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"

	"sbx/internal/credential"
	"sbx/internal/gateway/logbook"
	"sbx/internal/host/audit"
	"sbx/internal/host/privilege"
	"sbx/internal/model/plan"
	"sbx/internal/proto/wire"
)

// Main reads plan.Gateway from standard input, and serves until the sandbox ends.
func Main() error {
	// A request passes between several goroutines, which is quickest on one thread.
	// And no flood from a sandbox can then take more than one processor.
	runtime.GOMAXPROCS(1)
	// Not dumpable before any key is in memory.
	if err := privilege.Undumpable(); err != nil {
		return err
	}
	orders, err := readOrders(os.Stdin, credential.Own())
	if err != nil {
		return err
	}
	if orders.Identity != nil { // without a unit of its own, the folder is that of whatever runs sbxctl
		credential.Own().Release()
	}
	if err := privilege.Drop(orders.Identity); err != nil {
		return err
	}
	log, err := os.Stdout.Stat()
	if err != nil {
		return fmt.Errorf("cannot use the log: %w", err)
	}
	book := logbook.New(os.Stdout, log.Size(), orders.ID, audit.Fields{"PROJECT": orders.Project, "UID": strconv.Itoa(os.Getuid())})
	defer book.Flush()
	g, err := newGateway(orders, plan.RulesFile, book)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	return g.run(ctx)
}

// readOrders returns the orders with the value of every key in place.
func readOrders(input io.Reader, credentials credential.Folder) (plan.Gateway, error) {
	var orders plan.Gateway
	data, err := io.ReadAll(io.LimitReader(input, wire.MaxSize))
	if err == nil {
		err = wire.Unmarshal(data, &orders)
	}
	if err != nil {
		return orders, fmt.Errorf("cannot read the orders on standard input: %w", err)
	}
	for i, key := range orders.Keys {
		if key.Credential == "" {
			continue
		}
		if orders.Keys[i].Value, err = credentials.Read(key.Credential); err != nil {
			return orders, fmt.Errorf("cannot read the secret %s: %w", key.Name, err)
		}
	}
	return orders, nil
}
