package policies

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"path"
	"slices"
	"strings"
	"testing"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

// dice writes random policies from a small vocabulary, so that their values meet.
type dice struct{ *rand.Rand }

var (
	someHosts = []string{"*", "*.example", "a.example", "*.a.example", "b.a.example", "a.example:22", "*.example:443", "c.test", "10.0.0.0/8", "10.1.0.0/16:443", "10.1.2.3"}
	someNames = []string{"a.example", "*.a.example", "b.a.example:443", "c.test"}
	somePaths = []string{"~/src", "~/src/demo", "~/src/lib", "~/srcs", "~/notes", "~/notes/hr", "/srv/none"}
	someVars  = []string{"A", "AB", "A*", "B", "*"}
	someModes = []string{"none", "allowlist", "host"}
	someWays  = []string{"env", "file", "inject"}
)

func (d dice) of(choices ...string) string { return choices[d.IntN(len(choices))] }

// maybe writes an attribute one time in odds.
func (d dice) maybe(odds int, name, value string) string {
	if d.IntN(odds) > 0 {
		return ""
	}
	return name + " = " + value + "\n"
}

func (d dice) list(most int, from []string) string {
	var items []string
	for range d.IntN(most + 1) {
		items = append(items, quote(d.of(from...)))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (d dice) limits(odds int) string {
	return "limits {\n" + d.maybe(odds, "tasks", d.of("10", "20", "30")) + d.maybe(odds, "memory", d.of(`"1G"`, `"2G"`)) + "}\n"
}

func (d dice) settings(odds int) string {
	secret := d.of(`secret "K" {}`, `secret "L" { as = "file" }`, `secret "K" { hosts = ["`+d.of(someNames...)+`"] }`)
	http := `http "` + d.of(someNames...) + `" {}`
	if d.IntN(odds) > 0 {
		secret, http = "", ""
	}
	return d.maybe(odds, "nested", d.of("true", "false")) +
		"filesystem {\n" + d.maybe(odds, "read", d.list(2, somePaths)) + d.maybe(odds, "write", d.list(2, somePaths)) + d.maybe(odds, "copy", d.list(1, somePaths)) + "}\n" +
		"network {\n" + d.maybe(odds, "mode", quote(d.of(someModes...))) + d.maybe(odds, "allow", d.list(3, someHosts)) +
		d.maybe(odds, "deny", d.list(1, someHosts)) + d.maybe(odds, "host_ports", d.of("[1]", "[2]")) + http + "\n}\n" +
		"env {\n" + d.maybe(odds, "pass", d.list(2, someVars)) + "}\n" + secret + "\n" + d.limits(odds)
}

func (d dice) ceiling() string {
	return "ceiling \"c\" {\n" + d.maybe(3, "nested", "false") +
		"filesystem {\n" + d.maybe(2, "within", `["~/src"]`) + d.maybe(2, "deny", d.list(1, somePaths[2:])) + "}\n" +
		"network {\n" + d.maybe(3, "modes", d.list(3, someModes)) + d.maybe(2, "allow", d.list(4, someHosts)) +
		d.maybe(2, "deny", d.list(1, someHosts[2:])) + d.maybe(3, "host_ports", d.of("[]", "[1]")) + "}\n" +
		"env {\n" + d.maybe(3, "pass", d.list(2, someVars)) + "}\nsecrets {\n" + d.maybe(3, "as", d.list(2, someWays)) + "}\n" + d.limits(3) + "}\n"
}

// layers writes a random text for each layer, and returns them in their order.
func (d dice) layers(m *machine, ownOdds int) []string {
	l := []string{d.settings(3), d.settings(2), d.settings(2), d.settings(ownOdds), d.settings(ownOdds)}
	m.admin = "defaults {\n" + l[0] + "}\n"
	m.policy("more", "preset \"p\" {\n"+l[1]+"}\nagent \"bot\" {\n"+l[2]+"}\n")
	m.write("src/demo/"+RepoFile, "project {\n"+l[3]+"}\n")
	m.demo("use = [\"p\"]\n" + l[4])
	m.trust()
	return l
}

func TestMergingAddsListsAndReplacesValues(t *testing.T) {
	m := newMachine(t)
	for seed := range uint64(150) {
		want := map[string]string{}
		key := func(e Entry) string {
			if e.Setting == "secret" {
				return e.Value[:1]
			} else if e.Setting == "nested" || e.Setting == "network.mode" || strings.HasPrefix(e.Setting, "limits.") {
				return e.Setting
			}
			return e.Setting + " " + e.Value
		}
		order := []Layer{LayerAdmin, LayerPreset, LayerAgent, LayerRepo, LayerProject}
		for i, layer := range (dice{rand.New(rand.NewPCG(seed, 1))}).layers(m, 2) {
			alone, _ := expander{home: m.home}.settings(newFile("", "defaults {\n"+layer+"}", nil, roleAdmin).document().defaults[0])
			for _, e := range alone.Entries() {
				want[key(e)] = e.Value + string(order[i])
			}
		}
		for _, e := range m.merged(Run{Command: "bot"}).Entries() {
			if e.Layer != LayerBuiltin && e.Setting != "use" && want[key(e)] != e.Value+string(e.Layer) {
				t.Fatalf("seed %d: got %+v, want %q", seed, e, want[key(e)])
			}
			delete(want, key(e))
		}
		if len(want) > 0 {
			t.Fatalf("seed %d: lost %v", seed, want)
		}
	}
}

func TestNothingGetsAboveACeiling(t *testing.T) {
	m, started := newMachine(t), 0
	const runs = 400
	for seed := range uint64(runs) {
		d := dice{rand.New(rand.NewPCG(seed, 2))}
		d.layers(m, 12)
		run := Run{Command: "bot"}
		if d.IntN(6) == 0 {
			run.Allow = []string{d.of(someHosts...)}
		}
		unbounded := m.merged(run)
		m.admin += d.ceiling() + d.ceiling()
		ceilings := must(m.loadAdmin().ceilingsOf(m.subject()))
		// A client may ignore the ceilings, and send the plan that it would have without them.
		forged := planOf(unbounded)
		if _, err := m.loadAdmin().Enforce(forged, m.subject(), "systemd"); err == nil {
			wantBelow(t, seed, forged, nil, ceilings)
		}
		p, err := m.merge(run)
		if err != nil {
			wantError(t, err, fail.Denied)
			continue
		}
		started++
		honest := planOf(p)
		if _, err := m.loadAdmin().Enforce(honest, m.subject(), "systemd"); err != nil {
			t.Fatalf("seed %d: the daemon refuses what the merge has let through: %v", seed, err)
		}
		wantBelow(t, seed, honest, p.Env.Pass, ceilings)
		honest.Secrets = nil // one that is left out gives way to an earlier of its name, with other hosts
		for _, to := range destinations() {
			if to.reachedBy(honest) && !to.reachedBy(planOf(unbounded)) {
				t.Fatalf("seed %d: a ceiling has opened %v", seed, to)
			}
		}
	}
	if started < runs/4 || started > runs*9/10 {
		t.Errorf("%d of %d starts pass, so the test shows little", started, runs)
	}
}

func planOf(p *Policy) *plan.Plan {
	made := &plan.Plan{
		Project: plan.Project{Key: "demo", Dir: p.Project.Dir}, Nested: p.Nested.Value,
		Network: plan.Network{Mode: p.Network.Mode.Value, Allow: Rules(p.Network.Allow), HostPorts: Values(p.Network.HostPorts)},
		Limits:  plan.Limits{Memory: p.Limits.Memory.Value, Tasks: p.Limits.Tasks.Value},
	}
	for kind, list := range map[plan.MountKind][]Text{plan.Read: p.Filesystem.Read, plan.Write: p.Filesystem.Write, plan.Copy: p.Filesystem.Copy} {
		for _, source := range list {
			made.Mounts = append(made.Mounts, plan.Mount{Kind: kind, Source: source.Value})
		}
	}
	for _, h := range p.Network.HTTP {
		made.Network.HTTP = append(made.Network.HTTP, plan.HTTPRule{Rule: plan.Rule{Host: h.Host}})
	}
	for _, s := range p.Secrets {
		made.Secrets = append(made.Secrets, plan.Secret{Name: s.Name, As: s.As, Hosts: s.Hosts})
	}
	return made
}

// destination is one connection. The test asks of each whether it can be made, and compares no rule with another.
type destination struct {
	host string
	port uint16
}

func destinations() (all []destination) {
	for _, host := range []string{"a.example", "b.a.example", "z.a.example", "z.example", "c.test", "z.test", "10.1.2.3", "10.1.9.9", "10.9.9.9"} {
		all = append(all, destination{host, 22}, destination{host, 80}, destination{host, 443})
	}
	return all
}

func (to destination) in(rules []plan.Rule, deny bool) bool {
	return slices.ContainsFunc(rules, func(r plan.Rule) bool {
		rule := ruleOf(r.Host)
		matches := rule.MatchesName(to.host)
		if address, err := netip.ParseAddr(to.host); err == nil {
			matches = rule.MatchesAddr(address)
		}
		return matches && (rule.AllowsPort(to.port) || (deny && rule.DeniesPort(to.port)))
	})
}

// reachedBy takes in the denials of the plan's bounds, as the gateway does, but not their allowances.
func (to destination) reachedBy(p *plan.Plan) bool {
	rules := slices.Clone(p.Network.Allow)
	for _, h := range p.Network.HTTP {
		rules = append(rules, h.Rule)
	}
	for _, s := range p.Secrets {
		for _, host := range s.Hosts {
			rules = append(rules, plan.Rule{Host: strings.TrimSuffix(host, ":443") + ":443"})
		}
	}
	return to.in(rules, false) && !slices.ContainsFunc(p.Bounds.Network, func(b plan.NetworkBound) bool { return to.in(b.Deny, true) })
}

func wantBelow(t *testing.T, seed uint64, p *plan.Plan, passed []Text, ceilings []ceiling) {
	t.Helper()
	refute := func(above bool, what any) {
		t.Helper()
		if above {
			t.Fatalf("seed %d: %s is above a ceiling", seed, fmt.Sprint(what))
		}
	}
	for _, c := range ceilings {
		refute(p.Nested && c.nested.IsSet(), "nested")
		refute(p.Network.Mode != plan.ModeNone && !c.modes.permits(p.Network.Mode), p.Network.Mode)
		refute(p.Network.Mode == plan.ModeHost && c.allow.IsSet() && !c.modes.IsSet(), p.Network.Mode)
		refute(c.limits.Tasks.IsSet() && (p.Limits.Tasks == 0 || p.Limits.Tasks > c.limits.Tasks.Value), p.Limits)
		refute(c.limits.Memory.IsSet() && (p.Limits.Memory == 0 || p.Limits.Memory > c.limits.Memory.Value), p.Limits)
		refute(slices.ContainsFunc(p.Network.HostPorts, func(port uint16) bool { return !c.hostPorts.permits(port) }), p.Network.HostPorts)
		refute(slices.ContainsFunc(p.Secrets, func(s plan.Secret) bool { return !c.deliveries.permits(s.As) }), p.Secrets)
		for _, to := range destinations() {
			refute(to.reachedBy(p) && (to.in(Rules(c.denyHosts), true) || (c.allow.IsSet() && !to.in(Rules(c.allow.values), false))), to)
		}
		for _, m := range p.Mounts {
			refute(m.Kind == plan.Write && c.within.IsSet() && !plan.Under(m.Source, c.within.values[0].Value), m)
			for _, deny := range Values(c.deny) {
				refute(plan.Under(m.Source, deny) || !slices.Contains(p.Bounds.Deny, deny), m)
			}
		}
		for _, name := range []string{"A", "AB", "AC", "B", "C"} {
			refute(c.pass.IsSet() && passes(passed, name) && !passes(c.pass.values, name), name)
		}
	}
}

func passes(patterns []Text, name string) bool {
	return slices.ContainsFunc(patterns, func(p Text) bool { return must(path.Match(p.Value, name)) })
}
