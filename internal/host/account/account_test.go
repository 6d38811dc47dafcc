package account

import (
	"errors"
	"os"
	"strings"
	"testing"
)

func TestRootIsFoundAndAStrangerIsNot(t *testing.T) {
	if root, err := ByID(0); err != nil || root.Name != "root" {
		t.Errorf("uid 0 is %+v, %v", root, err)
	}
	if _, err := ByName("no such user"); !errors.Is(err, ErrUnknown) {
		t.Errorf("a stranger gives %v", err)
	}
}

func TestEachLocalUserIsWhoGetentSays(t *testing.T) {
	passwd, err := os.ReadFile("/etc/passwd")
	if err != nil {
		t.Fatal(err)
	}
	compared := 0
	for line := range strings.Lines(string(passwd)) {
		fields := strings.Split(line+"::", ":")
		if entry, found := localEntry(fields[2]); found {
			compared++
			if want, err := getent("passwd", fields[2]); strings.TrimSpace(entry) != strings.TrimSpace(want) || err != nil {
				t.Errorf("got %q, and getent gives %q, %v", entry, want, err)
			}
		}
	}
	if compared == 0 {
		t.Skip("this machine does not look in /etc/passwd first")
	}
}

func TestTheFileCountsOnlyIfItComesFirst(t *testing.T) {
	for nsswitch, want := range map[string]bool{
		"passwd: files": true,
		"# passwd: ldap\npasswd:\tfiles systemd sss # [local] first\ngroup: sss\n": true,
		"":                                     false,
		"group: files":                         false,
		"passwd:":                              false,
		"passwd: sss files":                    false,
		"passwd: compat":                       false,
		"passwd: files [SUCCESS=continue] sss": false,
		"passwd: files\npasswd: ldap":          false,
		"passwd: files\n passwd:ldap":          false,
	} {
		if got := filesComeFirst(nsswitch); got != want {
			t.Errorf("%q gives %v", nsswitch, got)
		}
	}
}

const entry = "zoë:x:1000:1000:Zoë,,,:/home/zoë:/bin/bash\n"

func TestAnEntryCountsOnlyAfterPlainLines(t *testing.T) {
	for before, want := range map[string]bool{
		"": true, "root:x:0:0::/root:/bin/sh\n": true, "other:x:100:1000::/:\n": true,
		"+::::::\n": false, "\n": false, "#old:x:1000:1000::/:\n": false, " a:x:1000:1000::/:\n": false,
		"a:x:01000:1000::/:\n": false, "a:x: 1000:1000::/:\n": false, "a:x:1000:1000\n": false, "a:x:1000:::/:\n": false,
	} {
		if got, found := findEntry(before+entry+"second:x:1000:1000::/:\n", "1000"); found != want || (found && got != entry) {
			t.Errorf("after %q: %q, %v", before, got, found)
		}
	}
}

func FuzzLocalFiles(f *testing.F) {
	f.Add("passwd: files\n" + entry)
	f.Add(entry)
	f.Fuzz(func(t *testing.T, text string) {
		if filesComeFirst(text) && !strings.Contains(text, "files") {
			t.Error("the file is not named")
		}
		if line, found := findEntry(text, "1000"); found {
			if user, err := parseUser(line); err != nil || user.UID != 1000 {
				t.Errorf("%q is %+v, %v", line, user, err)
			}
		}
	})
}
