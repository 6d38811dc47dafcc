//go:build system

package main

import (
	"fmt"
	"io"
	"log"
	"net"
)

const (
	// relayRole is the argument that makes this program the bare relay.
	relayRole = "relay"
	// relayAddress is where the relay listens, on the same ports as the server.
	relayAddress = "127.0.0.80"
)

// runRelay is the least that a gateway in Go could do: it checks nothing, resolves nothing, and splices.
func runRelay(server string) {
	for _, port := range []string{"80", "443"} {
		listener, err := net.Listen("tcp", net.JoinHostPort(relayAddress, port))
		if err != nil {
			log.Fatal(err)
		}
		go relayAll(listener, net.JoinHostPort(server, port))
	}
	fmt.Println("listening")
	select {}
}

func relayAll(listener net.Listener, address string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go relayOne(client, address)
	}
}

func relayOne(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}
