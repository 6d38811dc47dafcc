package gateway

import (
	"context"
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
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/control"
	"sbx/internal/proto/wire"
)

// The kinds of entry in the log.
const (
	kindDNS        = "dns"
	kindTCP        = "tcp"
	kindTLS        = "tls"
	kindHTTP       = "http"
	kindPublish    = "publish"
	kindHostPort   = "host_port"
	kindHostSocket = "host_socket"
)

// gateway is what the connections of one sandbox share.
type gateway struct {
	control     string
	keys        inject.Keys
	rules       *rulesFile
	book        *logbook.Book
	pool        *pool
	open        *openSet
	questions   *questions
	opener      func() *opener
	refusalWait time.Duration

	// The host's network, for which tests have stand-ins.
	resolver *upstream.Resolver
	dialTCP  func(context.Context, []netip.Addr, uint16) (net.Conn, error)
	isOwn    func(netip.Addr) (bool, error)
	roots    *upstream.Roots
}

func newGateway(orders plan.Gateway, rulesPath string, book *logbook.Book) (*gateway, error) {
	keys, err := inject.NewKeys(orders.Keys)
	if err != nil {
		return nil, err
	}
	g := &gateway{
		control: orders.Control, keys: keys, rules: &rulesFile{path: rulesPath}, book: book,
		pool: newPool(), open: newOpenSet(), refusalWait: refusalWait,
		resolver: upstream.NewResolver(upstream.HostLookup), dialTCP: upstream.Dial, isOwn: upstream.IsOwn,
		roots: upstream.NewRoots(upstream.HostBundle()),
	}
	g.questions = newQuestions(g.rules, book)
	g.opener = sync.OnceValue(func() *opener { return newOpener(g, orders.Authority) })
	return g, nil
}

// run serves until sbx-init closes the control connection, or ctx ends.
func (g *gateway) run(ctx context.Context) error {
	conn, err := wire.Dial(g.control)
	if err != nil {
		return unlessEnded(fmt.Errorf("cannot reach the sandbox: %w", err))
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := g.start(conn); err != nil {
		_ = conn.Send(control.Order{Failure: fail.From(err)})
		return unlessEnded(err)
	}
	ended := make(chan struct{})
	defer close(ended)
	go g.keepHouse(ended)
	for err = conn.Send(control.Order{Serving: true}); err == nil; {
		err = conn.Receive(new(control.Event))
	}
	g.questions.abandon()
	return nil
}

// unlessEnded drops an error that says only that the sandbox ended before its gateway was up, as a short one may.
func unlessEnded(err error) error {
	for _, ended := range []error{unix.ENOENT, unix.ECONNREFUSED, unix.ECONNRESET, unix.EPIPE, io.EOF, net.ErrClosed} {
		if errors.Is(err, ended) {
			return nil
		}
	}
	return err
}

func (g *gateway) start(conn *wire.Conn) error {
	event, files, err := request(conn, control.Request{Gateway: true})
	if err != nil {
		return fmt.Errorf("cannot get the sandbox's sockets: %w", err)
	}
	if len(files) != len(event.Sockets) {
		return fmt.Errorf("the sandbox sent %d files for %d sockets", len(files), len(event.Sockets))
	}
	if err := g.publish(g.rules.current().Rules.Network.Publish); err != nil {
		return err
	}
	return g.serveSockets(event.Sockets, files)
}

// request sends a request to sbx-init, and returns its answer.
func request(conn *wire.Conn, r control.Request) (control.Event, []*os.File, error) {
	var event control.Event
	if err := conn.Send(r); err != nil {
		return event, nil, err
	}
	files, err := conn.ReceiveFiles(&event)
	if err == nil && event.Failure != nil {
		wire.CloseAll(files)
		return event, nil, event.Failure
	}
	return event, files, err
}

func (g *gateway) keepHouse(ended <-chan struct{}) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ended:
			return
		case <-ticker.C:
			g.open.cutForbidden(g.rules.current)
			g.book.Tick()
		}
	}
}

// decision is the entry for a verdict. Err says why what was allowed could not be done.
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
