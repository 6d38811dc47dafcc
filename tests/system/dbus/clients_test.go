//go:build system

// These tests use sbxd without sbxctl, as another program would: through busctl and Python's jeepney.
package dbus_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"sbx/tests/bed"
)

// client calls a method whose arguments are strings, lists of strings and options, and prints the reply as plain JSON.
type client func(u *bed.User, method string, args ...any) bed.Result

// option is an entry of a{sv}: a name, a signature and the values, of which there is one unless it is an array.
type option []string

func eachClient(t *testing.T, test func(t *testing.T, u *bed.User, call client)) {
	t.Helper()
	t.Parallel()
	for name, call := range map[string]client{"busctl": busctl, "jeepney": jeepney} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, bed.NewUser(t), call)
		})
	}
}

func signature(args []any) (text string) {
	for _, arg := range args {
		switch arg.(type) {
		case string:
			text += "s"
		case []string:
			text += "as"
		case []option:
			text += "a{sv}"
		}
	}
	return text
}

func busctl(u *bed.User, method string, args ...any) bed.Result {
	words := []string{method, signature(args)}
	for _, arg := range args {
		switch arg := arg.(type) {
		case string:
			words = append(words, arg)
		case []string:
			words = append(append(words, strconv.Itoa(len(arg))), arg...)
		case []option:
			words = append(words, strconv.Itoa(len(arg)))
			for _, o := range arg {
				words = append(words, o[:2]...)
				if o[1][0] == 'a' {
					words = append(words, strconv.Itoa(len(o[2:])))
				}
				words = append(words, o[2:]...)
			}
		}
	}
	return u.Sh(`set -o pipefail
		busctl --json=short -- call io.sbx.Manager1 /io/sbx/Manager1 io.sbx.Manager1 "$@" |
		jq '.data[0] | walk(if type == "object" and keys == ["data", "type"] then .data else . end)'`, words...)
}

var python = bed.Source("tests/system/dbus/testdata/client.py")

func jeepney(u *bed.User, method string, args ...any) bed.Result {
	var literals string
	for _, arg := range args {
		switch arg := arg.(type) {
		case string:
			literals += literal("s", arg)
		case []string:
			literals += literal("as", arg...)
		case []option:
			literals += "{"
			for _, o := range arg {
				literals += fmt.Sprintf("%q: (%q, %s), ", o[0], o[1], literal(o[1], o[2:]...))
			}
			literals += "}"
		}
		literals += ", "
	}
	return u.Run(python, method, signature(args), "["+literals+"]")
}

// literal writes values of a D-Bus type in Python.
func literal(kind string, values ...string) string {
	switch kind[0] {
	case 'a':
		var items []string
		for _, value := range values {
			items = append(items, literal(kind[1:], value))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case 's':
		return strconv.Quote(values[0])
	}
	return values[0]
}

func (call client) start(u *bed.User, project, script string, options ...option) (id string) {
	call(u, "Start", project, []string{"bash", "-c", script}, options).OK().JSON(&id)
	return id
}

func (call client) get(u *bed.User, id string) (fields map[string]any) {
	call(u, "Get", id).OK().JSON(&fields)
	return fields
}

func (call client) ends(t *testing.T, u *bed.User, id string, status float64) {
	t.Helper()
	bed.Eventually(t, "the end of "+id, func() bool { return call.get(u, id)["state"] == "exited" })
	if fields := call.get(u, id); fields["exit_status"] != status {
		t.Fatalf("want the status %v in %v", status, fields)
	}
}

// listen prints each of sbxd's signals that the user gets, with its arguments as JSON.
func listen(t *testing.T, u *bed.User) *bed.Process {
	t.Helper()
	return bed.Begin(t, u.Command(python)).WaitFor("listening")
}
