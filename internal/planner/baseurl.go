package planner

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/planner/settings"
	"sbx/policies"
)

// This file honours a provider's base URL: its host gets the agent's key, or the start says what is missing.

func (p *Provider) parseURL() {
	if p.url.text == "" {
		return
	}
	parsed, err := url.Parse(strings.TrimSpace(p.url.text))
	if err != nil || (parsed.Scheme != "https" && parsed.Scheme != "http") {
		p.problem = "is not a URL that starts with https:// or http://"
		return
	}
	p.TLS = parsed.Scheme == "https"
	port := cmp.Or(parsed.Port(), map[bool]string{true: "443", false: "80"}[p.TLS])
	host := net.JoinHostPort(parsed.Hostname(), port)
	address, _ := netip.ParseAddr(parsed.Hostname())
	number, _ := strconv.ParseUint(port, 10, 16)
	if hostrule.Fold(parsed.Hostname()) == "localhost" || address.IsLoopback() || address.IsUnspecified() {
		p.Host, p.HostPort = host, uint16(number)
	} else if p.Host, err = policies.ParseHost(host); err != nil || strings.Contains(host, "*") {
		p.problem = "has no valid host"
	} else if parsed.Port() == "" {
		p.Host = strings.Trim(strings.TrimSuffix(p.Host, ":"+port), "[]")
	}
	if parsed.User != nil || settings.Redact(p.url.text) != p.url.text {
		p.problem = "has a credential in it, which the sandbox could read"
	}
}

// rule returns the one host and port that the provider is reached at.
func (p *Provider) rule() hostrule.Rule {
	rule, _ := hostrule.Parse(p.Host)
	rule.Port = cmp.Or(rule.Port, map[bool]uint16{true: 443, false: 80}[p.TLS])
	return rule
}

func (p *Provider) hosts() []string {
	if p.second != nil {
		return []string{p.Host, p.second.Host}
	}
	return []string{p.Host}
}

// useProviders checks that each agent can reach its providers, and sends their keys there.
func (b *builder) useProviders() error {
	for _, agent := range b.agents {
		agent.providers = b.findProviders(agent)
		for _, p := range agent.providers {
			if p.url.text == "" || b.plan.Network.Mode == plan.ModeNone {
				continue
			}
			if err := b.report(agent, p, b.checkReachable(p)); err != nil {
				return err
			}
			b.redirectSecrets(p, b.allows)
		}
	}
	b.redactAgentVariables()
	return nil
}

// redactAgentVariables takes the credentials out of the URLs that pass only because an agent's block names them. A
// start goes on with such a URL if its command does not use that provider.
func (b *builder) redactAgentVariables() {
	for _, name := range slices.Sorted(maps.Keys(b.env)) {
		value := b.env[name]
		passedByUser := func(pattern policies.Text) bool {
			return pattern.Layer != policies.LayerAgent && policies.MatchesName(pattern.Value, name)
		}
		setByUser := func(v policies.Variable) bool { return v.Name == name }
		if !strings.Contains(value, "://") || slices.ContainsFunc(b.policy.Env.Pass, passedByUser) ||
			slices.ContainsFunc(b.policy.Env.Set, setByUser) {
			continue
		}
		if redacted := settings.Redact(value); redacted != value {
			b.leaveOut("a credential in $%s", name)
			b.env[name] = redacted
		}
	}
}

// report returns a provider's problem if the command is about to use that provider. Otherwise it only names it.
func (b *builder) report(agent *agentSettings, p *Provider, problem *fail.Error) error {
	switch {
	case problem == nil:
	case p.chosen && b.isCommand(agent):
		return problem
	default:
		b.leaveOut("the provider %s: %s; %s", p.Name, problem.Cause, problem.Hint)
	}
	return nil
}

