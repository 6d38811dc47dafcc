package policies

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

const company = `ceiling "company" {
  backends = ["systemd"]
  nested   = false
  message  = "Ask in #security."
  filesystem {
    within = ["~/src"]
    deny   = ["~/.ssh", "~/notes/hr"]
    hide   = [".env"]
  }
  network {
    allow        = ["*.corp.example", "git.example:443"]
    deny         = ["paste.corp.example"]
    host_ports   = [5432]
    host_sockets = []
  }
  env { pass = ["EDITOR", "GO*"] }
  secrets { as = ["inject"] }
  limits { memory = "16G" }
}`

func TestWhatIsAboveACeilingIsRefusedOrLeftOut(t *testing.T) {
	for body, line := range map[string]string{
		`nested = true`:                               "3",
		`filesystem { write = ["~/srcs"] }`:           "6",
		`filesystem { write = ["~/src/../x"] }`:       "6",
		`filesystem { write = ["~/src/out/new"] }`:    "6",
		`filesystem { read = ["~/.ssh/id"] }`:         "7",
		`filesystem { read = ["~/src/keys"] }`:        "7",
		`filesystem { copy = ["~/notes"] }`:           "7",
		`filesystem { read = ["/proc/1"] }`:           "1",
		`network { mode = "host" }`:                   "1",
		`network { allow = ["corp.example"] }`:        "11",
		`network { allow = ["a.corp.example:22"] }`:   "11",
		`network { allow = ["203.0.113.9"] }`:         "11",
		`network { allow = ["PASTE.corp.example."] }`: "12",
		"network {\nhttp \"a.example\" {}\n}":         "11",
		`network { host_ports = [22] }`:               "13",
		`network { host_sockets = ["/run/db"] }`:      "14",
		`env { pass = ["G*"] }`:                       "16",
		`secret "K" {}`:                               "17",
		`secret "K" { hosts = ["a.example"] }`:        "11",
		`limits { memory = "17G" }`:                   "18",
	} {
		t.Run(body, func(t *testing.T) {
			m := newMachine(t)
			m.write(".ssh/id", "")
			check(t, os.Symlink("../.ssh", m.path("src/keys")))
			check(t, os.Symlink("..", m.path("src/out")))
			m.demo(body)
			m.merged(Run{}) // the control
			m.admin = company
			_, err := m.merge(Run{})
			wantError(t, err, fail.Denied,
				`above the ceiling "company"`, "demo.hcl:", "admin.hcl:"+line+" ", "Ask in #security.")

			m.policy("p", "preset \"p\" {\n"+body+"\n}")
			m.demo(`use = ["p"]`)
			p := m.merged(Run{})
			wantList(t, m.lines(p.Entries()), "use p", "limits.memory 16G")
			if len(p.LeftOut) != 1 {
				t.Errorf("left out: %v", p.LeftOut)
			}

			m.demo(body)
			m.admin = strings.Replace(company, "nested ", "enforce = false\nnested ", 1)
			p = m.merged(Run{})
			if len(p.WouldRefuse) != 1 || len(m.lines(p.Entries())) != 1 || len(p.AlwaysHide) > 0 {
				t.Errorf("without enforce: %v", p.Entries())
			}
		})
	}
}

func TestAdditionsAboveACeilingAreRefused(t *testing.T) {
	m := newMachine(t)
	m.admin = company
	m.demo("")
	catalog := m.catalog()
	project := must(catalog.Find("demo"))
	must(catalog.CheckAdditions(project, Grant{Allow: []string{"a.corp.example"}}))
	_, err := catalog.CheckAdditions(project, Grant{Allow: []string{"a.example"}})
	wantError(t, err, fail.Denied, "above the ceiling", "this change")
}

