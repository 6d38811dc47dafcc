package upstream

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"

	"sbx/internal/gateway/stream"
)

// Proxy is the administrator's HTTP proxy. Its errors never contain its credentials.
type Proxy struct{ url *url.URL }

// ParseProxy parses an http or https URL.
func ParseProxy(text string) (*Proxy, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil, errors.New("the administrator's proxy is not an http or https URL")
	}
	return &Proxy{parsed}, nil
}

// Equal reports whether two proxies have the same URL and credentials, or are both nil.
func (p *Proxy) Equal(other *Proxy) bool {
	if p == nil || other == nil {
		return p == other
	}
	return p.url.String() == other.url.String()
}

// Authorize adds the proxy's credentials to a request that goes to it.
func (p *Proxy) Authorize(header http.Header) {
	if user := p.url.User; user != nil {
		password, _ := user.Password()
		encoded := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		header.Set("Proxy-Authorization", "Basic "+encoded)
	}
}

// Dial connects to the proxy itself.
func (p *Proxy) Dial(ctx context.Context, resolver *Resolver) (*stream.Conn, error) {
	conn, err := p.dial(ctx, resolver)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the proxy %s: %w", p.url.Host, err)
	}
	return stream.New(conn), nil
}

func (p *Proxy) dial(ctx context.Context, resolver *Resolver) (net.Conn, error) {
	secure := p.url.Scheme == "https"
	defaultPort := "80"
	if secure {
		defaultPort = "443"
	}
	port, err := strconv.ParseUint(cmp.Or(p.url.Port(), defaultPort), 10, 16)
	if err != nil {
		return nil, err
	}
	addrs, err := resolver.Resolve(ctx, p.url.Hostname())
	if err != nil {
		return nil, err
	}
	conn, err := Dial(ctx, addrs, uint16(port))
	if err != nil || !secure {
		return conn, err
	}
	return tls.Client(conn, &tls.Config{ServerName: p.url.Hostname(), MinVersion: tls.VersionTLS12}), nil
}

// Tunnel sends CONNECT for the address, which is HOST:PORT, over a connection from Dial.
func (p *Proxy) Tunnel(conn *stream.Conn, address string) error {
	request := &http.Request{
		Method: http.MethodConnect,
		URL:    &url.URL{Opaque: address},
		Host:   address,
		Header: http.Header{"User-Agent": {"sbx"}},
	}
	p.Authorize(request.Header)
	conn.SetReadTimeout(dialTimeout)
	defer conn.SetReadTimeout(0)
	if err := request.Write(conn); err != nil {
		return fmt.Errorf("cannot write to the proxy %s: %w", p.url.Host, err)
	}
	reader := bufio.NewReader(io.LimitReader(conn, stream.MaxBuffered))
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // what follows the header is the tunnel
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("cannot read from the proxy %s: %w", p.url.Host, failure)
	}
	if err != nil {
		// A parse error quotes the response, which could echo the credentials.
		return fmt.Errorf("the proxy %s sent no valid response", p.url.Host)
	}
	if status := response.StatusCode; status/100 != 2 {
		return fmt.Errorf("the proxy %s answered %d %s", p.url.Host, status, http.StatusText(status))
	}
	// The server may have spoken first.
	early, _ := reader.Peek(reader.Buffered())
	conn.Unread(early)
	return nil
}
