package gateway

import (
	"io"
	"os"
	"sync"

	"sbx/internal/gateway/verdict"
	"sbx/internal/model/plan"
	"sbx/internal/proto/wire"
)

// rulesFile reloads the rules whenever the backend replaces their file, which it does by rename.
type rulesFile struct {
	path string

	mu     sync.Mutex
	policy *verdict.Policy
	// file stays open, so that its replacement cannot reuse the inode number.
	file *os.File
	info os.FileInfo
}

// current returns the rules as they are now. If they cannot be read, they allow nothing.
func (r *rulesFile) current() *verdict.Policy {
	info, err := os.Stat(r.path)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil && r.info != nil && unchanged(info, r.info) {
		return r.policy
	}
	if err := r.load(); err != nil {
		r.info = nil
		r.policy = verdict.DenyAll("the rules cannot be read: " + err.Error())
	}
	return r.policy
}

func unchanged(a, b os.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func (r *rulesFile) load() (err error) {
	if r.file != nil {
		r.file.Close()
	}
	r.file, err = os.Open(r.path)
	if err != nil {
		return err
	}
	r.info, err = r.file.Stat()
	if err != nil {
		return err
	}
	data, err := io.ReadAll(io.LimitReader(r.file, wire.MaxSize))
	if err != nil {
		return err
	}
	var rules plan.Rules
	if err := wire.Unmarshal(data, &rules); err != nil {
		return err
	}
	r.policy, err = verdict.Compile(rules)
	return err
}
