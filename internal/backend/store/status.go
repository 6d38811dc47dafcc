package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"sbx/internal/host/atomicfile"
	"sbx/internal/host/audit"
	"sbx/internal/model/record"
)

// verifiedDir has a file for each user. Its name includes the format's version.
func (s Store) verifiedDir() string { return filepath.Join(s.State, "verified.v1") }

// Verified logs and keeps a result of `sbxctl verify`. The caller vouches only for its user and its digest.
func (s Store) Verified(v record.Verification, backend string) error {
	v.Time, v.Backend, v.Release = record.Now(), backend, record.Release
	audit.Verify(v)
	data, err := json.Marshal(v)
	if err == nil {
		err = os.MkdirAll(s.verifiedDir(), 0o700)
	}
	if err == nil {
		err = atomicfile.Write(filepath.Join(s.verifiedDir(), number(v.UID)), data, atomicfile.Options{Perm: 0o600})
	}
	if err != nil {
		return fmt.Errorf("cannot keep the result: %w", err)
	}
	return nil
}

// LastVerify returns the newest result that the user may see, or nil: root's or their own, and for root anyone's.
func (s Store) LastVerify(uid uint32) (last *record.Verification) {
	files := []string{number(0), number(uid)}
	if uid == 0 {
		files, _ = names(s.verifiedDir())
	}
	for _, name := range files {
		var v record.Verification
		data, err := os.ReadFile(filepath.Join(s.verifiedDir(), name))
		if err == nil && json.Unmarshal(data, &v) == nil {
			last = last.Newer(&v)
		}
	}
	return last
}

// Behind counts the sandboxes whose network is cut, or whose rules come from another administrator's policy.
func (s Store) Behind(adminDigest string) (count int, err error) {
	running, err := s.Find(s.Users(), false)
	for _, r := range running {
		live, statErr := os.Stat(s.LiveDir(r.ID))
		rules, readErr := s.readRules(r.ID)
		switch {
		case errors.Is(errors.Join(statErr, readErr), os.ErrNotExist): // it has just ended, or has no gateway
		case statErr != nil, readErr != nil, live.Mode().Perm() != liveMode, rules.Bounds.Digest != adminDigest:
			count++
		}
	}
	return count, err
}
