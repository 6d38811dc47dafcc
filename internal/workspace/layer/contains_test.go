package layer

import (
	"strings"
	"testing"
)

func TestContainsEdits(t *testing.T) {
	lines := func(letters string) (text []byte) {
		for _, letter := range []byte(letters) {
			text = append(text, letter, '\n')
		}
		return text
	}
	// Each has the start's version, the user's and the sandbox's, with a letter for each line.
	for versions, want := range map[string]bool{
		"ab abu abus":     true,
		"ab abu sabu":     true,
		" u us":           true,
		"abc ac asc":      true,
		"abc aUc aUS":     true,
		"abcd bcda bcdas": true,
		"ab abu abs":      false,
		" u s":            false,
		"abc ab abcs":     false,
		"abc aUc aSc":     false,
		"abcd bcda abcds": false,
		"aa aaa aas":      false,
		"a a\x00 a\x00s":  false,
	} {
		v := strings.Split(versions, " ")
		if got := containsEdits(lines(v[0]), lines(v[1]), lines(v[2])); got != want {
			t.Errorf("%q: got %t", versions, got)
		}
	}
}
