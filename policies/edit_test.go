package policies

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"sbx/internal/model/fail"
)

func (m *machine) add(more Additions) error {
	catalog := m.catalog()
	_, err := catalog.Add(must(catalog.Find("demo")), more)
	return err
}

func TestAddChangesNothingElse(t *testing.T) {
	const head = "# mine\nproject \"demo\" {\n  dir = \"~/src/demo\"   # here\n"
	network := func(allow string) string { return head + "  network {\n    " + allow + "\n  }\n}\n" }
	for before, after := range map[string]string{
		head + "}\n":                                            network(`allow = ["new.example"]`),
		head + "  network {}\n}\n":                              network(`allow = ["new.example"]`),
		head + "  network { mode = \"none\" }\n}\n":             network("mode = \"none\"\n    allow = [\"new.example\"]"),
		network(`allow   = [] # none`):                          network(`allow   = ["new.example"] # none`),
		network(`allow = ["é.example",]`):                       network(`allow = ["é.example", "new.example",]`),
		network(`allow = ["NEW.example."]`):                     network(`allow = ["NEW.example."]`),
		network("allow = [\n      \"a.example\" # b, c\n    ]"): network("allow = [\n      \"a.example\", # b, c\n      \"new.example\",\n    ]"),
		network("allow = [\n      # later\n    ]"):              network("allow = [\n      # later\n      \"new.example\",\n    ]"),
		`project "demo" { dir = "~/src/demo" }`:                 "project \"demo\" {\n  dir = \"~/src/demo\"\n  network {\n    allow = [\"new.example\"]\n  }\n}",
	} {
		for _, save := range []func(string) string{
			strings.Clone,
			func(s string) string { return byteOrderMark + strings.ReplaceAll("\n"+s, "\n", "\r\n") },
			func(s string) string {
				return "project \"other\" {\n\tdir = \"/o\"\n}\n" + strings.ReplaceAll(s, "\n  ", "\n\t")
			},
		} {
			m := newMachine(t)
			tabs := strings.NewReplacer("\t  ", "\t\t", "\t    ", "\t\t\t")
			file := m.policy("demo", tabs.Replace(tabs.Replace(save(before))))
			check(t, m.add(Additions{Allow: []string{"New.example", "new.example"}}))
			if got, want := string(must(os.ReadFile(file))), tabs.Replace(tabs.Replace(save(after))); got != want {
				t.Errorf("got  %q\nwant %q", got, want)
			}
		}
	}
}

func TestAddedPathsStayText(t *testing.T) {
	m := newMachine(t)
	m.demo("")
	paths := []string{m.path("a b"), `/"] x = ["`, "/${x}%{y}$${z}", "/a\nb\\", "/cafe\u0301", "/\x1b[2J"}
	check(t, m.add(Additions{Read: paths, Write: []string{"/w"}, Use: []string{"claude"}, HostPorts: []uint16{5432}}))
	own := must(m.catalog().Find("demo")).definition.settings
	wantList(t, Values(own.Filesystem.Read), append([]string{"~/a b"}, paths[1:]...)...)
	own.Filesystem.Read = nil
	wantList(t, m.lines(own.Entries()), "use claude", "filesystem.write /w", "network.host_ports 5432")
	wantError(t, m.add(Additions{Read: []string{"/\xff"}}), fail.InvalidPolicy, "unchanged", "UTF-8")
}

func TestAddKeepsSymlinkAndMode(t *testing.T) {
	m := newMachine(t)
	link, target := m.demo(""), m.path("src/dotfile")
	check(t, os.Rename(link, target))
	check(t, os.Symlink(target, link))
	check(t, os.Chmod(target, 0o640))
	check(t, m.add(Additions{Allow: []string{"a.example"}}))
	if must(os.Readlink(link)) != target || must(os.Stat(target)).Mode() != 0o640 {
		t.Error("the link or the mode is gone")
	}
	wantList(t, Values(m.merged(Run{}).Network.Allow), "a.example")
}

func TestEditsAtOnceAllLand(t *testing.T) {
	m := newMachine(t)
	m.demo("")
	var edits sync.WaitGroup
	for i := range 10 {
		edits.Go(func() {
			if err := m.add(Additions{Allow: []string{fmt.Sprintf("h%d.example", i)}}); err != nil {
				t.Error(err)
			}
		})
	}
	edits.Wait()
	if hosts := m.merged(Run{}).Network.Allow; len(hosts) != 10 {
		t.Errorf("got %v", hosts)
	}
}

func TestAddRefusesWithAWayForward(t *testing.T) {
	m := newMachine(t)
	m.demo("")
	more := Additions{Allow: []string{"a.example"}}
	_, err := m.catalog().Add(must(m.catalog().Find(".")), more)
	wantError(t, err, fail.NotFound, "sbxctl init --dir")
	m.admin = company
	wantError(t, m.add(more), fail.Denied, "above the ceiling")
	m.admin = `project "demo" { dir = "~/src/demo" }`
	wantError(t, m.add(more), fail.Denied, "the administrator's")
}

// A limit on the size of files fails a write half way, as a full disk does.
func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	if home := os.Getenv("SBX_TEST_HOME"); home != "" {
		wantError(t, (&machine{t: t, home: home}).add(Additions{Allow: []string{"a.example"}}), fail.Failed, "unchanged")
		return
	}
	m := newMachine(t)
	file := m.demo("#" + strings.Repeat("x", 1<<19))
	before := string(must(os.ReadFile(file)))
	child := exec.Command("sh", "-c", `ulimit -f 256; exec "$0" -test.run="$1"`, os.Args[0], t.Name())
	child.Env = append(os.Environ(), "SBX_TEST_HOME="+m.home)
	if out, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if string(must(os.ReadFile(file))) != before || len(must(os.ReadDir(m.path(".config/sbx/projects")))) != 1 {
		t.Error("the file has changed, or a copy is left")
	}
}

// FuzzInsert wants any valid layout to gain the one host, and to stay valid.
func FuzzInsert(f *testing.F) {
	f.Add(everything)
	f.Add("network { allow = [ /* a */ \"a.example\" // b\n, /* c\n */ ] }")
	f.Add("network {\r\n mode = \"none\"\n /* last */ }")
	f.Add("network { allow = [<<-E\n a\n E\n] }")
	f.Fuzz(func(t *testing.T, body string) {
		entries := func(source string) (all []string, valid bool) {
			doc := newFile("", source, nil, roleUser).document()
			for _, def := range doc.definitions {
				all = append(all, (&machine{home: "~"}).lines(def.settings.Entries())...)
			}
			return all, len(doc.problems) == 0
		}
		source := "project \"p\" {\ndir = \"/p\"\n" + body + "\n}"
		before, valid := entries(source)
		if !valid {
			return
		}
		edited := must(insertion{"network", "allow", []string{`"added.example"`}}.into(source, "p"))
		after, valid := entries(edited)
		if want := append(slices.Clone(before), "network.allow added.example"); !valid || !slices.Equal(slices.Sorted(slices.Values(after)), slices.Sorted(slices.Values(want))) {
			t.Errorf("%q became %q", source, edited)
		}
	})
}
