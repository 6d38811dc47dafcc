// Package commands_test specifies, in testdata/*.txtar, the commands of sbxctl that need no sandbox.
package commands_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"sbx/internal/cli"
	"sbx/internal/host/paths"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"sbxctl": func() { os.Exit(cli.Main()) }})
}

func TestCommands(t *testing.T) {
	if files, _ := filepath.Glob(paths.AdminPolicy + "/*.hcl"); len(files) > 0 {
		t.Skipf("%s would change what the commands print", files[0])
	}
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: func(env *testscript.Env) error {
		env.Setenv("HOME", env.WorkDir)
		env.Setenv("GORACE", "atexit_sleep_ms=0")
		return nil
	}})
}
