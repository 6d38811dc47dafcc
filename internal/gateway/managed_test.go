package gateway

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"sbx/internal/model/plan"
	"sbx/internal/proto/seal"
)

// managing returns rules in which apiKey is managed and has this value, or none if it is "".
func managing(value string, allowed ...string) plan.Rules {
	rules := allowing(append(allowed, "api.test")...)
	rules.Managed = []plan.LiveKey{{Secret: apiKey.Secret, Changed: true}}
	if value != "" {
		rules.Managed[0].Sealed = seal.Key{}.Seal(apiKey.Name, []byte(value))
	}
	return rules
}

// eachManagedChange runs a test that starts with realKey, and later sets the rules in next.
func eachManagedChange(t *testing.T, test func(t *testing.T, r *rig, next plan.Rules, kept bool)) {
	for name, next := range map[string]plan.Rules{
		"kept": managing(realKey, "b.test"), "removed": managing(""), "replaced": managing("sk-another-key"),
		"no longer entitled": allowing("api.test"),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, managing(realKey))
			r.keys.managedSealKey = new([32]byte)
			test(t, r, next, name == "kept")
		})
	}
}

func TestAWebSocketDoesNotOutliveItsManagedKey(t *testing.T) {
	eachManagedChange(t, func(t *testing.T, r *rig, next plan.Rules, kept bool) {
		r.serveWeb(webSocketEcho)
		open := func(header string) (io.Writer, *bufio.Reader) {
			conn := r.connectTLS("api.test:443", "api.test")
			fmt.Fprintf(conn, upgradeRequest, "api.test", "websocket"+header)
			reader := bufio.NewReader(conn)
			response, err := http.ReadResponse(reader, nil)
			check(t, err)
			response.Body.Close()
			has(t, must(reader.ReadString('\n')), "key ")
			return conn, reader
		}
		echoes := func(conn io.Writer, reader *bufio.Reader) bool {
			fmt.Fprintln(conn, "ping")
			line, _ := reader.ReadString('\n')
			return line == "ping\n"
		}
		managed, fromManaged := open("")
		own, fromOwn := open("\r\nX-Api-Key: the-users-own")
		r.setRules(next)
		if got := echoes(managed, fromManaged); got != kept {
			t.Errorf("the WebSocket with the managed key works: %v", got)
		}
		if !echoes(own, fromOwn) {
			t.Error("the WebSocket with the user's own key has ended")
		}
	})
}

func TestAnUnfinishedRequestDoesNotOutliveItsManagedKey(t *testing.T) {
	eachVersion(t, func(t *testing.T, http2 bool) {
		eachManagedChange(t, func(t *testing.T, r *rig, next plan.Rules, kept bool) {
			begun, received := make(chan struct{}), make(chan string, 1)
			r.serveWeb(func(_ http.ResponseWriter, request *http.Request) {
				close(begun)
				body, _ := io.ReadAll(request.Body)
				received <- string(body)
			})
			body, writer := io.Pipe()
			go func() {
				fmt.Fprint(writer, "early ")
				<-begun
				r.setRules(next)
				fmt.Fprint(writer, "late")
				writer.Close()
			}()
			if response, err := r.client(http2).Post("https://api.test", "", body); err == nil {
				response.Body.Close()
			}
			if got := <-received; strings.Contains(got, "late") != kept {
				t.Errorf("the server got %q", got)
			}
			has(t, r.keysSeen(), realKey)
		})
	})
}

func TestAResponseOutlivesItsManagedKey(t *testing.T) {
	eachManagedChange(t, func(t *testing.T, r *rig, next plan.Rules, _ bool) {
		r.serveWeb(func(w http.ResponseWriter, request *http.Request) {
			body := must(io.ReadAll(request.Body))
			r.setRules(next)
			fmt.Fprintf(w, "got %s", body)
		})
		request := must(http.NewRequest(http.MethodPost, "https://api.test", strings.NewReader("it")))
		_, body := roundTrip(t, r.client(false), request)
		has(t, body, "got it")
	})
}
