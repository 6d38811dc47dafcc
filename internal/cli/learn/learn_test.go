package learn

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
)

// host is a fake host: a home with a project in it, and a plan that mounts the project and its own home.
type host struct {
	*testing.T
	run  Run
	home string
}

func newHost(t *testing.T) *host {
	// Not t.TempDir, whose path may be too long for a socket address.
	root, err := os.MkdirTemp("", "learn")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	h := &host{T: t, home: filepath.Join(root, "home")}
	places := paths.ForUser(h.home, func(string) string { return "" })
	dir := filepath.Dir(h.write("src/app/main.go"))
	h.write(".local/state/sbx/projects/app/home/.keep")
	p := &plan.Plan{
		Home:    h.home,
		Project: plan.Project{Dir: dir},
		Command: plan.Command{Dir: dir},
		Network: plan.Network{Mode: plan.ModeAllowlist},
		Mounts: []plan.Mount{
			{Kind: plan.Read, Source: "/usr", Target: "/usr"},
			{Kind: plan.Write, Source: places.ProjectHome("app"), Target: h.home},
			{Kind: plan.Write, Source: dir, Target: dir},
		},
	}
	h.run = Run{Plan: p, Places: places, Projects: []string{dir}, Check: func(Lines) error { return nil }}
	return h
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (h *host) path(name string) string { return filepath.Join(h.home, name) }

func (h *host) write(name string) string {
	check(h.T, os.MkdirAll(filepath.Dir(h.path(name)), 0o755))
	check(h.T, os.WriteFile(h.path(name), []byte("x"), 0o755))
	check(h.T, os.Chmod(h.path(name), 0o755))
	return h.path(name)
}

func (h *host) link(name, to string) {
	check(h.T, os.MkdirAll(filepath.Dir(h.path(name)), 0o755))
	check(h.T, os.Symlink(h.path(to), h.path(name)))
}

func inHex(s string) (out string) {
	for _, b := range []byte(s) {
		out += fmt.Sprintf(`\x%02x`, b)
	}
	return out
}

func (h *host) open(name, flags, errno string) string {
	cwd, path := inHex(h.run.Plan.Project.Dir), inHex(h.path(name))
	return fmt.Sprintf("7 openat(AT_FDCWD<%s>, \"%s\", %s) = -1 %s (text)\n", cwd, path, flags, errno)
}

func (h *host) reads(names ...string) Report {
	var lines []string
	for _, name := range names {
		lines = append(lines, h.open(name, "O_RDONLY", "ENOENT"))
	}
	return h.propose(lines...)
}

func (h *host) propose(lines ...string) Report {
	return Propose(h.run, ReadTrace(strings.NewReader(strings.Join(lines, "")), h.run.Plan))
}

func (h *host) want(report Report, lines string) {
	h.Helper()
	if got := strings.Join(strings.Fields(report.Text(h.home)), " "); got != lines {
		h.Errorf("proposed %s\n    want %s\nwarnings: %v", got, lines, report.Warnings)
	}
}

func TestPathsAreGroupedIntoFolders(t *testing.T) {
	h := newHost(t)
	names := []string{
		"notes/a.md", "notes/b.md", "data/one.csv", ".config/tool/conf.d/x", "sdk/bin/cc", ".toolrc", ".otherrc",
	}
	for _, name := range names {
		h.write(name)
	}
	h.want(h.reads(append(names, "data", "nowhere", "src/app/main.go")...),
		`filesystem { read = [ "~/.config/tool", "~/.otherrc", "~/.toolrc", "~/data/one.csv", "~/notes", "~/sdk", ] }`)
}

func TestWhatTheToolMadeForItselfIsNotProposed(t *testing.T) {
	h := newHost(t)
	h.write(".cache/tool/ab/entry")
	h.write(".toolrc")
	h.want(h.reads(".cache/tool/ab/entry", ".toolrc"), `filesystem { read = ["~/.cache/tool/ab/entry", "~/.toolrc"] }`)
	h.write(".local/state/sbx/projects/app/home/.cache/tool/other")
	h.write(".local/state/sbx/projects/app/home/.toolrc")
	h.want(h.reads(".cache/tool/ab/entry", ".toolrc"), "")
}

func TestSymlinksAreFollowedToWhatIsMissing(t *testing.T) {
	h := newHost(t)
	h.write("data/set.csv")
	h.link("src/app/set.csv", "data/set.csv")
	h.write(".local/share/tool/bin/tool")
	h.link(".local/bin/tool", ".local/share/tool/bin/tool")
	h.want(h.reads("src/app/set.csv", ".local/bin/tool"),
		`filesystem { read = ["~/.local/bin/tool", "~/.local/share/tool", "~/data/set.csv"] }`)
}

func TestWritesAreProposedUnlessTheHostRunsThem(t *testing.T) {
	h := newHost(t)
	for _, name := range []string{"out/old", "bin/old", ".config/autostart/old", "tools/old", "src/app/Makefile"} {
		h.write(name)
	}
	t.Setenv("PATH", h.path("tools"))
	report := h.propose(h.open("out/new", "O_WRONLY|O_CREAT", "ENOENT"), h.open("out/old", "O_RDONLY", "ENOENT"),
		h.open("bin/new", "O_CREAT", "ENOENT"), h.open(".config/autostart/new", "O_CREAT", "ENOENT"),
		h.open("tools/old", "O_RDWR", "ENOENT"), h.open("src/app/Makefile", "O_WRONLY", "EROFS"))
	h.want(report, `filesystem { write = ["~/out"] }`)
	if len(report.Warnings) != 4 {
		t.Errorf("warnings: %v", report.Warnings)
	}
}

func TestDangerousPathsAreWarningsOnly(t *testing.T) {
	h := newHost(t)
	for _, name := range []string{
		".ssh/config", "dotfiles/aws/config", "keys/work", ".mozilla/firefox/x/prefs.js",
		".config/sbx/projects/app.hcl", ".config/gh/hosts.yml", "work/known/README", "work/clone/.git/HEAD",
		"work/clone/README", "backup/deep/id_rsa", ".tool/auth.json", ".bash_history", "run/x", "odd/a*b", "odd2/a\nb",
	} {
		h.write(name)
	}
	check(t, os.Chmod(h.write(".private.json"), 0o600))
	h.link(".aws", "dotfiles/aws")
	h.link(".ssh/work", "keys/work")
	h.link("src/app/planted", ".ssh")
	h.link("innocent", ".ssh")
	h.link("src/app/up", ".")
	socket, err := net.Listen("unix", h.path("run/db.sock"))
	check(t, err)
	defer socket.Close()
	h.run.Projects = append(h.run.Projects, h.path("work/known"))
	for name, why := range map[string]string{
		".ssh/config":                  "credentials",
		".ssh":                         "credentials",
		"src/app/planted/config":       "credentials",
		"innocent/config":              "credentials",
		"dotfiles/aws/config":          "credentials",
		"dotfiles":                     "contains credentials",
		"keys/work":                    "credentials",
		".mozilla/firefox/x/prefs.js":  "credentials",
		".config/gh/hosts.yml":         "credentials",
		"backup":                       "contains credentials: deep/id_rsa",
		".tool":                        "contains credentials: auth.json",
		".private.json":                "credentials",
		".bash_history":                "credentials",
		".config":                      "contains credentials",
		".config/sbx/projects/app.hcl": "sbx's own files",
		".local":                       "contains sbx's own files",
		"work/known/README":            "another project",
		"work":                         "contains another project",
		"work/clone/README":            "another project",
		"run/db.sock":                  "a socket or pipe",
		"run":                          "contains a socket or pipe: db.sock",
		"src":                          "too broad",
		"..":                           "your whole home",
		"odd/a*b":                      "its name",
		"odd2/a\nb":                    "its name",
	} {
		report := h.reads(name)
		if !report.Empty() || len(report.Warnings) != 1 || !strings.HasPrefix(report.Warnings[0].Why, why) {
			t.Errorf("%q: got %+v, want the warning %q", name, report, why)
		}
	}
	h.want(h.reads("src/app/up"), "")
	h.want(h.reads("run/x"), `filesystem { read = ["~/run/x"] }`)
}

func TestAFolderWithCredentialsIsNotAGroup(t *testing.T) {
	h := newHost(t)
	for _, name := range []string{"notes/a", "notes/b", "notes/.env"} {
		h.write(name)
	}
	h.want(h.reads("notes/a", "notes/b"), `filesystem { read = ["~/notes/a", "~/notes/b"] }`)
}

func denied(hosts ...string) (log []record.Entry) {
	for _, name := range hosts {
		log = append(log, record.Entry{Decision: record.Deny, Host: name, Suggest: name})
	}
	return log
}

func TestHostsBecomePresets(t *testing.T) {
	h := newHost(t)
	h.run.Presets = []Preset{
		{Name: "go", Hosts: []string{"proxy.example", "forge.example"}},
		{Name: "rust", Hosts: []string{"*.crates.example", "forge.example"}},
	}
	for lines, hosts := range map[string][]string{
		`use = ["go"]`:                             {"proxy.example", "proxy.example"},
		`use = ["rust"]`:                           {"index.crates.example", "forge.example"},
		`network { allow = ["forge.example"] }`:    {"forge.example"},
		`network { allow = ["proxy.example:22"] }`: {"proxy.example:22"},
	} {
		h.run.Log = denied(hosts...)
		h.want(h.propose(), lines)
	}
}

func TestADenialThatAllowCannotOverrideIsAWarning(t *testing.T) {
	h := newHost(t)
	h.run.Log = append(denied("good.example", "above.example"),
		record.Entry{Decision: record.Deny, Host: "listed.example", Rule: "deny"},
		record.Entry{Decision: record.Deny, Host: "quiet.example", Quiet: true})
	h.run.Check = func(l Lines) error {
		if slices.Contains(l.Allow, "above.example") {
			return errors.New("above the ceiling\n  details")
		}
		return nil
	}
	report := h.propose()
	h.want(report, `network { allow = ["good.example"] }`)
	if len(report.Warnings) != 2 || report.Warnings[1] != (Warning{"above.example", "above the ceiling"}) {
		t.Errorf("warnings: %v", report.Warnings)
	}
}

func connect(protocol, address string, port int, errno string) string {
	peer := fmt.Sprintf(`{sa_family=AF_INET, sin_port=htons(%d), sin_addr=inet_addr("%s")}`, port, inHex(address))
	return fmt.Sprintf("9 connect(3<%s:[1]>, %s, 16) = -1 %s (text)\n", protocol, peer, errno)
}

func TestPortsAreProposedOnlyWhereTheHostListens(t *testing.T) {
	h := newHost(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).Port
	report := h.propose(
		connect("TCP", "127.0.0.1", port, "EINPROGRESS"), connect("TCP", "127.0.0.1", 1, "ECONNREFUSED"),
		connect("TCP", "10.1.2.3", 5432, "ENETUNREACH"), connect("UDP", "203.0.113.9", 53, "ENETUNREACH"),
		connect("TCP", "198.18.0.1", 443, "EINPROGRESS"), connect("TCP", "169.254.0.9", 80, "ENETUNREACH"))
	want := Lines{Allow: []string{"10.1.2.3:5432"}, HostPorts: []uint16{uint16(port)}}
	if !reflect.DeepEqual(report.Lines, want) || len(report.Warnings) != 1 {
		t.Errorf("got %+v", report)
	}
}

func TestAHugeTraceIsTruncated(t *testing.T) {
	h := newHost(t)
	lines := []string{strings.Repeat("x", 10*maxLine) + "\n"}
	for i := range 3 * maxPeers {
		lines = append(lines, connect("TCP", "10.1.2.3", i+1, "ENETUNREACH"))
	}
	trace := ReadTrace(strings.NewReader(strings.Join(lines, "")), h.run.Plan)
	report := Propose(h.run, trace)
	if len(trace.peers) != maxPeers || len(report.Allow) != maxEntries || !report.Truncated {
		t.Errorf("kept %d peers, and proposed %+v", len(trace.peers), report)
	}
}
