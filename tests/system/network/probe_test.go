//go:build system

package network_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"sbx/tests/bed"
)

// probe is the path of this test binary, which is static and visible inside a sandbox.
const probe = "/opt/bed/network.test"

// probes are what `network.test NAME ARG...` runs instead of the tests.
var probes = map[string]func(args []string) error{
	"get": get, "crowd": crowd, "hog": hog, "flood": flood, "answer": answer,
}

func TestMain(m *testing.M) {
	if len(os.Args) < 2 || probes[os.Args[1]] == nil {
		os.Exit(m.Run())
	}
	if err := probes[os.Args[1]](os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func get(args []string) error {
	response, err := http.Get(args[0])
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(os.Stdout, response.Body)
	return err
}

// connectMany returns once a thousand connections are open.
func connectMany(address string) ([]net.Conn, error) {
	target, err := net.ResolveTCPAddr("tcp", address)
	conns := make([]net.Conn, 1000)
	for i := 0; i < len(conns) && err == nil; i++ {
		conns[i], err = net.DialTimeout("tcp", target.String(), bed.Timeout)
	}
	return conns, err
}

// crowd opens a thousand connections to an echo server, and then uses each.
func crowd(args []string) error {
	conns, err := connectMany(args[0])
	if err != nil {
		return err
	}
	for i, conn := range conns {
		_ = conn.SetDeadline(time.Now().Add(bed.Timeout))
		fmt.Fprintln(conn, i)
		var got int
		if _, err := fmt.Fscanln(conn, &got); err != nil || got != i {
			return errors.Join(err, fmt.Errorf("connection %d got %d", i, got))
		}
	}
	fmt.Println(len(conns), "at once")
	return nil
}

// hog opens a thousand connections. Most stay silent, and some send an endless header until they are disconnected.
// It then waits.
func hog(args []string) error {
	conns, err := connectMany(args[0])
	if err != nil {
		return err
	}
	var senders sync.WaitGroup
	for _, conn := range conns[:50] {
		senders.Go(func() {
			for text := "GET / HTTP/1.1\r\nX: "; ; text = strings.Repeat("x", 1<<16) {
				if _, err := io.WriteString(conn, text); err != nil {
					return
				}
			}
		})
	}
	senders.Wait()
	fmt.Println("all disconnected")
	time.Sleep(bed.Timeout)
	return conns[len(conns)-1].Close()
}

// flood looks up the given number of different names.
func flood(args []string) error {
	count, err := strconv.Atoi(args[0])
	for i := range count {
		name := fmt.Sprintf("n%d.flood.test.", i)
		if _, err := net.DefaultResolver.LookupIP(context.Background(), "ip4", name); err == nil {
			return errors.New("a name resolved")
		}
	}
	return err
}
