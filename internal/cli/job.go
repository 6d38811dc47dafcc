package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"sbx/internal/backend"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/planner"
	"sbx/internal/proto/wire"
	"sbx/internal/workspace/jobfiles"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
	"sbx/policies"
)

// jobFlags names the files through which a script gets a run's id and its output.
type jobFlags struct{ idFile, output string }

func (f *startFlags) addJobFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.Use, "use", nil, "add `PRESET` for this run")
	flags.StringVar(&f.Timeout, "timeout", "", "stop the sandbox after `DURATION`, such as 90s or 2h")
	flags.StringVar(&f.idFile, "id-file", "", "write the sandbox's id to `FILE` before the command starts")
	flags.StringVar(&f.output, "output", "", "with --detach: write output to `FILE` and errors to FILE.err")
}

func (f *startFlags) checkJobFlags() error {
	switch id := filepath.Clean(f.idFile); {
	case f.output != "" && !f.Detach:
		return usageError{errors.New("--output needs --detach; in the foreground, redirect the output with >")}
	case f.output != "" && (id == filepath.Clean(f.output) || id == filepath.Clean(f.output+".err")):
		return usageError{errors.New("--id-file and --output need different files")}
	case f.output == "-" || f.idFile == "-":
		return usageError{errors.New("for standard output, write /dev/stdout in place of -")}
	case isInput(f.idFile) || f.output != "" && (isInput(f.output) || isInput(f.output+".err")):
		return usageError{errors.New("--id-file or --output would overwrite the file that is standard input")}
	}
	return nil
}

func isInput(path string) bool {
	input, err := os.Stdin.Stat()
	named, namedErr := os.Stat(path)
	return err == nil && namedErr == nil && input.Mode().IsRegular() && os.SameFile(input, named)
}

// checkConfinement names the cause before it shows as a puzzling error about some file.
func checkConfinement() error {
	if safefs.Works() {
		return nil
	}
	return fail.New(fail.Failed, "cannot start a sandbox: the system call openat2 is blocked, "+
		"as under systemd's DynamicUser=yes or RestrictSUIDSGID=yes").
		WithHint("run the service without those two, as a system account that has a home")
}

// planWithTimeout is planner.Build with --timeout, which can only shorten what the policy and the ceilings allow.
func planWithTimeout(r planner.Request, timeout string) (*planner.Result, error) {
	if timeout == "" {
		return planner.Build(r)
	}
	wanted, err := policies.ParseRuntime(timeout)
	if err != nil {
		return nil, fail.New(fail.InvalidPolicy, "--timeout: %v", err)
	}
	result, err := planner.Build(r)
	if err != nil {
		return nil, err
	}
	if limit := result.Policy.Limits.Runtime; limit.Value > 0 && limit.Value < wanted {
		note := fmt.Sprintf("%s limits the run to %s, which is less than --timeout", limit.Origin, limit.Value)
		result.Notes = append(result.Notes, note)
	} else {
		result.Plan.Limits.Runtime = wanted
	}
	return result, nil
}

// job is the open files of jobFlags.
type job struct {
	planned *planner.Result
	// streams is empty without --output.
	streams []*os.File
	id      *os.File
}

func (f jobFlags) open(planned *planner.Result) (j *job, err error) {
	j = &job{planned: planned}
	if f.idFile != "" {
		if j.id, err = j.create(f.idFile); err != nil {
			return nil, err
		}
	}
	if f.output == "" {
		return j, nil
	}
	in, err := j.input()
	if err != nil {
		return nil, err
	}
	out, err := j.create(f.output)
	errOut := out // for a device or a pipe, such as /dev/null
	if err == nil && isRegular(out) {
		errOut, err = j.create(f.output + ".err")
	}
	j.streams = []*os.File{in, out, errOut}
	return j, err
}

func isRegular(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

// input is only ever a file. A pipe belongs to the script, which goes on and may be reading its tasks from it.
func (j *job) input() (*os.File, error) {
	if isRegular(os.Stdin) {
		return os.Stdin, nil
	}
	if waiting, _ := unix.IoctlGetUint32(unix.Stdin, unix.TIOCINQ); waiting > 0 && !isTerminal(os.Stdin) {
		j.planned.Notes = append(j.planned.Notes, "the command does not get standard input, which is not a file\n"+
			"hint: with --output, redirect it from a file or from /dev/null")
	}
	return os.Open(os.DevNull)
}

// create opens a file as the shell's > does, except that it follows and opens nothing that a sandbox has left there.
func (j *job) create(name string) (file *os.File, err error) {
	path := name
	if !filepath.IsAbs(path) {
		cwd, _ := unix.Getwd() // without symlinks, unlike $PWD
		path = cwd + "/" + name
	}
	to, err := j.planned.Destination(path)
	switch {
	case err != nil:
	case to.Exposed:
		file, err = safefs.Renew(to.Real)
		j.planned.Ignore(to.Real)
	default:
		if plan.Under(to.Real, "/proc") {
			to.Real = path // as /dev/fd/3, it leads to a pipe or a socket, which has no path
		}
		//nolint:forbidigo // no sandbox can write any folder on the way
		file, err = os.OpenFile(to.Real, os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_TRUNC, 0o666)
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", name, err)
	}
	return file, nil
}

// startJob has the backend start the sandbox, and writes the id at the last moment before its command runs.
func (f jobFlags) startJob(b backend.Backend, planned *planner.Result) error {
	j, err := f.open(planned)
	if err != nil {
		return err
	}
	defer wire.CloseAll(append([]*os.File{j.id}, j.streams...))
	if !planned.Plan.Detach {
		jobfiles.Relay(planned.Plan, os.Stdout)
		jobfiles.Relay(planned.Plan, os.Stderr)
		if err := b.Start(planned.Plan); err != nil {
			return err
		}
		return j.writeID() // without its client, the sandbox ends by itself
	}
	if err = j.writeID(); err == nil {
		err = b.Start(planned.Plan, j.streams...)
	}
	if err != nil && j.id != nil {
		_ = j.id.Truncate(0)
	}
	return err
}

func (j *job) writeID() error {
	if j.id == nil {
		return nil
	}
	p, path := j.planned.Plan, j.id.Name()
	if _, err := fmt.Fprintln(j.id, p.ID); err != nil || !plan.UnderAny(path, p.Guard.Found.Roots) {
		return err
	}
	return jobfiles.End(layer.Store(p.Guard.Found.Store), p.ID, path, safefs.Plain.Stat(path))
}
