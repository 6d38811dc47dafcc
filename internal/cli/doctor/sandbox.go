package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"

	"sbx/internal/backend"
	"sbx/internal/cli/probe"
	"sbx/internal/model/plan"
)

// feature is one thing that a policy can ask for.
type feature struct {
	name, detail string
	// ask changes the plan. A start fails unless it can enforce its plan, so most features need no more.
	ask func(*plan.Plan)
	try func(*probe.Sandbox) error
}

const (
	secretName      = "SBX_DOCTOR"
	filteredAddress = "127.83.66.88"
)

func features(secret string) []feature {
	return []feature{
		{name: "sandbox", detail: "starts, and its boundary holds", ask: func(*plan.Plan) {}},
		{name: "allowlist", detail: "connections are led to the gateway", ask: func(p *plan.Plan) { p.Network.Mode = plan.ModeAllowlist }},
		{name: "user namespaces", detail: "nested = true works", ask: func(p *plan.Plan) { p.Nested = true }, try: tryNamespace},
		{name: "memory limit", detail: "enforced by a cgroup", ask: func(p *plan.Plan) { p.Limits.Memory = 256 << 20 }},
		{name: "cpus limit", detail: "enforced by a cgroup", ask: func(p *plan.Plan) { p.Limits.CPUs = 1 }},
		{name: "tasks limit", detail: "enforced by a cgroup", ask: func(p *plan.Plan) { p.Limits.Tasks = 256 }},
		{name: "address filter", detail: "a denied range is closed in mode host", try: tryFilter, ask: func(p *plan.Plan) {
			p.Network = plan.Network{Mode: plan.ModeHost, Deny: []plan.Rule{{Host: filteredAddress + "/32", Origin: probe.Origin()}}}
		}},
		{
			name: "credentials", detail: "a secret is stored and delivered",
			ask: func(p *plan.Plan) {
				p.Secrets = []plan.Secret{{Name: secretName, As: plan.AsEnv, Origin: probe.Origin()}}
			},
			try: func(s *probe.Sandbox) error { return trySecret(s, secret) },
		},
	}
}

// examination tries features on one backend, as a project of its own.
type examination struct {
	backend     backend.Backend
	ceilings    probe.Ceilings
	key, secret string
}

// examine tries each feature, and forgets the project afterwards. The first check is the plain sandbox.
func examine(ctx context.Context, b backend.Backend, ceilings probe.Ceilings) (checks []Check, err error) {
	e := examination{backend: b, ceilings: ceilings, key: "doctor-" + plan.NewID(), secret: rand.Text()}
	for _, f := range features(e.secret) {
		check := e.check(f)
		check.Backend = b.Name()
		if checks = append(checks, check); ctx.Err() != nil || checks[0].Result != Works {
			break
		}
	}
	// A backend that starts nothing may not be able to forget either, and has been reported.
	if err := b.Forget(e.key); err != nil && checks[0].Result == Works {
		return nil, fmt.Errorf("cannot clean up: %w", err)
	}
	return checks, context.Cause(ctx)
}

func (e examination) check(f feature) Check {
	p := emptyPlan(e.key)
	f.ask(p)
	err := e.ceilings.Admin.Fit(p, e.ceilings.Who)
	if err == nil {
		err = e.ceilings.Check(*p, e.backend.Name())
	}
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return Check{Name: f.name, Result: Skip, Detail: cause}
	}
	if p.Nested && os.Getuid() == 0 {
		return Check{Name: f.name, Result: Skip, Detail: "root cannot map itself in a sandbox, which lacks CAP_SETFCAP; run doctor as a user"}
	}
	return outcome(f.name, f.detail, e.run(f, p), e.backend.Name(), "`sudo journalctl -e` has more")
}

func (e examination) run(f feature, p *plan.Plan) error {
	if len(p.Secrets) > 0 {
		if err := e.backend.SetSecret(e.key, secretName, []byte(e.secret)); err != nil {
			return err
		}
	}
	sandbox, err := probe.Start(e.backend, p)
	if err != nil {
		return err
	}
	defer sandbox.Close()
	if f.try == nil {
		return nil
	}
	return f.try(sandbox)
}

// emptyPlan shows nothing of the host's: the probe is a static program.
func emptyPlan(key string) *plan.Plan {
	return &plan.Plan{
		ID:      plan.NewID(),
		Project: plan.Project{Name: "doctor", Key: key, Dir: "/tmp"},
		Command: plan.Command{Label: "sbxctl doctor", Dir: "/", Umask: 0o077},
		Network: plan.Network{Mode: plan.ModeNone},
		Home:    "/tmp",
		GID:     uint32(os.Getgid()),
	}
}

func tryNamespace(s *probe.Sandbox) error {
	got, err := s.Run(probe.Namespace, "")
	if err == nil && !got.OK() {
		return fmt.Errorf("cannot make and use a user namespace inside: %s", got)
	}
	return err
}

func tryFilter(s *probe.Sandbox) error {
	got, err := s.Run(probe.Datagram, filteredAddress)
	if err != nil {
		return err
	}
	control, err := s.Run(probe.Datagram, "127.0.0.1")
	if err == nil && (got.Error != "EPERM" || !control.OK()) {
		return fmt.Errorf("address filtering does not work: a packet to a denied address: %s; to another: %s", got, control)
	}
	return err
}

func trySecret(s *probe.Sandbox, secret string) error {
	got, err := s.Run(probe.Getenv, secretName)
	if err == nil && got.Found != secret {
		return errors.New("the secret did not arrive")
	}
	return err
}