func (b *builder) checkReachable(p *Provider) *fail.Error {
	refuse := func(why string) *fail.Error {
		return fail.New(fail.InvalidPolicy, "%s is set to use %s (%s), %s", p.Agent, p.Host, text.Line(p.From), why)
	}
	network := b.plan.Network
	excess, isAbove := b.policy.AgainstHost(p.rule().String())
	switch {
	case p.problem != "":
		return fail.New(fail.InvalidPolicy, "%s's base URL (%s) %s", p.Agent, text.Line(p.From), p.problem).
			WithHint("correct it, and store any key with `sbxctl secret set`")
	case p.url.onlyOnHost:
		name, _, _ := strings.Cut(strings.TrimPrefix(p.url.from, "$"), " ")
		return refuse("but the sandbox does not get that variable").
			WithHint("add env { pass = [%q] } to the project's policy, if your administrator permits it", name)
	case network.Mode == plan.ModeHost:
	case p.HostPort != 0 && !slices.Contains(network.HostPorts, p.HostPort):
		return refuse("a port of the host that the policy does not allow").
			WithHint("run `sbxctl allow %s --host-port %d`", b.Defined.Argument(), p.HostPort)
	case p.HostPort != 0:
	case isAbove && !b.allows(p.rule()):
		return refuse(fmt.Sprintf("which is above the ceiling %q (%s)", excess.Ceiling, excess.Limit)).
			WithHint("use another provider, or ask your administrator to allow it")
	case anyRule(network.Deny, hostrule.Rule.Denies, p.rule()):
		return refuse("which the policy denies").WithHint("remove it from network.deny")
	case !b.allows(p.rule()) && p.Key != "" && p.TLS && !p.Untrusted:
		return refuse("which the policy does not allow").
			WithHint("run `sbxctl import %s` to allow it and store your key for it", b.Defined.Argument())
	case !b.allows(p.rule()):
		return refuse("which the policy does not allow").
			WithHint("run `sbxctl allow %s %s`", b.Defined.Argument(), text.Shell(p.hosts()...))
	}
	return nil
}

func (b *builder) allows(host hostrule.Rule) bool {
	rules := slices.Clone(b.plan.Network.Allow)
	for _, h := range b.plan.Network.HTTP {
		rules = append(rules, h.Rule)
	}
	return anyRule(rules, hostrule.Rule.Allows, host)
}

func anyRule(rules []plan.Rule, matches func(rule, host hostrule.Rule) bool, host hostrule.Rule) bool {
	return slices.ContainsFunc(rules, func(r plan.Rule) bool {
		rule, err := hostrule.Parse(r.Host)
		return err == nil && matches(rule, host)
	})
}

// redirectSecrets makes the provider's host the only one that gets its keys. It changes only the blocks of agents: the
// user's own block says where they want the key to go.
func (b *builder) redirectSecrets(p *Provider, isAllowed func(hostrule.Rule) bool) {
	if p.problem != "" || !p.TLS || p.HostPort != 0 || p.Untrusted || b.yieldToManaged(p) {
		return
	}
	for _, name := range p.secrets {
		at := slices.IndexFunc(b.policy.Secrets, func(s policies.Secret) bool { return s.Name == name })
		if at < 0 {
			if p.hasKeyInside || !isAllowed(p.rule()) || b.policy.ManagedSecret(name) != nil {
				continue
			}
			at = len(b.policy.Secrets)
			b.policy.Secrets = append(b.policy.Secrets, policies.Secret{
				Name: name, As: plan.AsInject, Header: "Authorization", Prefix: "Bearer ", Source: p.source,
			})
		}
		secret := &b.policy.Secrets[at]
		if secret.HasOnlySource() && isAllowed(p.rule()) {
			secret.As, secret.Header, secret.Prefix = plan.AsInject, "Authorization", "Bearer "
		} else if !b.redirected[name] && (secret.As != plan.AsInject || secret.Layer != policies.LayerAgent) {
			continue
		}
		if !b.redirected[name] && p.chosen { // one that is not in use must not take the key from the usual API
			secret.Hosts = nil
			b.redirected[name] = true
		}
		for _, api := range []*Provider{p, p.second} {
			if api != nil && !slices.Contains(secret.Hosts, api.Host) && isAllowed(api.rule()) {
				secret.Hosts = append(secret.Hosts, api.Host)
			}
		}
	}
	// A key whose provider cannot be reached goes nowhere.
	b.policy.Secrets = slices.DeleteFunc(b.policy.Secrets, func(s policies.Secret) bool {
		return s.As == plan.AsInject && len(s.Hosts) == 0
	})
}

