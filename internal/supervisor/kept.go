package supervisor

import (
	"fmt"
	"os"
	"path/filepath"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/proto/wire"
	"sbx/internal/workspace/jobfiles"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
)

// keptOutput is a job's output file in one of its writable folders, where a sandbox could remove or replace it.
type keptOutput struct {
	id, path string
	store    layer.Store
	// content can be read after the file has lost its name.
	content *os.File
	entry   safefs.Entry
}

// keepOutput returns nil for a file that lies anywhere else.
func keepOutput(p *plan.Plan, file *os.File) (*keptOutput, error) {
	relayed, exposed := jobfiles.Relay(p, file)
	entry := safefs.Plain.Stat(relayed.Path)
	if !exposed || entry.Inode != relayed.Inode {
		return nil, nil
	}
	k := &keptOutput{id: p.ID, path: relayed.Path, store: layer.Store(p.Guard.Found.Store), entry: entry}
	k.content, _ = os.Open(fmt.Sprintf("/proc/self/fd/%d", wire.Descriptor(file)))
	return k, jobfiles.Begin(k.store, k.id, k.path, entry)
}

// finish leaves the output at its path, as after a `git clean -x`. A file that has taken its place may be the user's,
// so the output then goes beside it, and the error says so.
func (k *keptOutput) finish() error {
	if k == nil {
		return nil
	}
	defer k.content.Close()
	defer jobfiles.Expire(k.store)
	now := safefs.Plain.Stat(k.path)
	if now.IsFile() && now.Inode == k.entry.Inode {
		_ = jobfiles.End(k.store, k.id, k.path, now) // Begin's entry serves this run
		return nil
	}
	path := k.path
	if now.IsFile() || now.IsDir() {
		path += "." + k.id
	}
	_ = safefs.MkdirPrivate(filepath.Dir(path)) // the write says what is wrong
	if err := safefs.Plain.Write(path, k.entry.Perm(), k.content); err != nil {
		return fmt.Errorf("%s was removed or replaced, and cannot be written again: %s", text.Line(k.path), err.Error())
	}
	_ = jobfiles.End(k.store, k.id, path, safefs.Plain.Stat(path)) // or it is listed as a change
	if path != k.path {
		return fmt.Errorf("%s was replaced during the run, so the output is in %s", text.Line(k.path), text.Line(path))
	}
	return nil
}
