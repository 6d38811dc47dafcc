package gateway

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"sbx/internal/gateway/logbook"
	"sbx/internal/host/paths"
	"sbx/internal/host/risk"
	"sbx/internal/model/fail"
	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/proto/inside"
	"sbx/internal/proto/wire"
	"sbx/policies/ceiling"
)

const (
	maxOpenRequests = 4
	// A sandbox may make requestBurst requests that are not granted, and then one per requestInterval.
	requestBurst    = 10
	requestInterval = 30 * time.Second
)

const grantedPartly = "granted in part"

// requests turns `sbxctl request` into questions. The user's client makes the grant, so the gateway only waits.
//
// Until the user has answered, everything that the sandbox is told follows from its own request and its rules.
// Otherwise a request would tell it which files the host has.
type requests struct {
	rules   *rulesFile
	book    *logbook.Book
	ring    func()
	ports   *publisher
	timeout time.Duration

	mu   sync.Mutex
	open int
	// full is when the sandbox may make a whole burst of requests again.
	full time.Time
}

// serve returns what was granted, once it is in effect.
func (rs *requests) serve(client *wire.Conn, wanted record.Request) (granted *record.Request, err error) {
	if err := wanted.Check(); err != nil {
		return nil, err
	}
	wanted.Warnings = nil
	for i, host := range wanted.Hosts {
		rule, _ := hostrule.Parse(host)
		wanted.Hosts[i] = rule.String()
	}
	rules := rs.rules.current().Rules
	if satisfies(rules, &wanted) {
		return &wanted, nil
	}
	if err := checkGrantable(rules, &wanted); err != nil {
		why, _, _ := strings.Cut(err.Error(), "\n")
		rs.book.Record(requestEntry(&wanted, "", record.Deny, why))
		return nil, err
	}
	if err := rs.admit(time.Now()); err != nil {
		return nil, err
	}
	defer func() { rs.release(err == nil) }()
	return rs.ask(client, &wanted, rules)
}

func (rs *requests) admit(now time.Time) error {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.full.Before(now) {
		rs.full = now
	}
	switch {
	case rs.open >= maxOpenRequests:
		return fail.New(fail.Denied, "%d requests are waiting already", rs.open).WithHint("wait for their answers")
	case rs.full.Sub(now) > (requestBurst-1)*requestInterval:
		return fail.New(fail.Denied, "this sandbox has made too many requests").
			WithHint("wait %.0f seconds, or tell the user what you need", requestInterval.Seconds())
	}
	rs.open++
	rs.full = rs.full.Add(requestInterval)
	return nil
}

func (rs *requests) release(granted bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.open--
	if granted {
		rs.full = rs.full.Add(-requestInterval)
	}
}

func (rs *requests) ask(client *wire.Conn, wanted *record.Request, rules plan.Rules) (*record.Request, error) {
	id := plan.NewID()
	// This is sent before the host's files are examined, which takes longer if they exist.
	_ = client.SetDeadline(time.Time{})
	if err := client.Send(inside.Reply{Waiting: id}); err != nil {
		return nil, err
	}
	left := make(chan struct{})
	go func() {
		_, _ = client.Read(make([]byte, 1))
		close(left)
	}()
	// Nor does a withdrawn request keep its place until that is over.
	examined := make(chan *record.Request, 1)
	go func() { examined <- onHost(*wanted, rules) }()
	var shown *record.Request
	select {
	case shown = <-examined:
	case <-left:
		return nil, notGranted("withdrawn")
	}
	opening := requestEntry(shown, id, record.Ask, "sbxctl request")
	opening.Request = shown
	if !rs.book.Question(opening) {
		return nil, errors.New("cannot ask the user: the sandbox's log is full")
	}
	go rs.ring()
	granted, why := rs.await(id, wanted, shown, left)
	if granted == nil {
		rs.book.Question(requestEntry(shown, id, record.Deny, why))
		return nil, notGranted(why)
	}
	rs.book.Question(requestEntry(shown, id, record.Allow, why))
	if why == grantedPartly {
		return nil, fail.New(fail.Failed, "the user agreed, but some of it needs a restart or is above a ceiling").
			WithHint("`sbxctl explain` shows what this sandbox has now")
	}
	granted.Warnings = nil
	granted.Publish = rs.ports.withHostPorts(granted.Publish)
	return granted, nil
}

func notGranted(why string) error {
	return fail.New(fail.Denied, "the request was not granted: %s", why)
}

// await returns what was granted, or nil, and the reason.
func (rs *requests) await(id string, wanted, shown *record.Request, left <-chan struct{}) (*record.Request, string) {
	deadline := time.Now().Add(rs.timeout)
	for time.Now().Before(deadline) {
		rules := rs.rules.current().Rules
		switch answer := rules.Answers[id]; {
		case answer == plan.AnswerGranted:
			return new(*shown), "granted"
		case satisfies(rules, wanted): // as after `sbxctl allow`
			return wanted, "granted"
		case answer == plan.AnswerPartly:
			return new(*shown), grantedPartly
		case answer != "":
			return nil, "the user denied it"
		}
		select {
		case <-left:
			return nil, "withdrawn"
		case <-time.After(answerPollInterval):
		}
	}
	return nil, "no answer"
}