// isReachedBy reports whether a key that is injected for these hosts would get to the provider's base URL.
func (p *Provider) isReachedBy(hosts []string) bool {
	return slices.ContainsFunc(hosts, func(host string) bool {
		rule, err := hostrule.Parse(host)
		rule.Port = cmp.Or(rule.Port, 443)
		return err == nil && p.TLS && p.HostPort == 0 && rule.Allows(p.rule())
	})
}

// keyFor returns the secret that the provider will get, or nil.
func (b *builder) keyFor(p *Provider) *plan.Secret {
	for _, s := range b.plan.AllSecrets() {
		if slices.Contains(p.secrets, s.Name) && (s.As != plan.AsInject || p.Host == "" || p.isReachedBy(s.Hosts)) {
			return &s
		}
	}
	return nil
}

// checkProviderKeys stops the start if the user has a key for a provider, and the provider would not get it.
func (b *builder) checkProviderKeys() error {
	for _, agent := range b.agents {
		for _, p := range agent.providers {
			if p.Host == "" || b.isUsualHost(p) {
				continue
			}
			if p.hasKeyInside || b.plan.Network.Mode == plan.ModeNone || b.checkReachable(p) != nil {
				continue
			}
			if err := b.report(agent, p, b.checkKey(p)); err != nil {
				return err
			}
		}
	}
	return nil
}

// isUsualHost reports whether a base URL only spells out an API that the agent's definition allows anyway.
func (b *builder) isUsualHost(p *Provider) bool {
	return p.at == nil && slices.ContainsFunc(b.policy.Network.Allow, func(host policies.Text) bool {
		return host.Value == p.Host && host.Origin.File == p.source.Origin.File
	})
}

func (b *builder) checkKey(p *Provider) *fail.Error {
	if b.keyFor(p) != nil {
		return nil
	}
	refuse := func(why string) *fail.Error {
		const format = "%s is set to use %s (%s), which would get no key: %s"
		return fail.New(fail.InvalidPolicy, format, p.Agent, p.Host, text.Line(p.From), why)
	}
	stored := slices.IndexFunc(b.plan.Secrets, func(s plan.Secret) bool { return slices.Contains(p.secrets, s.Name) })
	canInject := p.TLS && p.HostPort == 0 && b.plan.Network.Mode != plan.ModeHost
	switch managed, reaches := p.Managed(b.policy); {
	case reaches && b.whyNoManaged() != "":
		return refuse(fmt.Sprintf("%s is managed, and %s", managed.Name, b.whyNoManaged())).
			WithHint(`start it with --backend systemd, in network mode "allowlist"`)
	case managed != nil && !reaches:
		return refuse(fmt.Sprintf("%s is managed, and %s sends it only to %s",
			managed.Name, managed.Origin, strings.Join(managed.Hosts, ", "))).
			WithHint("remove that setting, or ask your administrator")
	case p.Key != "" && !canInject:
		return refuse("sbx injects keys only into HTTPS to other machines").
			WithHint("to let the sandbox read the key, add secret %q {} to the project's policy and run `%s`",
				p.Secret, b.secretCommand(p.Secret))
	case stored >= 0 && canInject, p.Key != "" && p.Untrusted:
		name := p.Secret
		if stored >= 0 {
			name = b.plan.Secrets[stored].Name
		}
		why := fmt.Sprintf("the policy sends %s to other hosts", name)
		if p.Untrusted {
			why = "a sandbox could have written that setting"
		}
		return refuse(why).
			WithHint("if the host is right, add secret %q { hosts = [%q] } to the project's policy", name, p.Host)
	case p.Key != "":
		return refuse(fmt.Sprintf("yours (%s) stays outside the sandbox", text.Line(p.KeyFrom))).
			WithHint("run `sbxctl import %s` to store it, or `%s`", b.Defined.Argument(), b.secretCommand(p.Secret))
	}
	return nil
}

// substituteKey returns what stands for a provider's key in the copied settings, or "".
func (b *builder) substituteKey(agent *agentSettings, path settings.Path) string {
	for _, p := range agent.providers {
		secret := b.keyFor(p)
		if secret == nil || !slices.Contains(p.keys, path.String()) {
			continue
		}
		if secret.As == plan.AsInject {
			return secret.Placeholder
		}
		return strings.ReplaceAll(p.reference, "NAME", secret.Name)
	}
	return ""
}
