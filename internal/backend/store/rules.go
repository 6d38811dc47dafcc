package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/host/atomicfile"
	"sbx/internal/model/fail"
	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/wire"
)

const (
	// liveMode lets the gateway open its rules, but nobody open the folder.
	liveMode = 0o711
	// lockTimeout is how long a user's change waits for another change of the same rules.
	lockTimeout = 10 * time.Second
	lockPoll    = 5 * time.Millisecond
)

// GatewayConfig returns the configuration of a sandbox's gateway, without its keys.
func (s Store) GatewayConfig(p *plan.Plan, user string) plan.Gateway {
	return plan.Gateway{ID: p.ID, Project: p.Project.Name, User: user, Control: s.Socket(p.ID), Authority: p.Authority}
}

// BeginRules is called after Begin. It keeps the plan, and writes the rules for the sandbox's gateway.
func (s Store) BeginRules(p *plan.Plan) error {
	if err := s.KeepPlan(p); err != nil {
		return err
	}
	// An edit that finds the folder must also find the rules.
	unlock, err := s.lockRules(context.Background(), p.ID)
	if err != nil {
		return err
	}
	defer unlock()
	live := s.LiveDir(p.ID)
	if err := errors.Join(os.Mkdir(live, 0o700), os.Chmod(live, liveMode)); err != nil {
		return fmt.Errorf("cannot create the sandbox's folder: %w", err)
	}
	rules := plan.Rules{Network: p.Network, Bounds: p.Bounds, Reach: p.Reach()}
	rules.BeginKeys(p)
	if err := s.chargeRules(p.ID, rules); err != nil {
		return err
	}
	return s.writeRules(p.ID, rules)
}

func (s Store) rulesPath(id string) string { return filepath.Join(s.LiveDir(id), plan.RulesFile) }

// chargeRules leaves out the bounds and the managed keys, whose size is the administrator's choice.
func (s Store) chargeRules(id string, rules plan.Rules) error {
	if s.Charge == nil {
		return nil
	}
	rules.Bounds, rules.Managed = plan.Bounds{}, nil
	data, err := wire.Marshal(rules)
	if err != nil {
		return err
	}
	return s.Charge(id, s.rulesPath(id), len(data))
}

func (s Store) writeRules(id string, rules plan.Rules) error {
	if s.Complete != nil {
		if err := s.Complete(id, &rules); err != nil {
			return err
		}
	}
	data, err := wire.Marshal(rules.ForAnyRelease())
	if err != nil {
		return err
	}
	return atomicfile.Write(s.rulesPath(id), data, atomicfile.Options{Perm: 0o644})
}

func (s Store) readRules(id string) (rules plan.Rules, err error) {
	data, err := os.ReadFile(s.rulesPath(id))
	if err == nil {
		err = wire.Unmarshal(data, &rules)
	}
	if err != nil {
		return rules, fmt.Errorf("cannot read the rules of %s: %w", id, err)
	}
	return rules, nil
}

// lockRules locks the run folder, which only the backend can open. It gives up when ctx ends.
func (s Store) lockRules(ctx context.Context, id string) (unlock func(), err error) {
	dir, err := os.Open(s.RunDir(id))
	if err != nil {
		return nil, err
	}
	return lock(ctx, dir, id)
}

// lock takes over the file, which stays open and locked until unlock is called.
func lock(ctx context.Context, file *os.File, id string) (unlock func(), err error) {
	for {
		err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return func() { file.Close() }, nil
		}
		if !errors.Is(err, unix.EWOULDBLOCK) || ctx.Err() != nil {
			file.Close()
			return nil, fmt.Errorf("cannot lock the rules of %s: %w", id, err)
		}
		time.Sleep(lockPoll)
	}
}

