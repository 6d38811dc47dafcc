package covers

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sbx/internal/host/mount"
	"sbx/internal/model/plan"
	"sbx/internal/proto/launch"
)

// fixture is a Set on two plain folders. Its bind mounts nothing, so every cover looks as if it had disappeared.
type fixture struct {
	*Set
	top  string
	root int
	// binds holds "SOURCE on TARGET" for each call.
	binds  []string
	refuse func(bind string) error
}

type pretend func(source, target int) error

func (p pretend) Bind(source, target int, _ mount.Flags) error { return p(source, target) }
func (p pretend) Move(source, target int) error                { return p(source, target) }

func newFixture(t *testing.T, files ...string) *fixture {
	t.Helper()
	f := &fixture{top: t.TempDir(), refuse: func(string) error { return nil }}
	open := func(name string) int {
		if err := os.Mkdir(filepath.Join(f.top, name), 0o700); err != nil {
			t.Fatal(err)
		}
		fd, err := unix.Open(filepath.Join(f.top, name), unix.O_PATH, 0)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { unix.Close(fd) })
		return fd
	}
	name := func(fd int) string {
		path, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
		return strings.TrimPrefix(path, f.top+"/")
	}
	f.root = open("root")
	f.Set = New(f.root, open("stage"), pretend(func(source, target int) error {
		f.binds = append(f.binds, name(source)+" on "+name(target))
		return f.refuse(f.binds[len(f.binds)-1])
	}))
	for _, file := range files {
		f.write(t, file)
	}
	return f
}

func (f *fixture) write(t *testing.T, file string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(f.top, file), nil, 0o600); err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) want(t *testing.T, err error, binds ...string) {
	t.Helper()
	if err != nil || !slices.Equal(f.binds, binds) {
		t.Errorf("got the mounts %q and the error %v; want %q", f.binds, err, binds)
	}
	f.binds = nil
}

func TestAMissingTargetIsCoveredOnceItAppears(t *testing.T) {
	f := newFixture(t)
	f.want(t, f.Keep(plan.Mount{Kind: plan.Mask, Target: "/.env"}))
	f.want(t, f.Remount("/"))
	f.write(t, "root/.env")
	f.want(t, f.Remount("/"), "stage/1 on root/.env")
}

func TestAPinIsMadeAgainOnlyForAnotherFile(t *testing.T) {
	f := newFixture(t, "root/pinned", "root/new")
	f.want(t, f.Keep(plan.Mount{Kind: plan.Pin, Target: "/pinned"}), "root/pinned on stage/1", "stage/2 on stage/1")
	f.want(t, f.Remount("/"))
	if err := os.Rename(f.top+"/root/new", f.top+"/root/pinned"); err != nil {
		t.Fatal(err)
	}
	f.want(t, f.Remount("/"), "root/pinned on stage/3", "stage/4 on stage/3")
}

func TestACoverThatFailsIsMaskedAndAMaskThatFailsIsFatal(t *testing.T) {
	f := newFixture(t, "root/config")
	source, err := mount.OpenTarget(f.root, "config")
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(source)
	err = f.AddFrom(plan.Mount{Kind: plan.File, Target: "/config", Keep: true}, source, mount.ReadOnly)
	f.want(t, err, "root/config on stage/1", "stage/1 on root/config")

	f.refuse = func(bind string) error {
		if strings.HasPrefix(bind, "stage/1 ") {
			return unix.ENOSPC
		}
		return nil
	}
	f.want(t, f.Remount("/"), "stage/1 on root/config", "stage/2 on root/config")

	f.refuse = func(string) error { return unix.ENOSPC }
	if err := f.Remount("/"); !errors.Is(err, unix.ENOSPC) {
		t.Errorf("the error is %v", err)
	}
}

func TestATargetThatIsReplacedDuringTheMountIsCoveredAndNotMasked(t *testing.T) {
	f := newFixture(t, "root/config", "root/config.lock")
	f.state.Kept = []launch.Cover{{Mount: plan.Mount{Kind: plan.Redirect, Target: "/config"}, Spare: "spare"}}
	f.write(t, "stage/spare")
	f.refuse = func(string) error {
		if os.Rename(f.top+"/root/config.lock", f.top+"/root/config") == nil {
			return unix.ENOENT // as the kernel answers for a target that has been unlinked
		}
		return nil
	}
	f.want(t, f.Remount("/"), "stage/spare on root/config", "stage/spare on root/config")
}

func TestOnlyAStashedFolderCanBeMountedLater(t *testing.T) {
	f := newFixture(t, "root/hook")
	f.want(t, f.Stash("/state/copies", f.root), "root on stage/1")
	f.write(t, "stage/1/hook")
	f.want(t, f.Keep(plan.Mount{Kind: plan.Write, Source: "/state/copies/hook", Target: "/hook"}),
		"stage/1/hook on root/hook")
	for _, source := range []string{"/etc/hostname", "/state/copies-2/hook", "/state/copies/../../root/hook"} {
		if err := f.Add(plan.Mount{Kind: plan.Write, Source: source, Target: "/hook"}); err == nil {
			t.Errorf("%s was mounted: %q", source, f.binds)
		}
	}
}

func TestATargetThatThePlannerSawMustBeThere(t *testing.T) {
	f := newFixture(t, "root/there")
	f.want(t, f.Add(plan.Mount{Kind: plan.Mask, Target: "/there", Needed: true}), "stage/1 on root/there")
	if err := f.Add(plan.Mount{Kind: plan.Mask, Target: "/moved", Needed: true}); err == nil {
		t.Error("a missing target passes for a covered one")
	}
}

func TestATargetIsFoundAfterAFolderAboveItsMountIsRenamed(t *testing.T) {
	f := newFixture(t)
	if err := os.MkdirAll(f.top+"/root/src/p", 0o700); err != nil {
		t.Fatal(err)
	}
	f.write(t, "root/src/p/.env")
	project, err := f.OpenTarget("/src/p")
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(project)
	f.want(t, errors.Join(f.AddBase("/src/p", project, true), os.Rename(f.top+"/root/src", f.top+"/root/x")))
	f.want(t, f.Keep(plan.Mount{Kind: plan.Mask, Target: "/src/p/.env"}), "stage/1 on root/x/p/.env")
}
