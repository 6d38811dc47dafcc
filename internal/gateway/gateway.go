package gateway

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/gateway/inject"
	"sbx/internal/gateway/logbook"
	"sbx/internal/gateway/upstream"
	"sbx/internal/gateway/verdict"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/control"
	"sbx/internal/proto/wire"
)

// The values of record.Entry.Kind.
const (
	kindDNS        = "dns"
	kindTCP        = "tcp"
	kindTLS        = "tls"
	kindHTTP       = "http"
	kindPublish    = "publish"
	kindHostPort   = "host_port"
	kindHostSocket = "host_socket"
)

// reportTimeout is how long sbx-init may leave the control connection full.
const reportTimeout = 5 * time.Second

// gateway is the state that all connections of one sandbox share.
type gateway struct {
	controlPath string
	keys        *keyring
	authority   *plan.Authority
	rules       *rulesFile
	book        *logbook.Book
	pool        *pool
	conns       *tracker
	questions   *questions
	halfClosed  *halfClosedConns
	// These limit the sandbox's outbound connections, its HTTP requests in progress and the connections to servers.
	clientSlots, requestSlots, serverSlots *slots
	// heldBodies is a semaphore for maxHeldBodies.
	heldBodies chan struct{}

	// applying is held while the rules are applied to ports and open connections. It guards the next three fields.
	applying  sync.Mutex
	applied   *verdict.Policy
	publisher publisher
	refusals  refusals

	// Tests replace the remaining fields.
	sniffTimeout  time.Duration
	headerTimeout time.Duration
	reportTimeout time.Duration
	resolver      *upstream.Resolver
	dialTCP       func(context.Context, []netip.Addr, uint16) (net.Conn, error)
	isLocal       func(netip.Addr) (bool, error)
	// roots is nil outside tests, so crypto/tls loads the system's roots when it first needs them.
	roots *x509.CertPool
}

func newGateway(config plan.Gateway, rulesPath string, book *logbook.Book) (*gateway, error) {
	if _, err := inject.NewKeys(config.Keys); err != nil {
		return nil, err
	}
	rules := &rulesFile{path: rulesPath}
	halfClosed := new(halfClosedConns)
	g := &gateway{
		controlPath:   config.Control,
		keys:          &keyring{initial: config.Keys, managedSealKey: config.ManagedSealKey},
		authority:     config.Authority,
		rules:         rules,
		book:          book,
		pool:          newPool(),
		conns:         newTracker(),
		questions:     newQuestions(rules, book),
		halfClosed:    halfClosed,
		clientSlots:   newSlots(maxOutbound, halfClosed.cancelOldest),
		requestSlots:  newSlots(maxRequests, halfClosed.cancelOldest),
		serverSlots:   newSlots(maxServerConns, halfClosed.cancelOldest),
		heldBodies:    make(chan struct{}, maxHeldBodies),
		sniffTimeout:  sniffTimeout,
		headerTimeout: headerTimeout,
		reportTimeout: reportTimeout,
		resolver:      upstream.NewResolver(upstream.HostLookup),
		dialTCP:       upstream.Dial,
		isLocal:       upstream.IsLocal,
	}
	g.publisher = publisher{listeners: map[plan.PortMap][]net.Listener{}, relay: g.relayPublished}
	return g, nil
}

// run serves until sbx-init closes the control connection or ctx is cancelled.
// A short command can finish before the gateway has started. That is not an error.
func (g *gateway) run(ctx context.Context) error {
	conn, err := wire.Dial(g.controlPath)
	if sandboxExited(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot connect to the sandbox: %w", err)
	}
	defer conn.Close()
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	defer stop()

	event, files, err := callInit(conn, control.Request{Gateway: true})
	if sandboxExited(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot get the sandbox's sockets: %w", err)
	}
	if event.Secrets != nil {
		g.keys.sealKey = event.Secrets.SealKey
	}
	if event.Ports != nil {
		g.publisher.state = event.Ports.Published
	}
	defer g.questions.denyAll()
	defer g.unpublish()
	done := make(chan struct{})
	defer close(done)
	go g.runPeriodicTasks(conn, done)
	for err == nil {
		if err := g.sync(conn, event, files); err != nil {
			return err
		}
		event = control.Event{}
		files, err = conn.ReceiveFiles(&event)
	}
	return nil
}

