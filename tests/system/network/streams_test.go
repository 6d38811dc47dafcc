//go:build system

package network_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"

	"sbx/tests/bed"
)

// streams sends its second event only after the client has confirmed the first with another request.
func streams() http.Handler {
	mux := http.NewServeMux()
	seen := make(chan struct{})
	mux.HandleFunc("/events", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintln(w, "data: first")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-seen:
			fmt.Fprintln(w, "data: second over", r.Proto)
		case <-r.Context().Done():
		}
	})
	mux.HandleFunc("/seen", func(http.ResponseWriter, *http.Request) { seen <- struct{}{} })
	mux.HandleFunc("/socket", func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if err == nil {
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
			line, _ := buffered.ReadString('\n')
			fmt.Fprint(conn, "echo of ", line)
		}
	})
	return mux
}

func TestEventsWebSocketsAndHalfClosesPass(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		passed, opened := "passed."+u.Backend+".test", "opened."+u.Backend+".test"
		host := bed.NewHost(t, passed, opened).Serve(streams())
		serveEach(host.Listen(9), func(conn net.Conn) {
			n, _ := io.Copy(io.Discard, conn)
			fmt.Fprintln(conn, "got", n)
		})
		p := u.Project("streams", allow(passed, opened, passed+":9")+keyFor(opened))
		p.SetSecret("KEY", "key-of-the-stream")
		p.Write("socket.js", `const url = process.argv[2], headers = {Connection: "Upgrade", Upgrade: "websocket"};
			require(url.split(":")[0]).get(url, {headers}).on("upgrade", (_, socket) => {
				socket.write("ping\n");
				socket.pipe(process.stdout);
			});`)
		id := p.Detach("sleep", "600")
		for base, version := range map[string]string{
			"http://" + passed:  "HTTP/1.1",
			"https://" + passed: "HTTP/2.0",
			"https://" + opened: "HTTP/2.0",
		} {
			in(u, id, curl+"-N "+base+"/events | { read -r first; "+curl+base+"/seen; cat; }").
				Prints("data: second over " + version)
			in(u, id, "node socket.js "+base+"/socket").Prints("echo of ping")
		}
		in(u, id, "head -c 3000000 /dev/zero | socat -t 30 - TCP:"+passed+":9").Prints("got 3000000")
	})
}

func TestARequestEndsWithItsClientAndAHalfClosedOneGoesOn(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		plain, opened := "plain.left."+u.Backend+".test", "opened.left."+u.Backend+".test"
		var waiting atomic.Int32
		answer := make(chan struct{})
		bed.NewHost(t, plain, opened).Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			waiting.Add(1)
			defer waiting.Add(-1)
			select {
			case <-answer:
				fmt.Fprintln(w, "late answer")
			case <-r.Context().Done():
			}
		}))
		await := func(requests int32) {
			bed.Eventually(t, fmt.Sprint(requests, " open requests"), func() bool { return waiting.Load() == requests })
		}
		p := u.Project("left", allow(plain, opened)+keyFor(opened))
		p.SetSecret("KEY", "key-of-the-stream")
		id := p.Detach("sleep", "600")
		begin := func(script string) *bed.Process {
			return bed.Begin(t, u.Command("sbxctl", "exec", id, "bash", "-c", script))
		}
		// With the default of a minute, the test could still pass.
		in(u, id, "cat /proc/sys/net/ipv4/tcp_fin_timeout").Prints("1")

		const send = `printf 'GET / HTTP/1.0\r\nHost: %[1]s\r\n\r\n' | socat -t 600 - TCP:%[1]s:80`
		halfClosed := begin(fmt.Sprintf(send, plain))
		await(1)
		for _, request := range []string{"http://" + plain, "--http1.1 https://" + opened, "https://" + opened} {
			begin("curl " + request)
		}
		await(4)
		in(u, id, "pkill -KILL -x curl").OK()
		await(1)
		close(answer)
		halfClosed.Wait().OK().Has("late answer")
	})
}
