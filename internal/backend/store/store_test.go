package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sbx/internal/backend/store"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/wire"
)

var (
	uid   = uint32(os.Getuid())
	users = []uint32{uid}
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newStore has a path too long for a socket's address.
func newStore(t *testing.T) store.Store {
	t.Helper()
	dir := filepath.Join(t.TempDir(), strings.Repeat("é ", 50))
	return store.Store{State: dir, Run: dir + "/run"}
}

// begin acts as both backend and supervisor. The sandbox counts as running until the returned file is closed.
func begin(t *testing.T, s store.Store) (record.Record, *os.File) {
	t.Helper()
	p := &plan.Plan{ID: plan.NewID(), Project: plan.Project{Name: "p", Key: "p"}}
	p.Network.Mode = plan.ModeAllowlist
	r := store.Describe(p, record.Record{UID: uid})
	files, err := s.Begin(r)
	check(t, err)
	check(t, s.BeginRules(p))
	t.Cleanup(func() { wire.CloseAll(files) })
	check(t, record.AppendStart(files[1], 1, nil))
	return r, files[1]
}

func TestARecordFollowsItsKeeper(t *testing.T) {
	s := newStore(t)
	ended, endedFile := begin(t, s)
	killed, killedFile := begin(t, s)
	if running, err := s.Find(users, false); err != nil || len(running) != 2 {
		t.Fatalf("running: %v, %v", running, err)
	}
	conn, err := s.Dial(ended.ID)
	check(t, err)
	conn.Close()
	check(t, errors.Join(record.AppendEnd(endedFile, 3, "exit"), killedFile.Close()))
	for id, want := range map[string]int{ended.ID: 3, killed.ID: 137} {
		if r, err := s.Get(users, id); err != nil || r.State != record.Exited || *r.ExitStatus != want {
			t.Errorf("want status %d, got %+v, %v", want, r, err)
		}
	}
	if _, err := s.Get([]uint32{uid + 1}, ended.ID); !fail.Is(err, fail.NotFound) {
		t.Errorf("another user gets %v", err)
	}
}

// The files are as format 1 wrote them, and must open in every later release.
func TestStoredFormatOneOpens(t *testing.T) {
	s := store.Store{State: "testdata/v1", Run: t.TempDir()}
	r, err := s.Get([]uint32{1000}, "0123456789ab")
	check(t, err)
	records := []record.Record{r}
	s.Measure(records, "")
	r = records[0]
	if r.Project != "demo" || r.PID != 470 || *r.ExitStatus != 143 ||
		r.Reason != "stopped" || r.Denials != 3 || r.Problem != "" {
		t.Errorf("got %+v", r)
	}
	value, key, err := s.Secret(1000, plan.Project{Key: "demo"}, "KEY")
	if string(value) != "value" || key != plan.DefaultKey {
		t.Errorf("got %q under %q, %v", value, key, err)
	}
}

func TestPruneKeepsTheLimitsAndWhatRuns(t *testing.T) {
	s := newStore(t)
	running, _ := begin(t, s)
	var ended []string
	for n := range 3 {
		r, file := begin(t, s)
		log := s.LogPath(uid, r.ID)
		check(t, errors.Join(file.Close(), os.WriteFile(log, nil, 0o600), os.Truncate(log, store.MaxBytes*2/5)))
		when := time.Now().Add(time.Duration(n-3) * time.Hour)
		check(t, os.Chtimes(strings.TrimSuffix(s.LogPath(uid, r.ID), "log")+"json", when, when))
		s.Remove(r.ID)
		ended = append(ended, r.ID)
	}
	left := func(now time.Time) (ids string) {
		s.Prune(uid, now)
		all, _ := s.Find(users, true)
		for _, r := range all {
			ids += r.ID
		}
		return ids
	}
	if got := left(time.Now()); got != running.ID+ended[1]+ended[2] {
		t.Errorf("by size, left: %s", got)
	}
	if got := left(time.Now().Add(store.MaxAge)); got != running.ID {
		t.Errorf("by age, left: %s", got)
	}
}

func TestARefusedHostLeavesTheRulesAsTheyWere(t *testing.T) {
	s := newStore(t)
	r, _ := begin(t, s)
	check(t, s.Allow(r, []string{"A.example"}, func([]string) error { return nil }))
	if s.Allow(r, []string{"b.example"}, func([]string) error { return errors.New("above the ceiling") }) == nil {
		t.Error("the ceiling was not heard")
	}
	var rules plan.Rules
	data, _ := os.ReadFile(filepath.Join(s.LiveDir(r.ID), plan.RulesFile))
	check(t, wire.Unmarshal(data, &rules))
	if len(rules.Network.Allow) != 1 || rules.Network.Allow[0].Host != "a.example" {
		t.Errorf("allowed: %v", rules.Network.Allow)
	}
}

func TestASecretsNamesCannotLeaveItsFolder(t *testing.T) {
	s := newStore(t)
	check(t, s.SetSecret(uid, "p", "KEY", []byte("v")))
	for _, names := range [][2]string{{"..", "KEY"}, {"../1", "KEY"}, {"p", "../KEY"}, {"", "KEY"}, {"p", ""}} {
		if !fail.Is(s.SetSecret(uid, names[0], names[1], []byte("v")), fail.InvalidPolicy) ||
			!fail.Is(s.RemoveSecret(uid, names[0], names[1]), fail.InvalidPolicy) {
			t.Errorf("%q passes", names)
		}
	}
}