// sandboxExited reports whether an error from the control socket only means that the sandbox is gone,
// or that run closed the socket because it was told to stop.
func sandboxExited(err error) bool {
	for _, gone := range []error{
		unix.ENOENT, unix.ECONNREFUSED, unix.ECONNRESET, unix.EPIPE, io.EOF, io.ErrUnexpectedEOF, net.ErrClosed,
	} {
		if errors.Is(err, gone) {
			return true
		}
	}
	return false
}

// sync serves the sockets that came with an event, applies the rules, and answers the event.
func (g *gateway) sync(conn *wire.Conn, event control.Event, files []*os.File) error {
	if len(files) != len(event.Sockets) {
		return fmt.Errorf("the sandbox sent %d files for %d sockets", len(files), len(event.Sockets))
	}
	g.applying.Lock()
	defer g.applying.Unlock()
	if err := g.serveSockets(event.Sockets, files); err != nil {
		return err
	}
	g.applyRules()
	g.logRefusals()
	g.report(conn, event.Sync)
	return nil
}

// report needs g.applying. The user can stop sbx-init, and no new rule would reach an open connection while this
// waits. So after an error it makes run return, and the gateway is restarted if the sandbox is still there.
func (g *gateway) report(conn *wire.Conn, synced uint64) {
	_ = conn.SetWriteDeadline(time.Now().Add(g.reportTimeout))
	if conn.Send(control.Update{Synced: synced, Published: g.publisher.state}) != nil {
		conn.Close()
	}
}

// applyRules brings the published ports and the open connections in line with the rules. It needs g.applying.
func (g *gateway) applyRules() (republished bool) {
	policy := g.rules.current()
	// Without rules nothing is relayed, but the ports are kept for when they come back.
	if readable := policy.Rules.Network.Mode != ""; readable && (policy != g.applied || g.publisher.hasFailures()) {
		g.publisher.apply(policy.Rules.Network.Publications(), g.applied == nil)
		g.applied = policy
		republished = true
	}
	g.conns.abortDenied(g.rules.current)
	return republished
}

// unpublish frees the host's ports for the next run, before the log is flushed.
func (g *gateway) unpublish() {
	g.applying.Lock()
	defer g.applying.Unlock()
	g.publisher.apply(nil, false)
}

// askInit makes one request on a connection of its own.
func (g *gateway) askInit(request control.Request) (control.Event, []*os.File, error) {
	conn, err := wire.Dial(g.controlPath)
	if err != nil {
		return control.Event{}, nil, err
	}
	defer conn.Close()
	return callInit(conn, request)
}

// callInit sends a request to sbx-init and returns its reply.
func callInit(conn *wire.Conn, request control.Request) (control.Event, []*os.File, error) {
	var event control.Event
	if err := conn.Send(request); err != nil {
		return event, nil, err
	}
	files, err := conn.ReceiveFiles(&event)
	if err == nil && event.Failure != nil {
		wire.CloseAll(files)
		return event, nil, event.Failure
	}
	return event, files, err
}

// runPeriodicTasks applies rules that have changed without notice, and writes the log's pending counts.
func (g *gateway) runPeriodicTasks(conn *wire.Conn, done <-chan struct{}) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
			g.applying.Lock()
			if g.applyRules() {
				g.report(conn, 0)
			}
			g.applying.Unlock()
			g.book.Tick()
		}
	}
}

// decision builds the log entry for a verdict. A non-nil err says why an allowed connection failed.
func decision(kind, host string, port uint16, v verdict.Verdict, err error) logbook.Decision {
	d := logbook.Decision{WouldRefuse: v.WouldRefuse.Ceiling, Objection: v.WouldRefuse, Entry: record.Entry{
		Kind: kind, Host: host, Port: port,
		Decision: v.Decision, Rule: v.Rule, Origin: v.Origin, Suggest: v.Suggest, Quiet: v.Quiet,
	}}
	if err != nil {
		d.Error = err.Error()
	}
	return d
}
