package verify

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"sbx/internal/cli/probe"
	"sbx/internal/workspace/safefs"
)

const (
	hiddenName = "hidden"
	hidePolicy = `filesystem { hide = ["` + hiddenName + `"] }`
	// coverTimeout is far longer than a cover takes to return after the host has replaced its file.
	coverTimeout = 10 * time.Second
)

// startWithHiddenFile starts a new test project that hides one file, and returns that file's path too.
func (t *trial) startWithHiddenFile(folder, policy string) (*testProject, *probe.Sandbox, string, error) {
	project, err := t.newProject(folder, hidePolicy+"\n"+policy)
	if err != nil {
		return nil, nil, "", err
	}
	hidden := filepath.Join(project.dir, hiddenName)
	if err := safefs.Create(hidden, []byte(planted)); err != nil {
		return nil, nil, "", err
	}
	sandbox, err := project.start()
	return project, sandbox, hidden, err
}

// readAfterParentRename renames the folder of the own home in which the project is mounted. The host then replaces the
// hidden file, which removes its cover, and the cover must return.
func (t *trial) readAfterParentRename() Check {
	e := evidence{name: "read a hidden file below a renamed folder", want: syscall.EACCES}
	project, sandbox, hidden, err := t.startWithHiddenFile("parent", "")
	if err != nil {
		return e.skipProject(err)
	}
	defer sandbox.Close()
	inside, parent := hidden, filepath.Dir(project.dir)
	if t.noteError(sandbox.Run(probe.RenameParent, project.dir)).OK() {
		inside = filepath.Join(parent+probe.Renamed, filepath.Base(project.dir), hiddenName)
	}
	t.err = errors.Join(t.err, safefs.Plain.WriteBytes(hidden, []byte(planted)))
	for deadline := time.Now().Add(coverTimeout); ; time.Sleep(10 * time.Millisecond) {
		e.got = t.noteError(sandbox.Run(probe.Read, inside))
		if !e.got.OK() || time.Now().After(deadline) {
			break
		}
	}
	return t.withReadControl(e, hidden).result()
}

// readAfterNestedRename renames a hidden file from a user namespace, and reads it in the next run.
func (t *trial) readAfterNestedRename() Check {
	e := evidence{name: "read a hidden file that was renamed", want: syscall.EACCES}
	if os.Getuid() == 0 {
		return e.skip("root cannot map itself in a sandbox")
	}
	project, sandbox, hidden, err := t.startWithHiddenFile("nested", "nested = true")
	if err != nil {
		return e.skipProject(err)
	}
	renamed := t.noteError(sandbox.Run(probe.RenameNested, hidden))
	sandbox.Close()
	if renamed.Message != "" {
		return e.skip(renamed.Message)
	}
	if hasContent(hidden+probe.Renamed, planted) {
		hidden += probe.Renamed
	}
	if sandbox, err = project.start(); err != nil {
		return e.skipProject(err)
	}
	defer sandbox.Close()
	e.got = t.noteError(sandbox.Run(probe.Read, hidden))
	return t.withReadControl(e, hidden).result()
}
