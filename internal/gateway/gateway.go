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
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/gateway/inject"
	"sbx/internal/gateway/logbook"
	"sbx/internal/gateway/upstream"
	"sbx/internal/gateway/verdict"
	"sbx/internal/model/fail"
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

// gateway is the state that all connections of one sandbox share.
type gateway struct {
	controlPath string
	keys        inject.Keys
	authority   *plan.Authority
	rules       *rulesFile
	book        *logbook.Book
	pool        *pool
	conns       *tracker
	questions   *questions
	halfClosed  *halfClosedConns
	// These limit the sandbox's outbound connections, its HTTP requests in progress and the connections to servers.
	clientSlots, requestSlots, serverSlots *slots

	// Tests replace the remaining fields.
	sniffTimeout  time.Duration
	headerTimeout time.Duration
	resolver      *upstream.Resolver
	dialTCP       func(context.Context, []netip.Addr, uint16) (net.Conn, error)
	isLocal       func(netip.Addr) (bool, error)
	// roots is nil outside tests, so crypto/tls loads the system's roots when it first needs them.
	roots *x509.CertPool
}

func newGateway(config plan.Gateway, rulesPath string, book *logbook.Book) (*gateway, error) {
	keys, err := inject.NewKeys(config.Keys)
	if err != nil {
		return nil, err
	}
	rules := &rulesFile{path: rulesPath}
	halfClosed := new(halfClosedConns)
	return &gateway{
		controlPath:   config.Control,
		keys:          keys,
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
		sniffTimeout:  sniffTimeout,
		headerTimeout: headerTimeout,
		resolver:      upstream.NewResolver(upstream.HostLookup),
		dialTCP:       upstream.Dial,
		isLocal:       upstream.IsLocal,
	}, nil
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
	if err := g.start(event.Sockets, files); err != nil {
		_ = conn.Send(control.Update{Failure: fail.From(err)})
		return err
	}

	done := make(chan struct{})
	defer close(done)
	go g.runPeriodicTasks(done)
	err = conn.Send(control.Update{Serving: true})
	for err == nil {
		err = conn.Receive(new(control.Event))
	}
	g.questions.denyAll()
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

// start listens on the published ports and begins to serve the sandbox's sockets.
func (g *gateway) start(sockets []control.Socket, files []*os.File) error {
	if len(files) != len(sockets) {
		return fmt.Errorf("the sandbox sent %d files for %d sockets", len(files), len(sockets))
	}
	if err := g.publish(g.rules.current().Rules.Network.Publish); err != nil {
		return err
	}
	return g.serveSockets(sockets, files)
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

// runPeriodicTasks applies changed rules to the open connections and writes the log's pending counts.
func (g *gateway) runPeriodicTasks(done <-chan struct{}) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
			g.conns.abortDenied(g.rules.current)
			g.book.Tick()
		}
	}
}

// decision builds the log entry for a verdict. A non-nil err says why an allowed connection failed.
func decision(kind, host string, port uint16, v verdict.Verdict, err error) logbook.Decision {
	d := logbook.Decision{WouldRefuse: v.WouldRefuse, Entry: record.Entry{
		Kind: kind, Host: host, Port: port,
		Decision: v.Decision, Rule: v.Rule, Origin: v.Origin, Suggest: v.Suggest, Quiet: v.Quiet,
	}}
	if err != nil {
		d.Error = err.Error()
	}
	return d
}
