package sandbox

import (
	"errors"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/proto/control"
)

// A shell's exit statuses for a command that did not start.
const (
	statusCannotRun = 126
	statusNotFound  = 127
)

// spawn starts a command as a shell would. It must run on the main thread.
func spawn(command plan.Command, fallbackDir string, attributes *syscall.ProcAttr) (int, *control.Exit) {
	if len(command.Args) == 0 {
		command.Args = []string{""}
	}
	dir, err := openDir(command.Dir)
	if err != nil {
		command.Dir = fallbackDir
		dir, err = openDir(fallbackDir)
	}
	if err != nil {
		failure := fail.New(fail.Failed, "cannot enter %s: %v", fallbackDir, err).
			WithHint("look at what changed the project's folder")
		return 0, &control.Exit{Status: statusCannotRun, Reason: control.ReasonFailed, Failure: failure}
	}
	defer unix.Close(dir)
	attributes.Dir = "/proc/self/fd/" + strconv.Itoa(dir)
	attributes.Env = setEnv(command.Env, "PWD="+command.Dir)
	name := command.Args[0]
	program, err := lookPath(name, command.Dir, getEnv(command.Env, "PATH"))
	if err != nil {
		failure := fail.New(fail.NotFound, "%s: not found in the sandbox", name).
			WithHint("check the name; if it is installed outside the system's folders and your PATH, " +
				"add its folder to `read` in the policy")
		return 0, &control.Exit{Status: statusNotFound, Reason: control.ReasonFailed, Failure: failure}
	}
	pid, err := syscall.ForkExec(program, command.Args, attributes)
	if errors.Is(err, unix.ENOEXEC) && isText(program) {
		pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", program}, command.Args[1:]...), attributes)
	}
	if err != nil {
		failure := fail.New(fail.Failed, "cannot run %s: %v", name, err).
			WithHint("it must be an executable file, with an interpreter that exists in the sandbox")
		if errors.Is(err, unix.EAGAIN) {
			failure.Hint = "the sandbox has as many processes as `tasks` in the policy's `limits` allows"
		}
		return 0, &control.Exit{Status: statusCannotRun, Reason: control.ReasonFailed, Failure: failure}
	}
	return pid, nil
}

// lookPath prefers an executable file. Failing that it returns one that is not, so that execve reports why.
func lookPath(name, dir, search string) (string, error) {
	absolute := func(file string) string {
		if path.IsAbs(file) {
			return file
		}
		return dir + "/" + file
	}
	if strings.Contains(name, "/") {
		if _, err := os.Stat(absolute(name)); errors.Is(err, os.ErrNotExist) {
			return "", err
		}
		return absolute(name), nil
	}
	found, err := "", os.ErrNotExist
	for folder := range strings.SplitSeq(search, ":") {
		file := absolute(path.Join(folder, name))
		if info, statErr := os.Stat(file); statErr != nil || info.IsDir() {
			continue
		}
		found, err = file, nil
		if unix.Access(file, unix.X_OK) == nil {
			break
		}
	}
	return found, err
}

// openDir refuses /proc's magic links. A child still holds all of PID 1's descriptors when it changes directory,
// so a symlink to /proc/self/fd/N could start it in a folder that the sandbox must not see.
func openDir(name string) (dir int, err error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	// This runs on another thread, because for a caller who is root the main thread's filter refuses openat2.
	var other sync.WaitGroup
	other.Go(func() {
		dir, err = unix.Openat2(unix.AT_FDCWD, name, &how)
	})
	other.Wait()
	return dir, err
}

// isText distinguishes a script without #! from a binary for another architecture.
func isText(name string) bool {
	file, err := os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, 128)
	n, _ := file.Read(head)
	return !slices.Contains(head[:n], 0)
}

func getEnv(env []string, name string) string {
	for _, entry := range env {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

// setEnv replaces or adds each NAME=VALUE.
func setEnv(env []string, entries ...string) []string {
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry, "=")
		env = slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") })
		env = append(env, entry)
	}
	return env
}
