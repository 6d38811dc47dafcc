//go:build system

package dbus_test

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

func TestAProgramStartsListsReadsAndStops(t *testing.T) {
	eachClient(t, func(t *testing.T, u *bed.User, call client) {
		p := u.Project("demo", runs.Offline+"\nsecret \"KEY\" {}")
		p.SetSecret("KEY", "value")
		u.Write(".ssh/key", "private")
		call(u, "List").Prints("[]")
		short := call.start(u, "demo", `echo "$(id -un) $KEY $PWD" > seen; cat ~/.ssh/key >> seen; exit 7`)
		call.ends(t, u, short, 7)
		p.Outside("cat seen").Prints(u.Name + " value " + p.Dir)

		long := call.start(u, p.Dir, "sleep 600")
		var listed []map[string]any
		call(u, "List").JSON(&listed)
		if len(listed) != 1 || listed[0]["id"] != long || listed[0]["project"] != "demo" ||
			listed[0]["state"] != "running" {
			t.Errorf("List gives %v", listed)
		}
		call(u, "Stop", long).OK()
		call(u, "List").Prints("[]")
		call.ends(t, u, long, 143)
		call(u, "Stop", long).OK()
	})
}

func TestGetHasTheFieldsOfShow(t *testing.T) {
	eachClient(t, func(t *testing.T, u *bed.User, call client) {
		u.Project("demo", runs.Offline)
		id := call.start(u, "demo", "exit 3")
		call.ends(t, u, id, 3)
		var shown map[string]any
		u.Sbxctl("show", "--json", id).JSON(&shown)
		delete(shown, "held") // it lies in the user's files, which sbxd does not read
		if got, want := fmt.Sprint(call.get(u, id)), fmt.Sprint(shown); got != want {
			t.Errorf("Get gives\n%s\nand show\n%s", got, want)
		}
		documented := bed.Root(t).Read(bed.Source("docs/dbus.md"))
		for _, name := range slices.Sorted(maps.Keys(shown)) {
			if !strings.Contains(documented, "`"+name+"`") {
				t.Errorf("docs/dbus.md lacks the field %s", name)
			}
		}
	})
}

func freePort(t *testing.T) (net.Listener, string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	bed.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return listener, port
}

func TestOptionsAreTheFlagsOfStart(t *testing.T) {
	eachClient(t, func(t *testing.T, u *bed.User, call client) {
		name := u.Name + ".example"
		bed.NewHost(t, name).Serve(nil)
		_, hostPort := freePort(t)
		taken, published := freePort(t)
		taken.Close()
		p, notes, out := u.Project("demo", ""), u.Write("notes", "read"), u.Mkdir("out")
		id := call.start(u, "demo", fmt.Sprintf(`{ cat ~/notes; echo " $STAGE"; curl -s http://%s
			: < /dev/tcp/127.0.0.1/%s && echo port; } > ~/out/seen
			exec socat TCP-LISTEN:%s,bind=127.0.0.1 SYSTEM:'echo published'`, name, hostPort, published),
			option{"read", "as", notes}, option{"write", "as", out},
			option{"env", "as", "STAGE=test"}, option{"allow", "as", name},
			option{"host_port", "aq", hostPort}, option{"publish", "ai", published},
			option{"quiet", "b", "1"}, option{"detach", "b", "1"}, option{"backend", "s", "systemd"})
		bed.Eventually(t, "the published port", func() bool {
			return u.Run("socat", "-u", "TCP:127.0.0.1:"+published, "-").Out() == "published"
		})
		call.ends(t, u, id, 0)
		u.Run("cat", "out/seen").Prints("read test\nhello from " + name + "\nport")

		id = call.start(u, "demo", "echo held > file", option{"review", "b", "1"})
		call.ends(t, u, id, 0)
		p.Outside("ls").Prints("")
		u.Sbxctl("diff", id).Has("+held")
	})
}

func TestErrorsHaveTheirNames(t *testing.T) {
	t.Parallel()
	u, service := bed.NewUser(t), bed.NewSystemUser(t)
	u.Project("demo", runs.Offline)
	service.Project("demo", runs.Offline)
	start := func(u *bed.User, project string, options ...option) bed.Result {
		return jeepney(u, "Start", project, []string{"true"}, options)
	}
	start(u, "demo").OK()
	start(u, "nowhere").Fails().Has("io.sbx.Error.NotFound: ", "\nhint: ")
	u.Project("broken", "netwrk {}")
	start(u, "broken").Fails().Has("io.sbx.Error.InvalidPolicy: ", "broken.hcl:3")
	start(service, "demo").Fails().Has("io.sbx.Error.Denied: ", "io.sbx.start")
	start(u, "demo", option{"reed", "as", "/srv"}).Fails().Has("io.sbx.Error.Failed: ", `no option "reed"`)
	start(u, "demo", option{"read", "s", "/srv"}).Fails().Has("io.sbx.Error.Failed: ", "array of strings")
	start(u, "demo", option{"backend", "s", "rootless"}).Fails().Has("io.sbx.Error.Failed: ")
	for _, method := range []string{"Get", "Stop"} {
		jeepney(u, method, "0123456789ab").Fails().Has("io.sbx.Error.NotFound: ")
	}
	bed.AdminPolicy(t, u.Name+".hcl",
		fmt.Sprintf("ceiling \"few\" {\nusers = [%q]\nnetwork { modes = [\"allowlist\"] }\n}\n", u.Name))
	u.Project("open", `network { mode = "host" }`)
	start(u, "open").Fails().Has("io.sbx.Error.Denied: ", `ceiling "few"`)
}

func TestACommandThatIsNotFoundEndsWith127(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	u.Project("demo", runs.Offline)
	var id string
	busctl(u, "Start", "demo", []string{"./missing"}, []option{}).OK().JSON(&id)
	client(busctl).ends(t, u, id, 127)
}

func TestTheBusStartsTheDaemonAndItDescribesItself(t *testing.T) {
	bed.Root(t).Run("systemctl", "stop", "sbxd").OK()
	bed.NewUser(t).Sh(`busctl introspect io.sbx.Manager1 /io/sbx/Manager1 io.sbx.Manager1 |
		awk '/^\./ { print $1, $2, $3, $4 }'`).Prints(`
.Allow method sas -
.Answer method sss -
.Changes method s s
.Get method s a{sv}
.List method - aa{sv}
.Questions method - aa{sv}
.Start method sasa{sv} s
.Stop method s -
.Asked signal ssa{sv} -
.Exited signal sia{sv} -
.Started signal ss -`)
	bed.NewUser(t).Run("busctl", "tree", "--list", "io.sbx.Manager1").Has("/io/sbx/Manager1")
}