// editRules changes a running gateway's rules. edit runs under the lock, so it must not wait for anything.
func (s Store) editRules(ctx context.Context, id string, edit func(*plan.Rules) error) error {
	if _, err := os.Stat(s.LiveDir(id)); err != nil {
		return fail.New(fail.NotFound, "the sandbox %s is not running with an allowlist", id)
	}
	unlock, err := s.lockRules(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	rules, err := s.readRules(id)
	if err != nil {
		return err
	}
	if err := edit(&rules); err != nil {
		return err
	}
	return s.writeRules(id, rules)
}

// editForUser is editRules for a change that the user asked for, which counts against their budget.
func (s Store) editForUser(r record.Record, what string, edit func(*plan.Rules) error) error {
	unlock, err := s.lockPlan(r.ID)
	if err != nil {
		return err
	}
	defer unlock()
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	err = s.editRules(ctx, r.ID, func(rules *plan.Rules) error {
		if err := edit(rules); err != nil {
			return err
		}
		if err := s.chargeRules(r.ID, *rules); err != nil {
			return err
		}
		return s.keepHosts(r, rules.Network.Allow)
	})
	if err == nil {
		auditRulesChanged(r, what, grantFields(r))
	}
	return err
}

// CheckHosts checks hosts against the ceilings. It may wait for the name service.
type CheckHosts func(hosts []string) error

// Allow adds names to a running sandbox's allowlist.
func (s Store) Allow(r record.Record, hosts []string, check CheckHosts) error {
	allow, err := allowing(hosts, "sbxctl allow", check)
	if err != nil {
		return err
	}
	err = s.editForUser(r, fmt.Sprintf("allowed %.1000s", strings.Join(hosts, " ")), allow)
	if err != nil || r.Release == "" { // the supervisor of an earlier release adds no routes
		return err
	}
	rules := make([]plan.Rule, len(hosts))
	for i, host := range hosts {
		rules[i].Host = host
	}
	return s.extendNetwork(r, plan.Ranges(rules), nil)
}

// allowing returns the edit that allows the hosts. It does the slow work first, while nothing is locked.
func allowing(hosts []string, origin string, check CheckHosts) (edit func(*plan.Rules) error, err error) {
	tooMany := fail.New(fail.InvalidPolicy, "an allowlist can have at most %d hosts", plan.MaxRules)
	if len(hosts) > plan.MaxRules {
		return nil, tooMany
	}
	added := make([]plan.Rule, len(hosts))
	for i, host := range hosts {
		rule, err := hostrule.Parse(host)
		if err != nil {
			return nil, fail.New(fail.InvalidPolicy, "%v", err)
		}
		added[i] = plan.Rule{Host: rule.String(), Origin: plan.Origin{File: origin}}
	}
	refusal := check(hosts)
	return func(rules *plan.Rules) error {
		network := &rules.Network
		switch {
		case network.Mode != plan.ModeAllowlist:
			return fail.New(fail.Failed, "the sandbox's network mode is %q, which has no allowlist", network.Mode)
		case len(network.Allow)+len(added) > plan.MaxRules:
			return tooMany
		case refusal != nil:
			return refusal
		}
		network.Allow = appendNew(network.Allow, added)
		return nil
	}, nil
}

// appendNew appends the rules whose hosts are not listed yet.
func appendNew(list, added []plan.Rule) []plan.Rule {
	listed := map[string]bool{}
	for _, rule := range list {
		listed[rule.Host] = true
	}
	for _, rule := range added {
		if !listed[rule.Host] {
			listed[rule.Host] = true
			list = append(list, rule)
		}
	}
	return list
}

// Answer replies to one of a sandbox's open questions.
func (s Store) Answer(r record.Record, question string, answer plan.Answer, check CheckHosts) error {
	open, err := s.Questions(r)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(open, func(e record.Entry) bool { return e.Question == question })
	switch {
	case i < 0:
		return NoQuestion(r.ID, question)
	case open[i].Request != nil:
		return s.answerRequest(r, open, open[i], answer)
	case !slices.Contains([]plan.Answer{plan.AnswerOnce, plan.AnswerRun, plan.AnswerDeny}, answer):
		return fail.New(fail.Failed, "%.40q is not an answer", answer).WithHint("answer once, run or deny")
	}
	hosts := []string{open[i].Suggest}
	apply := func(*plan.Rules) error { return nil }
	switch answer {
	case plan.AnswerRun:
		apply, err = allowing(hosts, "an answer", check)
	case plan.AnswerOnce:
		err = check(hosts)
	case plan.AnswerDeny, plan.AnswerGranted, plan.AnswerPartly:
	}
	if err != nil {
		return err
	}
	return s.editForUser(r, fmt.Sprintf("answered %s for %s", answer, hosts[0]), func(rules *plan.Rules) error {
		if err := addAnswer(rules, open, open[i], answer); err != nil {
			return err
		}
		return apply(rules)
	})
}

// Rebound applies the administrator's new policy to a running sandbox's rules, and undoes Cut. restrict runs under
// the lock on the rules.
func (s Store) Rebound(ctx context.Context, r record.Record, restrict func(*plan.Rules) error) error {
	if err := s.editRules(ctx, r.ID, restrict); err != nil {
		return err
	}
	if err := os.Chmod(s.LiveDir(r.ID), liveMode); err != nil {
		return err
	}
	auditRulesChanged(r, "the administrator's policy was reloaded", reloadFields(r))
	return nil
}

// Cut makes a sandbox's rules unreadable, so that its gateway allows nothing. That needs neither the lock nor any
// free space, and an edit in progress cannot undo it. sbxd still gets at the rules through CAP_DAC_OVERRIDE.
func (s Store) Cut(id string) error { return os.Chmod(s.LiveDir(id), 0) }
