//go:build system

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"
)

// clientRole is the argument that makes this program the HTTP client of the group network.
const clientRole = "client"

// job is a number of requests for one URL.
type job struct {
	URL   string
	Times int
	// NewConnections opens a connection for each request.
	NewConnections bool
	HTTP2          bool
}

// result has the median time of a job's requests.
type result struct {
	Seconds float64
	Error   string
}

// runClient does the jobs that it reads from standard input. If via is set, it connects to that host instead of the
// URL's.
func runClient(via string) {
	jobs := json.NewDecoder(os.Stdin)
	results := json.NewEncoder(os.Stdout)
	for {
		var j job
		if err := jobs.Decode(&j); err != nil {
			return
		}
		seconds, err := j.do(via)
		res := result{Seconds: seconds}
		if err != nil {
			res.Error = err.Error()
		}
		_ = results.Encode(res)
	}
}

func (j job) do(via string) (float64, error) {
	transport := &http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		DialContext:       dialer(via),
		DisableKeepAlives: j.NewConnections,
		ForceAttemptHTTP2: j.HTTP2,
	}
	defer transport.CloseIdleConnections()
	buffer := make([]byte, 256<<10)
	var times series
	for range j.Times {
		began := time.Now()
		if err := fetch(transport, j.URL, buffer); err != nil {
			return 0, err
		}
		times.values = append(times.values, time.Since(began).Seconds())
	}
	return times.median(), nil
}

// dialer resolves its host only once, so that the median does not include the client's resolver.
func dialer(via string) func(context.Context, string, string) (net.Conn, error) {
	var resolved *net.TCPAddr
	return func(_ context.Context, _, address string) (_ net.Conn, err error) {
		if resolved == nil {
			host, port, _ := net.SplitHostPort(address)
			resolved, err = net.ResolveTCPAddr("tcp", net.JoinHostPort(cmp.Or(via, host), port))
			if err != nil {
				return nil, err
			}
		}
		return net.DialTCP("tcp", nil, resolved)
	}
}

func fetch(transport *http.Transport, url string, buffer []byte) error {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("X-Api-Key", os.Getenv("KEY"))
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	// The wrapper hides io.Discard's ReadFrom, which would ignore the buffer.
	_, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, response.Body, buffer)
	return err
}
