package text_test

import (
	"os/exec"
	"testing"

	"sbx/internal/model/text"
)

func TestTerminalControlsAreEscaped(t *testing.T) {
	const hostile = "é\x1b]52;c;x\a\r\n\t\u009b\u202e\xff"
	if got, want := text.Line(hostile), `é\x1b]52;c;x\a\r\n\t\u009b\u202e\xff`; got != want {
		t.Errorf("Line gives %s", got)
	}
	if got, want := text.Block(hostile), `é\x1b]52;c;x\a\r`+"\n\t"+`\u009b\u202e\xff`; got != want {
		t.Errorf("Block gives %s", got)
	}
}

func TestAShellReadsQuotedWordsBack(t *testing.T) {
	for _, word := range []string{"", "plain", "a b", "it's", "$HOME `id` \\ \"", "a\nb", "~", "*", "a;b", "\xff"} {
		out, err := exec.Command("sh", "-c", "printf %s, "+text.Shell(word, word)).Output()
		if err != nil || string(out) != word+","+word+"," {
			t.Errorf("%q comes back as %q, %v", word, out, err)
		}
	}
}

func TestSize(t *testing.T) {
	for bytes, want := range map[uint64]string{0: "0B", 1023: "1023B", 1536: "1.5K", 8 << 30: "8G", 1 << 50: "1024T"} {
		if got := text.Size(bytes); got != want {
			t.Errorf("%d gives %s, want %s", bytes, got, want)
		}
	}
}

func TestATypedWordIsPrintableAndBashReadsItBack(t *testing.T) {
	for _, word := range []string{"plain", "a b", "it's é", "a\n1'\\n", "\x1b[0m\u202e\xff!"} {
		typed := text.Typed(word)
		out, err := exec.Command("bash", "-c", "printf %s "+typed).Output()
		if err != nil || string(out) != word || text.Line(typed) != typed {
			t.Errorf("%q is typed as %s, and comes back as %q, %v", word, typed, out, err)
		}
	}
}
