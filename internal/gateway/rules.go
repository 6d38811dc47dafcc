package gateway

import (
	"io"
	"os"
	"sync"

	"sbx/internal/gateway/verdict"
	"sbx/internal/model/plan"
	"sbx/internal/proto/wire"
)

// rulesFile follows the file of rules, which the backend replaces by rename.
type rulesFile struct {
	path string

	mu     sync.Mutex
	policy *verdict.Policy
	// file stays open, so that its successor cannot be given the same inode.
	file *os.File
	info os.FileInfo
}

// current returns the rules as they are now. If they cannot be read, they allow nothing.
func (r *rulesFile) current() *verdict.Policy {
	info, err := os.Stat(r.path)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil && r.info != nil && os.SameFile(info, r.info) && info.Size() == r.info.Size() && info.ModTime().Equal(r.info.ModTime()) {
		return r.policy
	}
	if err := r.load(); err != nil {
		r.info, r.policy = nil, verdict.Closed("the rules cannot be read: "+err.Error())
	}
	return r.policy
}

func (r *rulesFile) load() (err error) {
	if r.file != nil {
		r.file.Close()
	}
	if r.file, err = os.Open(r.path); err != nil {
		return err
	}
	if r.info, err = r.file.Stat(); err != nil {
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
