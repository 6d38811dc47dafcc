package gitconfig

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

var samples = []string{
	"[user]\n\tname = Ada Example\n\tEmail=ada@example.com # work\n",
	"\ufeff[User]\r\nname = \"  Ada ; \" E\\\r\n x  \r\n",
	"[core] bare\n; comment\n[a.B]\nc-1 =\n[a \"B \\\"c\\\\\"]d = \\t\\n\\\"",
	"[includeIf \"gitdir:~/my work/\"]path=é \"\" ",
	"[a]\nb = \"open\n",
	"[a]\nb = \\q\n",
	"[a\nb = c\n",
	"[a]\n1b = c\n",
	"[a]\nb c\n",
}

func TestParseAgreesWithGit(t *testing.T) {
	for _, sample := range samples {
		git := exec.CommandContext(t.Context(), "git", "config", "--file", "-", "--list", "--null")
		git.Stdin = strings.NewReader(sample)
		out, gitErr := git.Output()
		var want, got []string
		for item := range strings.SplitSeq(strings.TrimSuffix(string(out), "\x00"), "\x00") {
			if !strings.Contains(item, "\n") {
				item += "\ntrue"
			}
			want = append(want, item)
		}
		entries, err := Parse([]byte(sample))
		for _, e := range entries {
			got = append(got, fmt.Sprint(e.Key(), "\n", e.Value))
		}
		if (err == nil) != (gitErr == nil) || (err == nil && !slices.Equal(got, want)) {
			t.Errorf("%q: got %q, %v; git has %q, %v", sample, got, err, want, gitErr)
		}
	}
}

func FuzzFormatKeepsEveryEntry(f *testing.F) {
	for _, sample := range samples {
		f.Add([]byte(sample))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, _ := Parse(data)
		if again, err := Parse(Format(entries)); err != nil || !slices.Equal(again, entries) {
			t.Errorf("%q became %q, %v", entries, again, err)
		}
	})
}
