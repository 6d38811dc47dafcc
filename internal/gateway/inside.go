package gateway

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/control"
	"sbx/internal/proto/inside"
	"sbx/internal/proto/wire"
)

const (
	// maxInsideClients limits the connections from sbxctl inside, and insideInterval their rate.
	// Further ones wait in the socket's queue.
	maxInsideClients = 16
	insideInterval   = 20 * time.Millisecond
	insideTimeout    = 5 * time.Second
)

// serveInside answers sbxctl in the sandbox. Nothing that arrives here can change a rule or close another's question.
func (g *gateway) serveInside(file *os.File) error {
	defer file.Close()
	listener, err := net.FileListener(file)
	if err != nil {
		return err
	}
	g.questions.mu.Lock()
	g.questions.ring = g.ring
	g.questions.mu.Unlock()
	asked := &requests{rules: g.rules, book: g.book, ring: g.ring, ports: &g.publisher, timeout: record.RequestTime}
	go acceptInside(listener, asked)
	return nil
}

func acceptInside(listener net.Listener, asked *requests) {
	clients := make(chan struct{}, maxInsideClients)
	for {
		clients <- struct{}{}
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		go func() {
			defer func() { <-clients }()
			if err == nil {
				answerInside(&wire.Conn{UnixConn: conn.(*net.UnixConn)}, asked)
			}
		}()
		time.Sleep(insideInterval)
	}
}

func answerInside(client *wire.Conn, asked *requests) {
	defer client.Close()
	_ = client.SetReadDeadline(time.Now().Add(insideTimeout))
	var query inside.Query
	var reply inside.Reply
	err := client.ReceiveAtMost(&query, inside.MaxQuerySize)
	switch {
	case err != nil:
		err = fmt.Errorf("the query is damaged, or longer than %d bytes", inside.MaxQuerySize)
	case query.Explain:
		reply.Settings = explain(asked.rules.current().Rules, asked.ports)
	case query.Denied:
		reply.Denied = shownInside(asked.book.Denials())
	case query.Request != nil:
		reply.Granted, err = asked.serve(client, *query.Request)
	default:
		err = errors.New("this sandbox does not know the query")
	}
	reply.Failure = fail.From(err)
	_ = client.SetWriteDeadline(time.Now().Add(insideTimeout))
	_ = client.Send(reply)
}

// ring has PID 1 tell the terminals of the sandbox's user that a question is waiting.
func (g *gateway) ring() {
	if conn, err := wire.Dial(g.controlPath); err == nil {
		_ = conn.Send(control.Request{Ring: true})
		conn.Close()
	}
}

// shownInside removes what denials say of the host: its policy files and its addresses.
func shownInside(denials []record.Entry) (shown []record.Entry) {
	for _, entry := range denials {
		entry.Origin = ""
		if strings.HasPrefix(entry.Rule, "resolves to ") {
			entry.Rule = "resolves to an address that is not allowed"
			entry.Suggest = ""
		}
		shown = append(shown, entry)
	}
	return shown
}

// settings is the answer to `sbxctl explain` inside.
type settings []inside.Setting

func (s *settings) add(name string, values ...string) {
	if len(values) == 0 {
		return
	}
	i := slices.IndexFunc(*s, func(setting inside.Setting) bool { return setting.Name == name })
	if i < 0 {
		i = len(*s)
		*s = append(*s, inside.Setting{Name: name})
	}
	(*s)[i].Values = append((*s)[i].Values, values...)
}

// explain lists what the sandbox has, by the names that things have inside.
func explain(rules plan.Rules, ports *publisher) (s settings) {
	reach := rules.Reach
	s.add("project", reach.Project.Name)
	s.add("dir", reach.Project.Dir)
	for _, kind := range []plan.MountKind{plan.Write, plan.Overlay, plan.Read, plan.Device} {
		name := string(kind)
		if kind == plan.Overlay {
			name = "held"
		}
		for _, m := range reach.Mounts {
			if m.Kind == kind && m.Source != "" {
				s.add(name, m.Target)
			}
		}
	}
	s.add("home", reach.Home)
	s.add("hide", slices.Concat(reach.Patterns.Hide, reach.Patterns.AlwaysHide)...)
	s.add("reveal", reach.Patterns.Reveal...)
	s.add("protect", slices.Concat(reach.Patterns.Protect, reach.Patterns.AlwaysProtect)...)
	s.add("unprotect", reach.Patterns.Unprotect...)
	s.addNetwork(rules.Network, ports)
	git, ofCeilings := rules.EnforcedRequests()
	for _, rule := range git {
		s.add("git", rule.String())
	}
	for _, rule := range ofCeilings {
		s.add("http_at_most", rule.String())
	}
	for _, key := range slices.Concat(rules.Managed, rules.Keys) {
		if key.Exclusive && !key.Unlisted {
			s.add("exclusive", key.Name+", the only credential for "+strings.Join(key.Hosts, " "))
		}
	}
	for _, secret := range reach.Secrets {
		how := "as " + string(secret.As)
		if secret.As == plan.AsInject {
			how = "a placeholder, replaced in requests to " + strings.Join(secret.Hosts, " ")
		}
		s.add("secret", secret.Name+", "+how)
	}
	return s
}

func (s *settings) addNetwork(network plan.Network, ports *publisher) {
	s.add("network", string(network.Mode))
	if network.Mode == plan.ModeAllowlist {
		for _, rule := range network.Allow {
			s.add("allow", rule.Host)
		}
		for _, rule := range network.HTTP {
			s.add("http", strings.Join(slices.Concat([]string{rule.Host}, rule.Methods, rule.Paths), " "))
		}
	}
	for _, rule := range network.Deny {
		s.add("deny", rule.Host)
	}
	for _, publication := range network.Publications() {
		s.add("publish", ports.withHostPorts([]string{publication.Ports.String()})...)
	}
	for _, port := range network.HostPorts {
		s.add("host_port", fmt.Sprint(port))
	}
	for _, socket := range network.HostSockets {
		s.add("host_socket", socket.Target)
	}
}