func requestEntry(r *record.Request, question, decision, why string) logbook.Decision {
	return logbook.Decision{Entry: record.Entry{
		Kind: record.KindRequest, Host: r.String(), Question: question, Decision: decision, Rule: why,
	}}
}

// satisfies reports whether the sandbox has everything that it asks for. It cannot tell for a preset or a published
// port.
func satisfies(rules plan.Rules, r *record.Request) bool {
	network := rules.Network
	hasHost := func(host string) bool {
		rule, _ := hostrule.Parse(host)
		allowed := covering(network.Allow, host, hostrule.Rule.Allows) != ""
		return network.Mode == plan.ModeHost || (allowed && (rule.Name != "" || rules.Reach.Routes(rule.Range)))
	}
	hasHostPort := func(port uint16) bool {
		return network.Mode == plan.ModeHost ||
			(slices.Contains(network.HostPorts, port) && slices.Contains(rules.Reach.HostPorts, port))
	}
	return len(r.Use)+len(r.Publish) == 0 &&
		every(r.Read, func(path string) bool { return rules.Reach.Shows(path, false) }) &&
		every(r.Write, func(path string) bool { return rules.Reach.Shows(path, true) }) &&
		every(r.Reveal, func(pattern string) bool { return slices.Contains(rules.Reach.Patterns.Reveal, pattern) }) &&
		every(r.Hosts, hasHost) &&
		every(r.HostPorts, hasHostPort) &&
		checkGrantable(rules, r) == nil
}

func every[T any](list []T, test func(T) bool) bool {
	return !slices.ContainsFunc(list, func(item T) bool { return !test(item) })
}

// covering returns the first of the rules that matches all of host, or "".
func covering(rules []plan.Rule, host string, matches func(outer, inner hostrule.Rule) bool) string {
	inner, _ := hostrule.Parse(host)
	for _, rule := range rules {
		if outer, err := hostrule.Parse(rule.Host); err == nil && matches(outer, inner) {
			return rule.Host
		}
	}
	return ""
}

// checkGrantable refuses what no answer could grant.
func checkGrantable(rules plan.Rules, r *record.Request) error {
	ceilings, err := ceiling.Unpack(rules.Bounds.Ceilings)
	if err != nil {
		return err
	}
	if err := ceilings.CheckRequest(r); err != nil {
		return err
	}
	git, _ := rules.EnforcedRequests()
	for _, host := range r.Hosts {
		if _, found := plan.RulesOutSSH(git, host); found {
			return fail.New(fail.Denied, "cannot ask for %s: a host with git rules cannot be reached over ssh", host).
				WithHint("use an https:// remote")
		}
		if err := checkHostGrantable(rules.Network, host); err != nil {
			return err
		}
	}
	return nil
}

func checkHostGrantable(network plan.Network, host string) error {
	const hint = "only the user can change that, in the project's policy"
	if rule, _ := hostrule.Parse(host); hostrule.IsLocalhost(rule.Name) {
		return fail.New(fail.Failed, "cannot ask for %s: that is the sandbox itself", host).
			WithHint("for a port of the host, use --host-port")
	}
	if network.Mode == plan.ModeNone {
		return fail.New(fail.Denied, `cannot ask for %s: this sandbox's network mode is "none"`, host).WithHint(hint)
	}
	if deny := covering(network.Deny, host, hostrule.Rule.Denies); deny != "" {
		return fail.New(fail.Denied, "cannot ask for %s: the policy denies %s", host, deny).WithHint(hint)
	}
	for _, block := range network.HTTP {
		if covering([]plan.Rule{block.Rule}, host, hostrule.Rule.Allows) != "" {
			return fail.New(fail.Denied, "cannot ask for all of %s: it has http rules", host).WithHint(hint)
		}
	}
	return nil
}

// onHost returns the request as the user is asked it: with real paths, and with warnings.
func onHost(r record.Request, rules plan.Rules) *record.Request {
	reach := rules.Reach
	judge := risk.New(reach.Home, reach.Project.Dir, reach.Surroundings)
	warn := func(subject, why string) { r.Warnings = append(r.Warnings, text.Typed(subject)+": "+why) }
	resolve := func(asked []string, write bool) (found []string) {
		for _, name := range asked {
			path := paths.Real(name)
			found = append(found, path)
			if path != name {
				warn(path, "the sandbox asked for "+text.Typed(name)+", which leads there through a symlink")
			}
			if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
				warn(path, "does not exist")
			} else if why := judge.Objection(path, write); why != "" {
				warn(path, why)
			}
		}
		return found
	}
	r.Write = resolve(r.Write, true)
	r.Read = resolve(r.Read, false)
	for _, pattern := range r.Reveal {
		warn(pattern, "hidden files usually hold credentials")
	}
	for _, host := range r.Hosts {
		if rule, _ := hostrule.Parse(host); strings.HasPrefix(rule.Name, "*") || rule.Range.IsValid() {
			warn(host, "an address or a wildcard may lead to many servers, or to your own network")
		}
	}
	for _, port := range r.HostPorts {
		warn(strconv.Itoa(int(port)), "servers on your localhost often trust whoever connects")
	}
	for _, preset := range r.Use {
		warn(preset, "a preset can add hosts, paths, sockets, keys and containers")
	}
	if err := checkGrantable(rules, &r); err != nil {
		why, _, _ := strings.Cut(err.Error(), "\n")
		r.Warnings = append(r.Warnings, why)
	}
	return &r
}
