// Command tasks runs shell commands side by side, each in the worktree of its branch. It prints each one's status,
// changes and output, and fails if any of them did.
//
//	go run ./examples/dbus PROJECT BRANCH=COMMAND...
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
	"golang.org/x/sync/errgroup"
)

const api = "io.sbx.Manager1"

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: tasks PROJECT BRANCH=COMMAND...")
	}
	bus, err := dbus.ConnectSystemBus()
	if err != nil {
		log.Fatal(err)
	}
	sbx := bus.Object(api, "/io/sbx/Manager1")
	var tasks errgroup.Group
	for _, task := range os.Args[2:] {
		branch, command, _ := strings.Cut(task, "=")
		tasks.Go(func() error { return run(sbx, os.Args[1], branch, command) })
	}
	if err := tasks.Wait(); err != nil {
		log.Fatal(err)
	}
}

func run(sbx dbus.BusObject, project, branch, command string) error {
	from, to, err := os.Pipe()
	if err != nil {
		return err
	}
	defer from.Close()
	pipe := dbus.UnixFD(to.Fd())
	options := map[string]any{"worktree": branch, "timeout": "30m", "stdout": pipe, "stderr": pipe}
	var id string
	err = sbx.Call(api+".Start", 0, project, []string{"sh", "-c", command}, options).Store(&id)
	to.Close() // or the output would never end
	if err != nil {
		return err
	}
	output, err := io.ReadAll(from)
	if err != nil {
		return err
	}
	status, err := wait(sbx, id)
	if err != nil {
		return err
	}
	changed, err := changes(sbx, id)
	if err != nil {
		return err
	}
	fmt.Printf("== %s: status %d\n%s%s", branch, status, changed, output)
	if status != 0 {
		return fmt.Errorf("%s failed", branch)
	}
	return nil
}

// wait rarely has to, since the output ends just before the run. tasks.py follows the signal Exited instead.
func wait(sbx dbus.BusObject, id string) (status int32, err error) {
	for ; ; time.Sleep(100 * time.Millisecond) {
		var record map[string]any
		err := sbx.Call(api+".Get", 0, id).Store(&record)
		if status, ended := record["exit_status"].(int32); ended || err != nil {
			return status, err
		}
	}
}

func changes(sbx dbus.BusObject, id string) (lines string, err error) {
	var text string
	if err := sbx.Call(api+".Changes", 0, id).Store(&text); err != nil {
		return "", err
	}
	var list struct {
		Files []struct{ Change, Path string }
	}
	err = json.Unmarshal([]byte(text), &list)
	for _, file := range list.Files {
		lines += fmt.Sprintf("%s %q\n", file.Change, file.Path)
	}
	return lines, err
}
