package gateway

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"sbx/internal/gateway/stream"
	"sbx/internal/gateway/verdict"
	"sbx/internal/model/hostrule"
)

const (
	answerTTL  = 30 // seconds
	maxQuery   = 4096
	dnsSilence = 10 * time.Second
	// A flood is answered no faster than this, so that it does not take a processor from the host.
	queriesPerTurn = 250
	queryTurn      = 50 * time.Millisecond
)

func (g *gateway) serveDatagrams(conn net.PacketConn) {
	query := make([]byte, maxQuery)
	for {
		start := time.Now()
		for range queriesPerTurn {
			n, client, err := conn.ReadFrom(query)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if reply := g.answer(query[:n]); reply != nil {
				_, _ = conn.WriteTo(reply, client)
			}
		}
		time.Sleep(queryTurn - time.Since(start))
	}
}

func (g *gateway) serveDNSStream(client *stream.Conn) {
	for range queriesPerTurn {
		_ = client.SetDeadline(time.Now().Add(dnsSilence))
		var size uint16
		if binary.Read(client, binary.BigEndian, &size) != nil || size > maxQuery {
			return
		}
		query := make([]byte, size)
		if _, err := io.ReadFull(client, query); err != nil {
			return
		}
		reply := g.answer(query)
		if reply == nil {
			return
		}
		_, _ = client.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	}
}

// answer returns the reply to a query, or nil if it deserves none. It never asks another resolver.
func (g *gateway) answer(query []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: header.ID, OpCode: header.OpCode, Response: true, Authoritative: true,
		RecursionDesired: header.RecursionDesired, RecursionAvailable: true,
	}}
	switch question, err := parser.Question(); {
	case err != nil:
		reply.RCode = dnsmessage.RCodeFormatError
	case header.OpCode != 0 || question.Class != dnsmessage.ClassINET:
		reply.RCode, reply.Questions = dnsmessage.RCodeNotImplemented, []dnsmessage.Question{question}
	default:
		g.resolve(question, &reply)
	}
	packed, _ := reply.Pack() // nil on failure
	return packed
}

func (g *gateway) resolve(question dnsmessage.Question, reply *dnsmessage.Message) {
	reply.Questions = []dnsmessage.Question{question}
	name := hostrule.Fold(question.Name.String())
	local := name == "localhost" || strings.HasSuffix(name, ".localhost")
	var body dnsmessage.ResourceBody
	switch {
	case local && question.Type == dnsmessage.TypeA:
		body = &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}}
	case local && question.Type == dnsmessage.TypeAAAA:
		body = &dnsmessage.AAAAResource{AAAA: netip.IPv6Loopback().As16()}
	case local:
	// Many programs look an address up in reverse, and do not mind if that fails.
	case question.Type == dnsmessage.TypePTR, !g.resolves(name):
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		body = &dnsmessage.AResource{A: g.pool.address(name)}
	}
	if body != nil {
		header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class, TTL: answerTTL}
		reply.Answers = []dnsmessage.Resource{{Header: header, Body: body}}
	}
}

// resolves records a refusal only. Of a name that resolves, it is the connection that is decided on.
func (g *gateway) resolves(name string) bool {
	v := verdict.Deny("not a host's name")
	if hostrule.ValidName(name) {
		v = g.rules.current().Lookup(name)
	}
	if v.Denied() {
		g.book.Record(decision(kindDNS, name, 0, v, nil))
	}
	return !v.Denied()
}
