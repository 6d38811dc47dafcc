package git

import (
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// oddConfigs are files that git accepts, with what they set.
var oddConfigs = map[string]struct {
	text string
	want []string
}{
	"empty":                   {"", nil},
	"byte order mark":         {"\ufeff[a]\nb = c\n", []string{"a.b=c"}},
	"CRLF":                    {"[a]\r\n\tb = c \r\n\td\r\n", []string{"a.b=c", "a.d=true"}},
	"lone CR as whitespace":   {"\r[a\r\"s\"]\rb =\rc\r", []string{"a.s.b=c"}},
	"lone CR ends no comment": {"[a]\n# x\rb = c\n", nil},
	"lone CR ends no value":   {"[a]\nb = c\rd = e\n", []string{"a.b=c\rd = e"}},
	"tab inside a value":      {"[a]\nb = c\t d\t\n", []string{"a.b=c\t d"}},
	"form feed in a value":    {"[a]\nb = \fc\v\n", []string{"a.b=\fc\v"}},
	"continuation":            {"[a]\nb = c \\\n d\\\r\n[e]\n", []string{"a.b=c  d[e]"}},
	"continuation at start":   {"[a]\nb = \\\n  c\n", []string{"a.b=c"}},
	"continuation at the end": {"[a]\nb = c\\", []string{"a.b=c"}},
	"backslash in a comment":  {"[a]\nb = 1 # \\\nc = 2\n", []string{"a.b=1", "a.c=2"}},
	"quotes":                  {"[a]\nb = \" c#;\"d \"\" ; e\n", []string{"a.b= c#;d "}},
	"empty quotes first":      {"[a]\nb = \"\" c\n", []string{"a.b=c"}},
	"escapes":                 {`[a]b=\t\n\b\"\\`, []string{"a.b=\t\n\b\"\\"}},
	"key on the header line":  {"[a][b] c = 1\n[d]e", []string{"b.c=1", "d.e=true"}},
	"key before any section":  {"a = 1\n[b]\nc = 2\n", []string{"a=1", "b.c=2"}},
	"case":                    {"[Ab \"Cd\"]\nEf-1 = Gh\n", []string{"ab.Cd.ef-1=Gh"}},
	"old-style section":       {"[Ab.Cd.E]\nf = 1\n", []string{"ab.cd.e.f=1"}},
	"both styles at once":     {"[a.B \"C\"]\nd = 1\n", []string{"a.b.C.d=1"}},
	"escaped subsection":      {`[a "b\"\\\c]"]d=1`, []string{`a.b"\c].d=1`}},
	"empty subsection":        {"[a \"\"]\nb = 1\n[a.]\nb = 2\n", []string{"a..b=1", "a..b=2"}},
	"empty section":           {"[ \"a\"]\nb = 1\n[.]\nb = 2\n", []string{".a.b=1", "..b=2"}},
	"no value or empty value": {"[a]\nb\t\nc =\n", []string{"a.b=true", "a.c="}},
	"NUL in a value":          {"[a]\nb = c\x00d\ne = 1\n", []string{"a.b=c", "a.e=1"}},
	"NUL in a comment":        {"# \x00\n[a]\nb = 1\n", []string{"a.b=1"}},
	"not UTF-8":               {"[a \"\xff\"]\nb = é\xfe\n", []string{"a.\xff.b=é\xfe"}},
}

// brokenConfigs are files that git rejects, with the line of the error.
var brokenConfigs = map[string]int{
	"[a": 1, "[]": 1, "[a ]": 1, "[a\n\"b\"]": 1, "[a \"b]\n": 1, "[a \"b\" ]": 1, "[a_b]": 1, "[a \"b\\\n\"]": 1,
	"[a]\nb = \"c\n": 2, "[a]\nb = \\q": 2, "[a]\n1 = 2": 2, "[a]\nb c\n": 2, "[a]\nb # c\n": 2, "[a]\nb\r= c\n": 2,
	"[a]\n\n\x00": 3, "[a]\n\fb = c": 2, "\xef\xbb[a]": 1, "\n\ufeff[a]": 2, "[a]\nb.c = d": 2,
}

// realGit lists configuration files with the installed git.
type realGit struct {
	t    *testing.T
	file string
	// legacy is true if this version turns a tab inside a value into a space.
	legacy bool
}

func newRealGit(t *testing.T) *realGit {
	g := &realGit{t: t, file: t.TempDir() + "/config"}
	settings, _ := g.list("[a]\nb = c\td\n")
	g.legacy = slices.Equal(settings, []string{"a.b=c d"})
	return g
}

func (g *realGit) list(text string) (settings []string, ok bool) {
	cmd := exec.Command("git", "config", "--file", write(g.t, g.file, text), "--list", "-z")
	cmd.Dir = "/"
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
	out, err := cmd.Output()
	if _, rejected := errors.AsType[*exec.ExitError](err); rejected {
		return nil, false
	}
	if err != nil {
		g.t.Fatal(err)
	}
	for item := range strings.FieldsFuncSeq(string(out), func(r rune) bool { return r == 0 }) {
		key, value, hasValue := strings.Cut(item, "\n")
		if !hasValue {
			value = "true"
		}
		settings = append(settings, key+"="+value)
	}
	return settings, true
}

// compare fails the test if ParseConfig and git disagree, and reports whether git accepts the text.
func (g *realGit) compare(text string) bool {
	g.t.Helper()
	want, accepted := g.list(text)
	config, err := ParseConfig(text)
	if (err == nil) != accepted {
		g.t.Errorf("%q: got the error %v, but git accepts it: %t", text, err, accepted)
	} else if accepted && !slices.Equal(listing(config, g.legacy), want) {
		g.t.Errorf("%q:\n got %q\n git %q", text, listing(config, g.legacy), want)
	}
	return accepted
}

func listing(config *Config, legacy bool) (settings []string) {
	for _, s := range config.Settings {
		if legacy {
			s.Value = s.legacyValue
		}
		settings = append(settings, s.String()+"="+s.Value)
	}
	return settings
}

func TestOddConfigsParseAsInGit(t *testing.T) {
	reference := newRealGit(t)
	for name, c := range oddConfigs {
		if got := listing(parse(t, c.text), false); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		reference.compare(c.text)
	}
}

func TestBrokenConfigsAreRejectedAsInGit(t *testing.T) {
	reference := newRealGit(t)
	for text, line := range brokenConfigs {
		_, err := ParseConfig(text)
		if syntax, ok := errors.AsType[*SyntaxError](err); !ok || syntax.Line != line {
			t.Errorf("%q: got %v, want a syntax error in line %d", text, err, line)
		}
		reference.compare(text)
	}
}

func TestANULCannotDisguiseAKey(t *testing.T) {
	parse(t, "[core \"fsmonitor\"]\nx = evil\n") // the control
	const disguised = "[core \"fsmonitor\x00\"]\nx = evil\n"
	if config, err := ParseConfig(disguised); err == nil {
		byGit, _ := newRealGit(t).list(disguised)
		t.Errorf("got %q, and git reads %q", listing(config, false), byGit)
	}
}

// randomConfig returns a mostly valid file. It never puts a NUL in a subsection, which ParseConfig rejects on purpose.
func randomConfig(r *rand.Rand) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	var text strings.Builder
	text.WriteString(pick("", "", "\ufeff"))
	for range 1 + r.IntN(5) {
		text.WriteString(pick("", "", " ", "\t", "\r"))
		switch r.IntN(7) {
		case 0, 1:
			text.WriteString("[" + pick("a", "Core", "a.B", "a.", ".", "1-", ""))
			text.WriteString(pick("", "", ` "S"`, ` ""`, "\t\r\"x.y\"", ` "\"\\\q]"`) + "]" + pick("", "\n", "\r\n"))
			continue
		case 2:
			text.WriteString(pick("#", ";", "k", "K-1 "))
		default:
			text.WriteString(pick("k", "Key", "k2") + pick("=", " = ", "\t="))
			for range r.IntN(6) {
				text.WriteString(pick("v", "é", " ", "\t", "\r", "\f", "\x00", `""`, "\" \t#\"", `\n`, `\\`, `\"`,
					"\\\n", "\\\r\n", "#", ";", "=", "[a]"))
			}
		}
		text.WriteString(pick("\n", "\n", "\r\n", "\r\r\n", ""))
	}
	if r.IntN(2) == 0 {
		return text.String()
	}
	at := r.IntN(text.Len() + 1)
	return text.String()[:at] + pick(`"`, `\`, "\n", "\r", " ", "]", ".", "_", "\xef") + text.String()[at:]
}

func TestRandomConfigsParseAsInGit(t *testing.T) {
	const seeds = 500
	reference := newRealGit(t)
	accepted := 0
	for seed := range uint64(seeds) {
		if reference.compare(randomConfig(rand.New(rand.NewPCG(seed, 0)))) {
			accepted++
		}
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
	if accepted < seeds/4 || accepted > seeds*3/4 {
		t.Errorf("git accepts %d of %d files, so one outcome is hardly tested", accepted, seeds)
	}
}

func FuzzFormatKeepsEverySetting(f *testing.F) {
	for _, c := range oddConfigs {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		config, err := ParseConfig(text)
		if err != nil {
			return
		}
		again := parse(t, Format(config.Settings))
		for _, legacy := range []bool{false, true} {
			if want := listing(config, false); !slices.Equal(listing(again, legacy), want) {
				t.Errorf("%q became %q", want, listing(again, legacy))
			}
		}
	})
}