func TestWhatIsBelowACeilingPasses(t *testing.T) {
	m := newMachine(t)
	m.admin = company
	m.demo(`filesystem { read = ["~/notes"] }
network { allow = ["*.corp.example", "*.a.corp.example:443"] }
env { pass = ["GOFLAGS", "GOP*", "TERM"] }
secret "K" { hosts = ["git.example"] }
limits { memory = "1G" }`)
	p := m.merged(Run{Backend: "systemd", HostPorts: []uint16{5432}})
	wantList(t, Values(p.AlwaysHide), ".env")
	_, err := m.merge(Run{Backend: "rootless", Allow: []string{"*"}})
	wantError(t, err, fail.Denied, "--allow asks for it", "hint: use --backend systemd")
}

func TestAPresetKeepsThePartThatACeilingAllows(t *testing.T) {
	m := newMachine(t)
	m.admin = company + "\ndefaults {\nnetwork { mode = \"none\" }\n}"
	m.policy("p", `preset "p" {
  network {
    mode  = "host"
    allow = ["*.example"]
  }
  secret "K" { hosts = ["a.example", "git.example"] }
}`)
	m.demo(`use = ["p"]`)
	p := m.merged(Run{})
	wantList(t, Values(p.Network.Allow), "*.corp.example", "git.example:443")
	wantList(t, p.Secrets[0].Hosts, "git.example")
	if p.Network.Mode.Value != plan.ModeNone {
		t.Errorf("the mode is %s", p.Network.Mode.Value)
	}
}

func TestCeilingsChooseByUserAndGroup(t *testing.T) {
	for who, applies := range map[string]bool{
		``: true, `users = []`: true, `users = ["dev"]`: true, `users = ["61234"]`: true, `groups = ["500"]`: true,
		`users = ["root"]`: false, `groups = ["root"]`: false,
		`except_users = ["root"]`: true, `except_users = ["dev"]`: false, `except_users = ["61234"]`: false,
		"users = [\"dev\"]\nexcept_users = [\"dev\"]": false,
		// Only the process has the group 500, and it has no name.
		`except_groups = ["500"]`: true, `except_groups = ["no-such-group"]`: true, `groups = ["no-such-group"]`: false,
	} {
		m := newMachine(t)
		m.admin = "ceiling \"c\" {\n" + who + "\nnetwork { allow = [] }\n}"
		if err := m.loadAdmin().CheckHosts(m.subject(), []string{"a.example"}); (err != nil) != applies {
			t.Errorf("with %s: %v", who, err)
		}
	}
	m := newMachine(t)
	m.admin = "ceiling \"c\" {\ngroups = [\"root\"]\nnetwork { allow = [] }\n}"
	dropped := Subject{Name: "root", Home: "/root", UID: 0, Groups: []uint32{500}}
	wantError(t, m.loadAdmin().CheckHosts(dropped, []string{"a.example"}), fail.Denied)
	m.admin = "ceiling \"c\" {\nexcept_groups = [\"root\"]\nnetwork { allow = [] }\n}"
	check(t, m.loadAdmin().CheckHosts(dropped, []string{"a.example"}))
}

func TestATrialThatCannotBeAppliedRefusesNothing(t *testing.T) {
	m := newMachine(t)
	homeless := Subject{Name: "dev", UID: 61234}
	for enforce, refuses := range map[string]bool{"true": true, "false": false} {
		m.admin = "ceiling \"c\" { enforce = " + enforce + " }"
		if _, err := m.loadAdmin().Bounds(homeless); (err != nil) != refuses {
			t.Errorf("with enforce = %s: %v", enforce, err)
		}
	}
}

