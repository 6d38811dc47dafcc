package terminal

import (
	"fmt"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"sbx/internal/cli/watch"
)

func (m *model) press(key string) tea.Cmd {
	waiting := m.confirm
	m.confirm = nil
	m.status = outcome{}
	switch {
	case key == "ctrl+c":
		return tea.Quit
	case waiting != nil && key == "y":
		return waiting.start()
	case waiting != nil:
		return nil
	}
	switch key {
	case "q":
		return tea.Quit
	case "ctrl+z":
		return tea.Suspend
	case "up", "k":
		m.move(-1)
	case "down", "j":
		m.move(1)
	case "tab", "shift+tab", "left", "right":
		m.switchList()
	case "n":
		if all := m.view.Questions; len(all) > 0 {
			m.question = all[(indexOf(all, m.question)+1)%len(all)]
			m.ignoreUntil = time.Time{}
		}
	case "o", "r", "a", "d":
		replies := map[string]watch.Reply{"o": watch.Once, "r": watch.Run, "a": watch.Always, "d": watch.Deny}
		return m.answer(replies[key])
	case "w", "W":
		m.allow(map[string]watch.Reply{"w": watch.Run, "W": watch.Always}[key])
	case "s":
		m.stop()
	}
	return nil
}

func (a *action) start() tea.Cmd {
	return func() tea.Msg { return outcome{a.done, a.do()} }
}

func (m *model) move(by int) {
	if hosts := m.selected().Hosts; m.onHosts && len(hosts) > 0 {
		m.host = hosts[min(max(m.hostIndex()+by, 0), len(hosts)-1)].Name
	} else if all := m.view.Sandboxes; len(all) > 0 {
		m.sandbox = all[min(max(m.sandboxIndex()+by, 0), len(all)-1)].ID
	}
}

// switchList switches between the sandbox list and the host list. It selects the newest host that could be allowed.
func (m *model) switchList() {
	hosts := m.selected().Hosts
	m.onHosts = !m.onHosts && len(hosts) > 0
	if !m.onHosts {
		return
	}
	m.host = hosts[0].Name
	for _, host := range hosts {
		if host.Suggest != "" {
			m.host = host.Name
		}
	}
}

func (m *model) answer(reply watch.Reply) tea.Cmd {
	q := m.question
	if q.ID == "" || time.Now().Before(m.ignoreUntil) {
		return nil
	}
	m.answered = append(m.answered, q)
	m.view.Questions = slices.DeleteFunc(m.view.Questions, m.isAnswered)
	m.keepQuestion()
	return (&action{done: reply.Done(q.Host), do: func() error {
		_, err := m.board.Answer(q.Sandbox, q.ID, reply)
		return err
	}}).start()
}

func (m *model) allow(reply watch.Reply) {
	if !m.onHosts {
		m.switchList()
	}
	s, i := m.selected(), m.hostIndex()
	if i < 0 || s.Hosts[i].Suggest == "" {
		m.status.done = "Select a denied host that can be allowed."
		return
	}
	host := s.Hosts[i].Suggest
	scope := "for this run"
	if reply == watch.Always {
		scope = "in the policy of " + s.Project
	}
	m.confirm = &action{
		prompt: fmt.Sprintf("Allow %s %s?", host, scope),
		done:   reply.Done(host),
		do:     func() error { return m.board.Allow(s.ID, host, reply) },
	}
}

func (m *model) stop() {
	if s := m.selected(); s.Running {
		m.confirm = &action{
			prompt: fmt.Sprintf("Stop %s (%s)?", s.Project, s.ID),
			done:   "Stopped " + s.Project + ".",
			do:     func() error { return m.board.Stop(s.ID) },
		}
	}
}
