//go:build system

package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"sbx/tests/bed"
)

// These are the names of the one test server. The gateway terminates TLS only for keyedHost, to inject the key.
const (
	allowedHost   = "files.example"
	keyedHost     = "api.example"
	forbiddenHost = "forbidden.example"
)

const (
	key        = "sk-bench-0123456789"
	shortReply = `{"ok": true}`
)

// newServer answers /N with N MiB, and any other path with shortReply. A request to keyedHost must have the key.
func newServer(t testing.TB) *bed.Server {
	mib := make([]byte, 1<<20)
	handler := func(w http.ResponseWriter, r *http.Request) {
		if r.Host == keyedHost && r.Header.Get("X-Api-Key") != key {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		size, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/"))
		if size == 0 {
			fmt.Fprintln(w, shortReply)
			return
		}
		w.Header().Set("Content-Length", strconv.Itoa(size*len(mib)))
		for range size {
			_, _ = w.Write(mib)
		}
	}
	return bed.NewHost(t, allowedHost, keyedHost, forbiddenHost).Serve(http.HandlerFunc(handler))
}