func (m *machine) plan() *plan.Plan {
	dir := m.path("src/demo")
	state := m.path(".local/state/sbx/projects/demo")
	return &plan.Plan{
		Project: plan.Project{Name: "demo", Key: "demo", Dir: dir},
		Mounts: []plan.Mount{
			{Kind: plan.Write, Source: dir},
			{Kind: plan.Write, Source: state + "/home"},
			{Kind: plan.Overlay, Source: dir, Layer: state + "/review/1"},
		},
		Network: plan.Network{Mode: plan.ModeAllowlist},
		Guard:   plan.Guard{AlwaysHide: []string{".env"}, Writable: []string{dir}},
		Limits:  plan.Limits{Runtime: time.Hour},
		Bounds:  plan.Bounds{Proxy: "http://forged.example"},
	}
}

func TestEnforceSetsBoundsAndLimits(t *testing.T) {
	m := newMachine(t)
	m.admin = company
	p := m.plan()
	must(m.loadAdmin().Enforce(p, m.subject(), "systemd"))
	wantList(t, p.Bounds.Deny, m.path(".ssh"), m.path("notes/hr"))
	if n := p.Bounds.Network; p.Bounds.Proxy != "" || len(n) != 1 || !n[0].Limited || len(n[0].Deny) != 1 {
		t.Errorf("the bounds are %+v", p.Bounds)
	}
	if p.Limits != (plan.Limits{Memory: 16 << 30, Runtime: time.Hour}) {
		t.Errorf("the limits are %+v", p.Limits)
	}
}

func TestEnforceRefusesForgedPlans(t *testing.T) {
	m := newMachine(t)
	m.admin = company
	mount := func(mount plan.Mount) func(*plan.Plan) {
		return func(p *plan.Plan) { p.Mounts = append(p.Mounts, mount) }
	}
	for name, forge := range map[string]func(*plan.Plan){
		"dir":          func(p *plan.Plan) { p.Project.Dir = "/srv" },
		"write":        mount(plan.Mount{Kind: plan.Write, Source: m.home}),
		"other state":  mount(plan.Mount{Kind: plan.Write, Source: m.path(".local/state/sbx/projects/other/home")}),
		"false state":  mount(plan.Mount{Kind: plan.Write, Source: m.path("notes/sbx/projects/demo/home")}),
		"false home":   mount(plan.Mount{Kind: plan.Write, Source: "/srv/.local/state/sbx/projects/demo"}),
		"denied state": mount(plan.Mount{Kind: plan.Write, Source: m.path(".ssh/sbx/projects/demo")}),
		"device":       mount(plan.Mount{Kind: plan.Device, Source: m.path("bin")}),
		"layer":        mount(plan.Mount{Kind: plan.Overlay, Source: "/usr", Layer: m.path("bin")}),
		"overlay":      mount(plan.Mount{Kind: plan.Overlay, Source: m.path(".ssh"), Layer: m.path("src/l")}),
		"file":         mount(plan.Mount{Kind: plan.File, Source: m.path(".ssh/id")}),
		"copy":         mount(plan.Mount{Kind: plan.Copy, Source: m.home}),
		"root":         mount(plan.Mount{Kind: plan.Read, Source: "/"}),
		"bus":          mount(plan.Mount{Kind: plan.Read, Source: "/run/user"}),
		"supervisor":   func(p *plan.Plan) { p.Guard.Writable = []string{m.home} },
		"no hide":      func(p *plan.Plan) { p.Guard.AlwaysHide = nil },
		"nested":       func(p *plan.Plan) { p.Nested = true },
		"mode":         func(p *plan.Plan) { p.Network.Mode = plan.ModeHost },
		"host": func(p *plan.Plan) {
			p.Network.Allow = []plan.Rule{{Host: "*", Origin: plan.Origin{File: "builtin/go.hcl\nforged"}}}
		},
		"http":   func(p *plan.Plan) { p.Network.HTTP = []plan.HTTPRule{{Rule: plan.Rule{Host: "a.example"}}} },
		"port":   func(p *plan.Plan) { p.Network.HostPorts = []uint16{22} },
		"socket": func(p *plan.Plan) { p.Network.HostSockets = []plan.HostSocket{{Source: "/run/db"}} },
		"secret": func(p *plan.Plan) { p.Secrets = []plan.Secret{{Name: "K", As: plan.AsFile}} },
		"secret's host": func(p *plan.Plan) {
			p.Secrets = []plan.Secret{{Name: "K", As: plan.AsInject, Hosts: []string{"a.example"}}}
		},
		"memory": func(p *plan.Plan) { p.Limits.Memory = 1 << 40 },
	} {
		p := m.plan()
		forge(p)
		_, err := m.loadAdmin().Enforce(p, m.subject(), "systemd")
		if !fail.Is(err, fail.Denied) || strings.Contains(err.Error(), "\nforged") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func needRoot(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can create files that root and other users own")
	}
}

func TestWithinFollowsOnlyRootsSymlinks(t *testing.T) {
	needRoot(t)
	m := newMachine(t)
	m.admin = "ceiling \"c\" {\nfilesystem { within = [\"~/work\"] }\n}"
	m.demo("")
	check(t, os.Symlink("src", m.path("work")))
	m.merged(Run{})
	for _, owned := range []string{m.path("work"), m.home} {
		check(t, os.Lchown(owned, 61234, 0))
		_, err := m.merge(Run{})
		wantError(t, err, fail.Denied, "allows writes only under")
		check(t, os.Lchown(owned, 0, 0))
	}
}

func TestOnlyRootMayWriteTheAdministratorsFiles(t *testing.T) {
	needRoot(t)
	for name, damage := range map[string]func(file string) error{
		"group may write": func(file string) error { return os.Chmod(file, 0o664) },
		"another owner":   func(file string) error { return os.Chown(file, 61234, 0) },
		"folder":          func(file string) error { return os.Chmod(filepath.Dir(file), 0o1777) },
		"parent":          func(file string) error { return os.Chown(filepath.Dir(filepath.Dir(file)), 61234, 0) },
		"broken":          func(file string) error { return os.WriteFile(file, []byte("ceiling {"), 0o644) },
		"variable": func(file string) error {
			return os.WriteFile(file, []byte(strings.ReplaceAll(company, "~", "$HOME")), 0o644)
		},
		"dangling link": func(file string) error { return os.Symlink("gone", file+"2.hcl") },
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			file := m.write("etc/policy.d/50.hcl", company)
			m.write("etc/policy.d/50.hcl.dpkg-old", "{")
			must(LoadAdmin(filepath.Dir(file)))
			check(t, damage(file))
			_, err := LoadAdmin(filepath.Dir(file))
			wantError(t, err, fail.InvalidPolicy, "nothing starts")
		})
	}
}

