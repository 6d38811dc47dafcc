package rootless

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/wire"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBackend(t *testing.T) *Backend { return New(paths.User{State: t.TempDir()}) }

func offline() *plan.Plan {
	return &plan.Plan{ID: plan.NewID(), Project: plan.Project{Key: "demo"}, Network: plan.Network{Mode: plan.ModeNone}}
}

func TestTheSandboxGetsNeitherInjectedKeysNorTheAuthoritysKey(t *testing.T) {
	b, p := newBackend(t), offline()
	p.Secrets = []plan.Secret{{Name: "INSIDE", As: plan.AsEnv}, {Name: "INJECTED", As: plan.AsInject}}
	p.Authority = &plan.Authority{Key: []byte("private authority")}
	check(t, b.SetSecret("demo", "INSIDE", []byte("delivered")))
	if _, err := b.startMessage(p, record.Record{}); !fail.Is(err, fail.InvalidPolicy) {
		t.Errorf("a secret without a value gives %v", err)
	}
	check(t, b.SetSecret(plan.DefaultKey, "INJECTED", []byte("private key")))
	start, err := b.startMessage(p, record.Record{})
	check(t, err)
	sent, err := wire.Marshal(start.Sandbox)
	check(t, err)
	if !bytes.Contains(sent, []byte("delivered")) || bytes.Contains(sent, []byte("private")) {
		t.Errorf("PID 1 would get %q", sent)
	}
}

func TestWhatNeedsRootIsRefusedBeforeAnythingIsCreated(t *testing.T) {
	t.Setenv("XDG_RUNTIME_DIR", t.TempDir()) // so the user has no systemd of their own
	b := newBackend(t)
	filtered := offline()
	filtered.Network = plan.Network{Mode: plan.ModeHost, Deny: []plan.Rule{{Host: "10.0.0.0/8"}}}
	failure := fail.From(b.launch(filtered, record.Record{}, nil))
	if failure == nil || failure.Code != fail.NoAddressFilter {
		t.Errorf("a denied range in mode host gives %+v", failure)
	}
	if entries, _ := os.ReadDir(b.store.State); len(entries) > 0 {
		t.Errorf("it left %v", entries)
	}
	limited := offline()
	limited.Limits.Memory = 1 << 30
	if _, err := b.scopeCommand(limited); err == nil {
		t.Error("a limit was accepted without a cgroup for it")
	}
}

func TestOnlyAPlanWithLimitsGetsAScope(t *testing.T) {
	runtimeDir := t.TempDir()
	t.Setenv("XDG_RUNTIME_DIR", runtimeDir)
	check(t, os.MkdirAll(runtimeDir+"/systemd/private", 0o700))
	b, p := newBackend(t), offline()
	if command, err := b.scopeCommand(p); command != nil || err != nil {
		t.Errorf("without limits it runs %q, %v", command, err)
	}
	p.Limits.Tasks = 50
	if command, err := b.scopeCommand(p); !slices.Contains(command, "--property=TasksMax=50") {
		t.Errorf("with a limit it runs %q, %v", command, err)
	}
}

func TestCleanUpKeepsRunningSandboxesAndTheRecordsOfKilledOnes(t *testing.T) {
	b := newBackend(t)
	begin := func(pid int, killed bool) string {
		id := plan.NewID()
		files, err := b.store.Begin(record.Record{ID: id, UID: b.uid})
		check(t, err)
		t.Cleanup(func() { wire.CloseAll(files) })
		if pid != 0 {
			check(t, record.AppendStart(files[1], pid, nil))
		}
		if killed {
			wire.CloseAll(files)
		}
		return id
	}
	running, killed, unfinished := begin(1, false), begin(1, true), begin(0, true)
	count := b.cleanUp()
	if left, _ := b.store.RunIDs(); count != 1 || !slices.Equal(left, []string{running}) {
		t.Errorf("%d are counted, and %v have a folder", count, left)
	}
	if _, err := b.find(killed); err != nil {
		t.Errorf("the killed sandbox lost its record: %v", err)
	}
	if _, err := b.find(unfinished); !fail.Is(err, fail.NotFound) {
		t.Errorf("the unfinished start has a record: %v", err)
	}
}
