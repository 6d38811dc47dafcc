package rules

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"sbx/internal/model/plan"
)

// outermost returns the shortest leading part of a path that one of the patterns matches, or "".
func outermost(patterns []Pattern, path string) (found string) {
	for _, p := range patterns {
		if matched, _ := p.match(path); matched != "" && (found == "" || len(matched) < len(found)) {
			found = matched
		}
	}
	return found
}

func TestMatch(t *testing.T) {
	for _, c := range []struct{ pattern, path, want string }{
		{"a", "/p/a", "/p/a"},
		{"a", "/p/a/b/c", "/p/a"},
		{"a", "/p/ab", ""},
		{"a", "/p/b/a", ""},
		{"a", "/pa", ""},
		{"a", "/p", ""},
		{"./a/", "/p/a", "/p/a"},
		{".", "/p/a", "/p"},
		{"*.pem", "/p/.pem", "/p/.pem"},
		{"*.pem", "/p/a/b.pem", ""},
		{"**/*.pem", "/p/a/b.pem/c.pem", "/p/a/b.pem"},
		{"a/**", "/p/a/b", "/p/a"},
		{"a/**/b", "/p/a/b", "/p/a/b"},
		{"app/[id]/key", "/p/app/[id]/key", "/p/app/[id]/key"},
		{"app/[id]/key", "/p/app/d/key", "/p/app/d/key"},
		{`a\*`, "/p/a*", "/p/a*"},
		{`a\*`, "/p/ab", ""},
		{"{a/b,c}/d", "/p/a/b/d", "/p/a/b/d"},
		{"{a/b,c}/d", "/p/a/d", ""},
		{"{a,{b/c,d}}", "/p/b/c", "/p/b/c"},
		{"{secrets/,keys/}", "/p/keys/id", "/p/keys"},
		{"{a/b,}", "/p/c", ""},
		{"{**,x}/key", "/p/a/b/key", "/p/a/b/key"},
		{"/etc/*.conf", "/etc/a.conf", "/etc/a.conf"},
		{"/etc/*.conf", "/p/etc/a.conf", ""},
		{"/**", "/etc", "/"},
	} {
		if got := outermost(compile("/p", Strict, []string{c.pattern}), c.path); got != c.want {
			t.Errorf("%s matches %q of %s, want %q", c.pattern, got, c.path, c.want)
		}
	}
}

// Patterns are made of these. There is no wildcard that can match a slash, and no part that only its own text matches.
var (
	someNames = []string{"a", "b", "ab", ".a", "a.b"}
	someParts = append([]string{
		"*", "**", "?", "a*", "*b", "[ab]", "{a,b}", "{,.}a", "{a/b,ab}", "{a,{b/*,.a}}", "{**/a,b}", "{**,a}", `\a`,
	}, someNames...)
)

// pick joins one of the choices for each of the first few bytes.
func pick(choices []string, data []byte, most int) string {
	var picked []string
	for _, b := range data[:min(len(data), most)] {
		picked = append(picked, choices[int(b)%len(choices)])
	}
	return strings.Join(picked, "/")
}

// checkAgainstDoublestar compares with doublestar.Match, which is tried on each leading part of the path.
func checkAgainstDoublestar(t *testing.T, patternData, pathData []byte) {
	t.Helper()
	// The last part is a name, because doublestar is not consistent about whether "a/**" matches "a".
	text := filepath.Join(pick(someParts, patternData, 4), "a")
	path := filepath.Join("/p", pick(someNames, pathData, 8))
	patterns := compile("/p", Strict, []string{text})
	want := ""
	for dir := path; dir != "/p"; dir = filepath.Dir(dir) {
		if matchesWhole(text, strings.TrimPrefix(dir, "/p/")) {
			want = dir
		}
	}
	if got := outermost(patterns, path); got != want {
		t.Fatalf("%s matches %q of %s, but doublestar matches %q", text, got, path, want)
	}
	for dir := filepath.Dir(want); want != "" && dir != "/"; dir = filepath.Dir(dir) {
		if !slices.ContainsFunc(patterns, func(p Pattern) bool { return p.continues(dir) }) {
			t.Fatalf("%s matches %s, but a scan would not enter %s", text, want, dir)
		}
	}
}

// matchesWhole gives doublestar each alternative by itself, because it does not go back to a "**" before braces.
func matchesWhole(pattern, path string) bool {
	alternatives := firstBraces(pattern)
	if alternatives == nil {
		return doublestar.MatchUnvalidated(pattern, path)
	}
	return slices.ContainsFunc(alternatives, func(each string) bool { return matchesWhole(each, path) })
}

func TestMatchAgreesWithDoublestar(t *testing.T) {
	random := rand.NewChaCha8([32]byte{7})
	for i := range 5000 {
		pattern, path := make([]byte, i%5), make([]byte, i%7)
		_, _ = random.Read(pattern)
		_, _ = random.Read(path)
		checkAgainstDoublestar(t, pattern, path)
	}
}

func FuzzMatchAgreesWithDoublestar(f *testing.F) {
	f.Add([]byte{1, 8}, []byte{2, 0, 1, 0})
	f.Add([]byte{11, 9, 1}, []byte{0, 0, 1, 3, 0})
	f.Fuzz(checkAgainstDoublestar)
}

func TestTooManyAlternativesNeverExposeMore(t *testing.T) {
	many := strings.Repeat("{a/b,c}", 12)
	named := strings.Repeat("c", 12)
	for prefix, name := range map[string]string{"": "", "dir/x": "dir/x", `\{`: "{", "[{]": "{", "**/": "a/b/"} {
		r := New("/p", plan.Guard{Hide: []string{prefix + many}})
		if level, _ := r.Hidden("/p/"+name+named, false); level != Strict {
			t.Errorf("after %q, a file that the pattern names is not hidden", prefix)
		}
	}
	r := project(plan.Guard{Reveal: []string{many}, Unprotect: []string{many}})
	if level, _ := r.Hidden("/p/.env", false); level == None || r.Protected("/p/.envrc").Level == None {
		t.Error("an exception applies to files that it does not name")
	}
}

func FuzzCompileEndsWithFewPatterns(f *testing.F) {
	for _, seed := range []string{
		"{a/b,c}", "{", "}{/", "{/}", `\{a/b,c}`, "[{]/,}", "{{{{a/b}}}}", "{**}", strings.Repeat("{a/b,c}", 64),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) > 512 {
			t.Skip()
		}
		for _, level := range []Level{None, Strict} {
			// The last braces to be expanded may have an alternative for each byte.
			patterns := compile("/p", level, []string{text})
			if len(patterns) > maxAlternatives+len(text) {
				t.Fatalf("%q stands for %d patterns", text, len(patterns))
			}
			for _, p := range patterns {
				if slices.Contains(p.Parts, "") {
					t.Fatalf("%q gives the parts %q, which no path has", text, p.Parts)
				}
			}
		}
	})
}