func TestAFolderBehindADanglingSymlinkIsNotAnEmptyPolicy(t *testing.T) {
	needRoot(t)
	for _, link := range []string{"etc/sbx/policy.d", "etc/sbx"} {
		m := newMachine(t)
		dir := m.path("etc/sbx/policy.d")
		must(LoadAdmin(dir))
		check(t, os.MkdirAll(filepath.Dir(m.path(link)), 0o755))
		check(t, os.Symlink(m.path("share"), m.path(link)))
		_, err := LoadAdmin(dir)
		wantError(t, err, fail.InvalidPolicy, "nothing starts", m.path(link)+" is a symlink", "remove the symlink")
		check(t, os.Mkdir(m.path("share"), 0o755))
		must(LoadAdmin(dir))
	}
}

func TestAUsersFolderBehindADanglingSymlinkIsNotEmptyEither(t *testing.T) {
	m := newMachine(t)
	m.catalog()
	check(t, os.Mkdir(m.path(".config"), 0o755))
	check(t, os.Symlink("../dotfiles", m.path(".config/sbx")))
	_, err := Load(m.loadAdmin(), Caller{Places: paths.ForUser(m.home, func(string) string { return "" })})
	wantError(t, err, fail.InvalidPolicy, m.path(".config/sbx")+" is a symlink")
}
