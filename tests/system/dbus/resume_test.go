//go:build system

package dbus_test

import (
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

func TestStartResumesALayer(t *testing.T) {
	t.Parallel()
	u, call := bed.NewUser(t), client(busctl)
	p := u.Project("demo", runs.Offline)
	first := call.start(u, "demo", "echo one > new", option{"review", "b", "1"})
	call.ends(t, u, first, 0)
	call.ends(t, u, call.start(u, "demo", "echo two >> new", option{"resume", "s", first}), 0)
	u.Sbxctl("apply", first).OK()
	p.Outside("cat new").Prints("one\ntwo")
	jeepney(u, "Start", "demo", []string{"true"}, []option{{"resume", "s", first}}).
		Fails().Has("io.sbx.Error.NotFound: ")
}
