package store

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/host/atomicfile"
	"sbx/internal/model/fail"
	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/wire"
)

// GatewayConfig returns the configuration of a sandbox's gateway, without its keys.
func (s Store) GatewayConfig(p *plan.Plan) plan.Gateway {
	return plan.Gateway{ID: p.ID, Project: p.Project.Name, Control: s.Socket(p.ID), Authority: p.Authority}
}

// BeginRules is called after Begin. It writes the rules for the sandbox's gateway if it has one.
func (s Store) BeginRules(p *plan.Plan) error {
	if !p.Network.NeedsGateway() {
		return nil
	}
	live := s.LiveDir(p.ID)
	if err := errors.Join(os.Mkdir(live, 0o700), os.Chmod(live, 0o755)); err != nil {
		return fmt.Errorf("cannot create the sandbox's folder: %w", err)
	}
	return s.writeRules(p.ID, plan.Rules{Network: p.Network, Bounds: p.Bounds})
}

func (s Store) writeRules(id string, rules plan.Rules) error {
	data, err := wire.Marshal(rules)
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(s.LiveDir(id), plan.RulesFile), data, atomicfile.Options{Perm: 0o644})
}

// editRules changes a running gateway's rules, under a lock.
func (s Store) editRules(r record.Record, what string, edit func(*plan.Rules) error) error {
	dir, err := os.Open(s.LiveDir(r.ID))
	if err != nil {
		return fail.New(fail.NotFound, "the sandbox %s is not running with an allowlist", r.ID)
	}
	defer dir.Close()
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	var rules plan.Rules
	data, err := os.ReadFile(filepath.Join(dir.Name(), plan.RulesFile))
	if err == nil {
		err = wire.Unmarshal(data, &rules)
	}
	if err != nil {
		return fmt.Errorf("cannot read the rules of %s: %w", r.ID, err)
	}
	if err := edit(&rules); err != nil {
		return err
	}
	if err := s.writeRules(r.ID, rules); err != nil {
		return err
	}
	auditRulesChanged(r, what, Fields(r))
	return nil
}

// CheckHosts checks hosts against the ceilings.
type CheckHosts func(hosts []string) error

// Allow adds names to a running sandbox's allowlist.
func (s Store) Allow(r record.Record, hosts []string, check CheckHosts) error {
	return s.editRules(r, fmt.Sprintf("allowed %.1000s", strings.Join(hosts, " ")), func(rules *plan.Rules) error {
		return allow(&rules.Network, hosts, "sbxctl allow", check)
	})
}

func allow(network *plan.Network, hosts []string, origin string, check CheckHosts) error {
	if network.Mode != plan.ModeAllowlist {
		return fail.New(fail.Failed, "the sandbox's network mode is %q, which has no allowlist", network.Mode)
	}
	if len(network.Allow)+len(hosts) > plan.MaxRules {
		return fail.New(fail.InvalidPolicy, "an allowlist can have at most %d hosts", plan.MaxRules)
	}
	for _, host := range hosts {
		rule, err := hostrule.Parse(host)
		if err != nil {
			return fail.New(fail.InvalidPolicy, "%v", err)
		}
		if !slices.ContainsFunc(network.Allow, func(r plan.Rule) bool { return r.Host == rule.String() }) {
			network.Allow = append(network.Allow, plan.Rule{Host: rule.String(), Origin: plan.Origin{File: origin}})
		}
	}
	return check(hosts)
}

// Answer replies to one of a sandbox's open questions.
func (s Store) Answer(r record.Record, question string, answer plan.Answer, check CheckHosts) error {
	if !slices.Contains([]plan.Answer{plan.AnswerOnce, plan.AnswerRun, plan.AnswerDeny}, answer) {
		return fail.New(fail.Failed, "%.40q is not an answer", answer).WithHint("answer once, run or deny")
	}
	open, err := s.Questions(r)
	if err != nil {
		return err
	}
	find := func(id string) int {
		return slices.IndexFunc(open, func(e record.Entry) bool { return e.Question == id })
	}
	closed := fail.New(fail.NotFound, "the sandbox %s has no open question %.40q", r.ID, question)
	if find(question) < 0 {
		return closed
	}
	hosts := []string{open[find(question)].Suggest}
	return s.editRules(r, fmt.Sprintf("answered %s for %s", answer, hosts[0]), func(rules *plan.Rules) error {
		if _, answered := rules.Answers[question]; answered {
			return closed
		}
		answers := map[string]plan.Answer{question: answer}
		maps.Copy(answers, rules.Answers)
		maps.DeleteFunc(answers, func(id string, _ plan.Answer) bool { return find(id) < 0 })
		rules.Answers = answers
		switch answer {
		case plan.AnswerRun:
			return allow(&rules.Network, hosts, "an answer", check)
		case plan.AnswerOnce:
			return check(hosts)
		case plan.AnswerDeny:
		}
		return nil
	})
}

// Rebound gives a running sandbox new bounds, and leaves it only these of the host's ports and sockets.
func (s Store) Rebound(r record.Record, bounds plan.Bounds, ports []uint16, sockets []plan.HostSocket) error {
	return s.editRules(r, "the administrator's policy was reloaded", func(rules *plan.Rules) error {
		rules.Bounds = bounds
		rules.Network.HostPorts = ports
		rules.Network.HostSockets = sockets
		return nil
	})
}
