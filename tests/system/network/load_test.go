//go:build system

package network_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"sbx/internal/model/record"
	"sbx/tests/bed"
)

// gatewayOf waits for the user's newest gateway, and returns its process id.
func gatewayOf(t *testing.T, u *bed.User) (pid int) {
	t.Helper()
	bed.Eventually(t, "a gateway", func() bool {
		pid, _ = strconv.Atoi(u.Run("pgrep", "--newest", "--runstates", "R,S", "-U", u.Name, "-x", "sbx-gateway").Out())
		return pid != 0
	})
	return pid
}

func statusOf(t *testing.T, pid int, field string) string {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	bed.Check(t, err)
	return regexp.MustCompile(field + `:\s+(\S+)`).FindStringSubmatch(string(status))[1]
}

func TestDeadGatewayMeansNoNetworkUntilItIsBack(t *testing.T) {
	t.Parallel()
	host := bed.NewHost(t, "first.back.test", "back.test", "never.test").Serve(nil)
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("back", allow("first.back.test", "back.test")+keyFor("back.test"))
		p.SetSecret("KEY", "key-of-"+u.Name)
		id := p.Detach("sleep", "600")
		in(u, id, curl+"http://first.back.test").OK()
		address := strings.Fields(in(u, id, "getent hosts back.test").OK().Out())[0]
		known := curl + "--resolve back.test:443:" + address + " https://back.test"
		pid := gatewayOf(t, u)
		if capabilities := statusOf(t, pid, "CapPrm"); strings.Trim(capabilities, "0") != "" {
			t.Errorf("the gateway has the capabilities %s", capabilities)
		}

		// While the gateway is stopped, no connection gets through.
		bed.Check(t, syscall.Kill(pid, syscall.SIGSTOP))
		bed.Eventually(t, "the gateway to stop", func() bool { return statusOf(t, pid, "State") == "T" })
		in(u, id, known+" --max-time 0.5").Exits(28)
		in(u, id, curl+host.Addr).Exits(7)

		bed.Check(t, syscall.Kill(pid, syscall.SIGKILL))
		in(u, id, known).Prints("hello from back.test")
		in(u, id, curl+"https://never.test").Exits(6)
		if !host.Saw("X-Api-Key", "key-of-"+u.Name) {
			t.Error("the new gateway did not send the key")
		}
	})
}

func TestThousandConnectionsAtOnce(t *testing.T) {
	t.Parallel()
	serveEach(bed.NewHost(t, "crowd.test").Listen(7), echo)
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		u.Project("crowd", allow("crowd.test:7")).Start(probe, "crowd", "crowd.test:7").Prints("1000 at once")
	})
}

func TestSilentAndEndlessClientsUseBoundedMemory(t *testing.T) {
	t.Parallel()
	bed.NewHost(t, "hog.test").Serve(nil)
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("hog", allow("hog.test"))
		bed.Begin(t, p.Command(probe, "hog", "hog.test:80")).WaitFor("all disconnected")
		in(u, p.Name, curl+"http://hog.test").OK()
		peak, _ := strconv.Atoi(statusOf(t, gatewayOf(t, u), "VmHWM"))
		if peak == 0 || peak > 64<<10 {
			t.Errorf("the gateway grew to %d KiB", peak)
		}
	})
}

func TestFloodOfDenialsIsCountedAndHarmsNoOtherSandbox(t *testing.T) {
	t.Parallel()
	bed.NewHost(t, "calm.test").Serve(nil)
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		const names = 5000
		loud := u.Project("loud", allow("calm.test"))
		calm := u.Project("calm", allow("calm.test"))
		script := fmt.Sprint("echo started; ", probe, " flood ", names, "; ", curl, "http://calm.test")
		flood := bed.Begin(t, loud.Command("bash", "-ec", script)).WaitFor("started")
		calm.Sh(curl + "http://calm.test").OK()
		note := flood.Wait().OK().Has("hello from calm.test").Stderr
		if strings.Count(note, "\n") > 2 || len(note) > 1000 {
			t.Errorf("the note is too long:\n%s", note)
		}
		var entries []record.Entry
		bed.Eventually(t, "every denial to be counted", func() bool {
			entries = logOf(t, loud, "--denied")
			counted := 0
			for _, entry := range entries {
				counted += entry.Count
			}
			return counted >= names
		})
		if len(entries) > names/10 {
			t.Errorf("%d denials were stored", len(entries))
		}
	})
}
