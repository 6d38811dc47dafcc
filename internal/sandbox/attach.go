package sandbox

import (
	"io"
	"os"
	"slices"

	"sbx/internal/model/fail"
	"sbx/internal/proto/control"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
)

// window is the terminal of an attached client.
type window struct {
	client *wire.Conn
	size   *control.Terminal
}

// runDetached runs the command on the pipes or, without any, on a terminal of its own.
func (s *sandbox) runDetached(pipes []*os.File) {
	run := &control.Run{Main: true}
	if len(pipes) == 0 {
		run.Terminal, run.OnTerminal = &control.Terminal{Rows: 24, Columns: 80}, [3]bool{true, true, true}
	}
	if inherited := s.plan.Command.Attributes; inherited != nil {
		inherited.IgnoredSignals = 0 // Ctrl-C must work on its own terminal, even if a background job started it
	}
	p, err := s.start(run, pipes, nil)
	if err != nil {
		s.abort(launch.StatusRefused, fail.From(err))
		return
	}
	if p.terminal != nil {
		s.console = newConsole(p.terminal.master)
	}
	if !p.gone {
		_ = s.supervisor.Send(launch.Report{Running: true})
	}
}

func (s *sandbox) serveAttach(client *wire.Conn, size *control.Terminal) error {
	ours, theirs, err := wire.Pair()
	if err != nil {
		return err
	}
	defer ours.Close()
	var p *process
	var stop func()
	err = s.onMain(func() error {
		defer theirs.Close()
		if s.console == nil && s.plan.Detach {
			return fail.New(fail.Failed, "this sandbox has no terminal: its output goes to a file or a program").
				WithHint("`sbxctl exec %s bash` opens one", s.plan.ID)
		}
		if s.console == nil {
			return fail.New(fail.Failed, "this sandbox has its own terminal: it was not started with --detach").
				WithHint("`sbxctl exec %s bash` opens another", s.plan.ID)
		}
		p = s.main
		s.waiting[client] = true
		tell(client, control.Event{Started: true}, theirs)
		stop = s.console.show(ours)
		s.setWindow(client, size)
		p.terminal.redraw()
		s.tellFlagged()
		return nil
	})
	if err != nil {
		return err
	}
	go forward(p.terminal.master, ours)
	s.follow(client, func(update control.Update) {
		p.apply(update)
		if update.Resize != nil {
			s.setWindow(client, update.Resize)
		}
	})
	stop()
	s.work <- func() {
		delete(s.waiting, client)
		s.setWindow(client, nil)
	}
	return nil
}

func forward(to *os.File, from io.Reader) {
	_, _ = io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
}

// setWindow notes a client's size, or with nil that it has left. The command's terminal gets the size of the
// window that was attached or resized last, of those that are still there.
func (s *sandbox) setWindow(client *wire.Conn, size *control.Terminal) {
	s.windows = slices.DeleteFunc(s.windows, func(w window) bool { return w.client == client })
	if size != nil {
		s.windows = append(s.windows, window{client, size})
	}
	if len(s.windows) > 0 {
		s.main.terminal.resize(s.windows[len(s.windows)-1].size)
	}
}
