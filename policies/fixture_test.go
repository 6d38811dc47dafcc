package policies

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
)

// machine is a user's home in a temporary folder, plus the text of the administrator's policy.
type machine struct {
	t     testing.TB
	home  string
	admin string
	env   map[string]string
}

func newMachine(t testing.TB) *machine {
	m := &machine{t: t, home: paths.Real(t.TempDir()), env: map[string]string{}}
	m.write("src/demo/README", "")
	return m
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (m *machine) path(name string) string { return filepath.Join(m.home, name) }

func (m *machine) write(name, content string) string {
	check(m.t, os.MkdirAll(filepath.Dir(m.path(name)), 0o755))
	check(m.t, os.WriteFile(m.path(name), []byte(content), 0o644))
	return m.path(name)
}

func (m *machine) policy(name, content string) string {
	return m.write(".config/sbx/projects/"+name+".hcl", content)
}

// demo writes the project "demo". The body starts on line 3.
func (m *machine) demo(body string) string {
	return m.policy("demo", "project \"demo\" {\n  dir = \"~/src/demo\"\n"+body+"\n}\n")
}

func (m *machine) subject() Subject {
	return Subject{Name: "dev", Home: m.home, UID: 61234, Groups: []uint32{61234, 500}}
}

func (m *machine) loadAdmin() *Admin {
	m.t.Helper()
	admin, problems := newAdmin([]*file{newFile("admin.hcl", m.admin, nil, roleAdmin)})
	if len(problems) > 0 {
		m.t.Fatal(problems, m.admin)
	}
	return admin
}

func (m *machine) catalog() *Catalog {
	getenv := func(name string) string { return m.env[name] }
	return must(Load(m.loadAdmin(), Caller{
		Places: paths.ForUser(m.home, getenv), Cwd: m.path("src"), Getenv: getenv,
		Subject: func() (Subject, error) { return m.subject(), nil },
	}))
}

func (m *machine) merge(run Run) (*Policy, error) {
	catalog := m.catalog()
	project, err := catalog.Find("demo")
	if err != nil {
		return nil, err
	}
	return catalog.Merge(project, run)
}

func (m *machine) merged(run Run) *Policy {
	m.t.Helper()
	p, err := m.merge(run)
	check(m.t, err)
	return p
}

// lines formats the entries that are not built in as "setting value", with the home written as ~.
func (m *machine) lines(entries []Entry) (lines []string) {
	for _, e := range entries {
		if e.Layer != LayerBuiltin {
			lines = append(lines, strings.ReplaceAll(e.Setting+" "+e.Value, m.home, "~"))
		}
	}
	return lines
}

func wantList(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got:\n  %s\nwant:\n  %s", strings.Join(got, "\n  "), strings.Join(want, "\n  "))
	}
}

func wantError(t testing.TB, err error, kind fail.Kind, texts ...string) {
	t.Helper()
	if !fail.Is(err, kind) {
		t.Fatalf("got %v, want an error of kind %s", err, kind)
	}
	for _, text := range texts {
		if all := err.Error() + "\nhint: " + fail.From(err).Hint; !strings.Contains(all, text) {
			t.Errorf("%q is not in:\n%s", text, all)
		}
	}
}
