package account

import (
	"os"
	"strings"
)

// localEntry returns what getent would for this uid, if the system looks in /etc/passwd first and finds it there.
// That spares each start a process. Any other user, and anything unusual in either file, is left to getent.
func localEntry(uid string) (string, bool) {
	if sources, err := os.ReadFile("/etc/nsswitch.conf"); err != nil || !filesComeFirst(string(sources)) {
		return "", false
	}
	users, err := os.ReadFile("/etc/passwd")
	if err != nil {
		return "", false
	}
	return findEntry(string(users), uid)
}

func filesComeFirst(nsswitch string) bool {
	seen := false
	for line := range strings.Lines(nsswitch) {
		line, _, _ = strings.Cut(line, "#")
		if !strings.HasPrefix(strings.TrimSpace(line), "passwd") {
			continue
		}
		// An action in brackets can make the search go on after a success.
		words := strings.Fields(line)
		if seen || len(words) < 2 || words[0] != "passwd:" || words[1] != "files" || strings.Contains(line, "[") {
			return false
		}
		seen = true
	}
	return seen
}

// findEntry gives up at the first line that is not plain, since the C library may read it as this user's.
func findEntry(passwd, uid string) (string, bool) {
	for line := range strings.Lines(passwd) {
		fields := strings.Split(line, ":")
		if len(fields) != 7 || fields[0] == "" || strings.ContainsAny(line[:1], "+-# \t") || !isNumber(fields[2]) || !isNumber(fields[3]) {
			break
		}
		if fields[2] == uid {
			return line, true
		}
	}
	return "", false
}

func isNumber(text string) bool {
	return text == "0" || (text != "" && len(text) < 10 && text[0] != '0' && strings.Trim(text, "0123456789") == "")
}
