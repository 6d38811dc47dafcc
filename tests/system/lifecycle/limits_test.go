//go:build system

package lifecycle_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"sbx/internal/backend/store"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/wire"
	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// oldRun leaves the record of a run that ended a while ago, with a log of this size.
func oldRun(t *testing.T, u *bed.User, age time.Duration, logSize int64) string {
	t.Helper()
	id, then := plan.NewID(), time.Now().Add(-age)
	var text bytes.Buffer
	bed.Check(t, record.Begin(&text, record.Record{ID: id, Project: "demo", Started: then}))
	bed.Check(t, record.AppendEnd(&text, 0, "exit"))
	owner := u
	if u.Backend == bed.Systemd {
		owner = bed.Root(t)
	}
	stem := filepath.Join(runs.RecordsDir(u), id)
	bed.Check(t, os.Truncate(owner.Write(stem+".log", ""), logSize))
	for _, file := range []string{stem + ".log", owner.Write(stem+".json", text.String())} {
		bed.Check(t, os.Chtimes(file, then, then))
	}
	return id
}

func TestRecordsAreKeptWithinTheirAgeNumberAndSize(t *testing.T) {
	t.Parallel()
	type fill func(add func(age time.Duration, logSize int64) string) (kept, dropped string)
	for name, fill := range map[string]fill{
		"age": func(add func(time.Duration, int64) string) (string, string) {
			return add(store.MaxAge-time.Hour, 0), add(store.MaxAge+time.Hour, 0)
		},
		"size": func(add func(time.Duration, int64) string) (string, string) {
			return add(time.Hour, store.MaxBytes*2/3), add(2*time.Hour, store.MaxBytes*2/3)
		},
		"number": func(add func(time.Duration, int64) string) (string, string) {
			for range store.MaxRecords - 2 {
				add(time.Hour, 0)
			}
			kept := add(2*time.Hour, 0)
			add(3*time.Hour, 0) // the new run may take its place
			return kept, add(4*time.Hour, 0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed.EachBackend(t, func(t *testing.T, u *bed.User) {
				p := u.Project("demo", runs.Offline)
				kept, dropped := fill(func(age time.Duration, logSize int64) string {
					return oldRun(t, u, age, logSize)
				})
				u.Sbxctl("stop", p.Detach("sleep", "600")).OK()
				bed.Eventually(t, "the oldest to go", func() bool {
					return !u.Exists(filepath.Join(runs.RecordsDir(u), dropped+".json"))
				})
				if u.Exists(runs.Store(u).LogPath(u.UID, dropped)) || !slices.Contains(runs.IDs(u, "--all"), kept) {
					t.Errorf("want the record %s, and no log of %s", kept, dropped)
				}
			})
		})
	}
}

// pretendRunning creates the files by which a backend recognizes a running sandbox: a run folder and a locked record.
func pretendRunning(t *testing.T, u *bed.User) {
	t.Helper()
	held, err := runs.Store(u).Begin(record.Record{ID: plan.NewID(), UID: u.UID})
	bed.Check(t, err)
	t.Cleanup(func() { wire.CloseAll(held) })
}

// All but one of the sandboxes are stand-ins, since the limit is far above what a test should start.
func TestOneSandboxTooManyIsRefusedAtOnce(t *testing.T) {
	bed.EachBackendInTurn(t, func(t *testing.T, u *bed.User) {
		p, root := u.Project("demo", runs.Offline), bed.Root(t)
		runs.DaemonPID(t)
		for range store.MaxRunning - 1 {
			pretendRunning(t, u)
		}
		root.Sh(`chown -R "$1" "$2"; systemctl restart sbxd`, u.Name, u.Home).OK()
		last := p.Detach("sleep", "600")
		p.Start("true").Exits(125).Has(fmt.Sprintf("%d sandboxes", store.MaxRunning), "sbxctl stop")
		bed.NewUser(t).Project("demo", runs.Offline).Start("true").OK()
		u.Sbxctl("stop", last).OK()
		p.Start("true").OK()
	})
}
