package supervisor

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/host/pump"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/proto/control"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
)

// readerGrace is how long the reader of a job's output gets for the rest of it, once the job is to stop.
const readerGrace = 3 * time.Second

var streamNames = [launch.Streams]string{"standard input", "standard output", "standard error"}

// streams relays between a job's command and the descriptors that its caller gave. Those never enter the sandbox,
// which could reopen them through /proc with more rights. It gets pipes. A sandbox that is no job has none.
type streams struct {
	// theirs holds the command's standard streams.
	theirs  []*os.File
	outputs []output
	// failure is the first that a stream had. The command may not have noticed it.
	failure atomic.Pointer[string]
	// hurry closes hurried, which ends the wait for a slow reader.
	hurry   func()
	hurried chan struct{}
}

type output struct {
	name   string
	finish func()
	// hasReader says that a write waits for another process, which may never read.
	hasReader bool
	kept      *keptOutput
}

func relayStreams(p *plan.Plan, given []*os.File) (*streams, error) {
	s := &streams{hurried: make(chan struct{})}
	s.hurry = sync.OnceFunc(func() { close(s.hurried) })
	if len(given) == 0 {
		return s, nil
	}
	var infos [launch.Streams]fs.FileInfo
	for i, file := range given {
		var err error
		if infos[i], err = checkStream(file, i); err != nil {
			return nil, fail.New(fail.Failed, "cannot use the descriptor for %s: %v", streamNames[i], err).
				WithHint("pass a file, a pipe or a socket that is open in that direction")
		}
	}
	err := errors.Join(s.feed(given[0], infos[0]), s.collect(p, given[1], infos[1], streamNames[1]))
	switch {
	case err != nil:
		return nil, err
	case os.SameFile(infos[1], infos[2]):
		s.theirs = append(s.theirs, s.theirs[1]) // one pipe keeps the two in order
		return s, nil
	}
	return s, s.collect(p, given[2], infos[2], streamNames[2])
}

func checkStream(file *os.File, number int) (fs.FileInfo, error) {
	fd := wire.Descriptor(file)
	flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	info, err := file.Stat()
	switch access := flags & unix.O_ACCMODE; {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errors.New("it is a folder")
	case number == unix.Stdin && (access == unix.O_WRONLY || flags&unix.O_PATH != 0):
		return nil, errors.New("it is not open for reading")
	case number != unix.Stdin && access == unix.O_RDONLY:
		return nil, errors.New("it is not open for writing")
	case number == unix.Stdin && isTerminal(fd):
		// The job outlives its caller, and would get whatever is typed there later.
		return nil, errors.New("it is a terminal")
	}
	return info, nil
}

func isTerminal(fd int) bool {
	_, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	return err == nil
}

// feed leaves the offset of a regular file alone, since the caller goes on and may share it.
func (s *streams) feed(from *os.File, info fs.FileInfo) error {
	ours, theirs, err := pump.Pipe(pump.ReadEnd)
	if err != nil {
		return err
	}
	s.theirs = append(s.theirs, theirs)
	var source io.Reader = from
	if offset, err := from.Seek(0, io.SeekCurrent); err == nil && info.Mode().IsRegular() {
		source = io.NewSectionReader(from, offset, math.MaxInt64-offset)
	}
	go func() {
		defer from.Close()
		defer ours.Close()
		// EPIPE only means that the command wants no more.
		_, err := io.Copy(struct{ io.Writer }{ours}, struct{ io.Reader }{source})
		if !errors.Is(err, unix.EPIPE) {
			s.fail(streamNames[0], err)
		}
	}()
	return nil
}

func (s *streams) collect(p *plan.Plan, to *os.File, info fs.FileInfo, name string) error {
	kept, err := keepOutput(p, to)
	if err != nil {
		return err
	}
	ours, theirs, err := pump.Pipe(pump.WriteEnd)
	if err != nil {
		return err
	}
	s.theirs = append(s.theirs, theirs)
	finish := pump.Start(ours, to, func(err error) {
		s.fail(name, err)
		ours.Close() // after a failed write, this makes the command stop writing
		// Some file systems report a full disk only now. A reader gets its end of file.
		s.fail(name, to.Close())
	})
	s.outputs = append(s.outputs, output{name, finish, !info.Mode().IsRegular(), kept})
	return nil
}

func (s *streams) fail(name string, err error) {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		err = errno
	}
	if err != nil {
		s.failure.CompareAndSwap(nil, new("the command's "+name+" is incomplete: "+err.Error()))
	}
}

// finish delivers the rest of the output, and makes sure that a run which has lost any does not succeed. It waits for
// a slow reader as the command would have, until the sandbox is stopped or reaches its time limit.
func (s *streams) finish(exit *control.Exit) {
	var all sync.WaitGroup
	for _, o := range s.outputs {
		all.Go(func() { s.fail(o.name, o.await(s.hurried)) })
	}
	all.Wait()
	if failure := s.failure.Load(); failure != nil {
		exit.Notes = append(exit.Notes, *failure)
		if exit.Status == 0 {
			exit.Status, exit.Reason = launch.StatusRefused, control.ReasonIncomplete
		}
	}
}

func (o output) await(hurry <-chan struct{}) error {
	if !o.hasReader {
		o.finish()
		return o.kept.finish()
	}
	done := make(chan struct{})
	go func() {
		o.finish()
		close(done)
	}()
	select {
	case <-done:
	case <-hurry:
	}
	select {
	case <-done:
		return nil
	case <-time.After(readerGrace):
		return errors.New("nothing read it before the sandbox had to end")
	}
}
