package gateway

import (
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"sbx/internal/gateway/stream"
	"sbx/internal/proto/control"
)

// How many connections one listener serves at once. Any more are reset.
const (
	maxOutbound = 4096
	maxRelayed  = 1024
	maxDNS      = 64
)

func (g *gateway) serveSockets(sockets []control.Socket, files []*os.File) error {
	// The addresses of an earlier gateway must be known before any connection to one is taken.
	for i, socket := range sockets {
		if socket.Kind == control.Memory {
			if err := g.pool.restore(files[i]); err != nil {
				return fmt.Errorf("cannot read the pool of addresses: %w", err)
			}
		}
	}
	for i, socket := range sockets {
		if err := g.serveSocket(socket, files[i]); err != nil {
			return fmt.Errorf("cannot serve the sandbox's %s socket: %w", socket.Kind, err)
		}
	}
	return nil
}

func (g *gateway) serveSocket(socket control.Socket, file *os.File) error {
	switch socket.Kind {
	case control.DNSDatagram:
		defer file.Close()
		conn, err := net.FilePacketConn(file)
		if err == nil {
			go g.serveDatagrams(conn)
		}
		return err
	case control.DNSStream:
		return serveFile(file, maxDNS, g.serveDNSStream)
	case control.Outbound:
		return serveFile(file, maxOutbound, g.serveOutbound)
	case control.HostPort:
		return serveFile(file, maxRelayed, func(c *stream.Conn) { g.relay(c, hostPort(socket.Port)) })
	case control.HostSocket:
		return serveFile(file, maxRelayed, func(c *stream.Conn) { g.relay(c, hostSocket(socket.Path)) })
	default:
		return nil
	}
}

func serveFile(file *os.File, most int, handle func(*stream.Conn)) error {
	defer file.Close()
	listener, err := net.FileListener(file)
	if err == nil {
		go serve(listener, most, handle)
	}
	return err
}

// serve handles each connection in a goroutine, and closes it afterwards.
func serve(listener net.Listener, most int, handle func(*stream.Conn)) {
	busy := make(chan struct{}, most)
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(50 * time.Millisecond) // out of descriptors or memory, for now
			continue
		}
		select {
		case busy <- struct{}{}:
			go func() {
				defer func() { conn.Close(); <-busy }()
				handle(stream.New(conn))
			}()
		default:
			stream.New(conn).Abort()
		}
	}
}
