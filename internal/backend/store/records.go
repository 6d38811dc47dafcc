package store

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/control"
	"sbx/internal/proto/launch"
)

const maxRecordSize = 1 << 20

// Users lists the users who have records.
func (s Store) Users() []uint32 {
	folders, _ := names(filepath.Join(s.State, "records"))
	var uids []uint32
	for _, folder := range folders {
		if uid, err := strconv.ParseUint(folder, 10, 32); err == nil {
			uids = append(uids, uint32(uid))
		}
	}
	return uids
}

// Get finds a record among those of the users.
func (s Store) Get(users []uint32, id string) (record.Record, error) {
	for _, uid := range users {
		if !plan.ValidID(id) {
			break
		}
		if r, err := s.read(uid, id); !errors.Is(err, os.ErrNotExist) {
			return r, err
		}
	}
	return record.Record{}, NoSandbox(id)
}

func (s Store) read(uid uint32, id string) (record.Record, error) {
	file, err := os.Open(s.recordPath(uid, id))
	if err != nil {
		return record.Record{}, err
	}
	defer file.Close()
	// The lock is tried first. If it is free, the supervisor has written everything that it will write.
	alive := errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
	data, err := io.ReadAll(io.LimitReader(file, maxRecordSize))
	if err != nil {
		return record.Record{}, err
	}
	r := record.Record{State: record.Running}
	if err := record.Parse(data, &r); err != nil && !alive {
		r.Problem = fmt.Sprintf("the record %s %v: delete that file, or wait until it expires", file.Name(), err)
	}
	r.FillEmpty()
	r.ID, r.UID = id, uid
	if !alive && r.State == record.Running {
		r.State = record.Exited
		if info, err := file.Stat(); err == nil && r.Problem == "" {
			r.Ended = new(info.ModTime().UTC())
			r.ExitStatus = new(launch.StatusKilled)
			r.Reason = control.ReasonKilled
		}
	}
	return r, nil
}

// AwaitSupervisor returns once the sandbox's supervisor has exited.
func (s Store) AwaitSupervisor(uid uint32, id string) {
	if file, err := os.Open(s.recordPath(uid, id)); err == nil {
		defer file.Close()
		for errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_SH), unix.EINTR) {
			continue
		}
	}
}

// Close writes the end of a record whose supervisor was killed, and returns the record.
func (s Store) Close(uid uint32, id string) (record.Record, error) {
	r, err := s.read(uid, id)
	if err != nil || r.Reason != control.ReasonKilled {
		return r, err
	}
	file, err := os.OpenFile(s.recordPath(uid, id), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return r, err
	}
	defer file.Close()
	return r, record.AppendEnd(file, launch.StatusKilled, control.ReasonKilled)
}

// RunIDs lists the sandboxes that have a run folder. One that was killed may still have its folder.
func (s Store) RunIDs() ([]string, error) {
	entries, err := names(s.Run)
	for i, entry := range entries {
		entries[i] = strings.TrimSuffix(entry, ".sock")
	}
	slices.Sort(entries)
	return slices.DeleteFunc(slices.Compact(entries), func(id string) bool { return !plan.ValidID(id) }), err
}

func (s Store) recordIDs(uid uint32) ([]string, error) {
	files, err := names(s.recordsDir(uid))
	var ids []string
	for _, file := range files {
		if id, found := strings.CutSuffix(file, ".json"); found && plan.ValidID(id) {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// Find returns the users' running sandboxes, or all their records, oldest first.
func (s Store) Find(users []uint32, all bool) ([]record.Record, error) {
	ids, err := s.RunIDs()
	found := []record.Record{}
	for _, uid := range users {
		if all {
			ids, err = s.recordIDs(uid)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot list sandboxes: %w", err)
		}
		for _, id := range ids {
			r, err := s.read(uid, id)
			running := r.State == record.Running
			// A running sandbox without a pid is still starting.
			if err == nil && ((running && r.PID != 0) || (!running && all)) {
				found = append(found, r)
			}
		}
	}
	slices.SortFunc(found, func(a, b record.Record) int { return a.Started.Compare(b.Started) })
	return found, nil
}

// Log returns a sandbox's log from the offset on.
func (s Store) Log(r record.Record, offset int64) ([]byte, error) {
	file, err := os.Open(s.LogPath(r.UID, r.ID))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, min(max(offset, 0), 1<<40), 2*record.MaxLogSize))
}

func (s Store) removeRecord(uid uint32, id string) {
	_ = os.Remove(s.LogPath(uid, id))
	_ = os.Remove(s.recordPath(uid, id))
}

// Forget removes a project's secrets and records. The backend's name is for the journal.
func (s Store) Forget(uid uint32, key, backend string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	all, err := s.Find([]uint32{uid}, true)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(r record.Record) bool { return r.ProjectKey != key })
	for _, r := range all {
		if r.State == record.Running {
			return fail.New(fail.Failed, "%s is running", r.Project).WithHint("`sbxctl stop %s` first", r.ID)
		}
	}
	auditForget(uid, key, backend, len(all))
	for _, r := range all {
		s.removeRecord(uid, r.ID)
	}
	stored, _ := s.secretNames(uid, key)
	for _, name := range stored {
		auditSecret(uid, key, name, "removed")
	}
	return os.RemoveAll(s.secretsDir(uid, key))
}
