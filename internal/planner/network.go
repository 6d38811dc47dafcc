package planner

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"sbx/internal/model/plan"
	"sbx/policies"
)

func (b *builder) configureNetwork() error {
	from := b.policy.Network
	b.plan.Network = plan.Network{
		Mode: from.Mode.Value, Origin: from.Mode.Origin, Ask: b.req.Ask, HostSockets: []plan.HostSocket{},
	}
	b.planRules()
	if err := b.checkGitRules(); err != nil {
		return err
	}
	if err := b.choosePool(); err != nil {
		return err
	}
	for _, warning := range b.policy.LoopbackWarnings() {
		b.note("%s", warning)
	}
	b.noteUnusedProxy()
	b.generateResolverFiles()
	return b.relaySockets(from.HostSockets)
}

// planRules copies the policy's hosts and ports into the plan.
func (b *builder) planRules() {
	from, network := b.policy.Network, &b.plan.Network
	network.Allow = policies.Rules(from.Allow)
	network.Deny = policies.Rules(from.Deny)
	network.Quiet = policies.Rules(from.Quiet)
	network.Publish, network.PublishAs = []uint16{}, []plan.Publication{}
	for _, ports := range from.Publish {
		b.publish(ports)
	}
	network.HostPorts = policies.Values(from.HostPorts)
	network.HTTP = []plan.HTTPRule{}
	for _, h := range from.HTTP {
		network.HTTP = append(network.HTTP, h.Rule())
	}
	network.Git = nil
	for _, g := range from.Git {
		network.Git = append(network.Git, g.Rule())
	}
}

// checkGitRules refuses mode host beside a git block, which only a gateway can enforce.
func (b *builder) checkGitRules() error {
	at := slices.IndexFunc(b.policy.Network.Git, policies.Git.Restricts)
	if b.plan.Network.Mode != plan.ModeHost || at < 0 {
		return nil
	}
	block := b.policy.Network.Git[at]
	const format = `pushes to %s cannot be limited in network mode "host", which has no gateway`
	hint := `use mode = "allowlist", or remove the git block`
	if block.Layer == policies.LayerDefaults {
		hint = fmt.Sprintf(`use mode = "allowlist", or write git %q { push = ["**"] } in the project`, block.Host)
	}
	return refusal(block.Origin, format, block.Host).WithHint("%s", hint)
}

func (b *builder) relaySockets(paths []policies.Text) error {
	for _, path := range paths {
		if err := b.relaySocket(path); err != nil {
			if !path.Layer.Optional() {
				return err
			}
			b.note("left out %s: %v", path.Value, err)
		}
	}
	return nil
}

// publish adds a published port. Only a flag insists on its port of the host, since sandboxes share a policy.
func (b *builder) publish(ports policies.Value[plan.PortMap]) {
	network := &b.plan.Network
	if !slices.Contains(network.Publish, ports.Value.Port) {
		network.Publish = append(network.Publish, ports.Value.Port)
	}
	publication := plan.Publication{Ports: ports.Value, Movable: ports.Layer != policies.LayerFlag}
	network.PublishAs = append(network.PublishAs, publication)
}

// choosePool sets the range of the addresses that allowed names resolve to.
func (b *builder) choosePool() error {
	network := &b.plan.Network
	network.Pool = cmp.Or(b.policy.Network.Pool.Value, plan.DefaultPool)
	pool, err := network.PoolRange()
	if err != nil {
		return refusal(b.policy.Network.Pool.Origin, "%v", err).
			WithHint("choose a range that the project does not use, or remove pool to get %s", plan.DefaultPool)
	}
	for _, allowed := range network.AllowedRanges() {
		// A range that is wider than any network, such as 0.0.0.0/0, is not meant for these addresses.
		covers := allowed.Contains(pool.Addr()) && allowed.Bits() <= pool.Bits() && allowed.Bits() >= 8
		if covers && network.Mode == plan.ModeAllowlist {
			b.note("allow has %s, but the addresses in %s stand for names in the sandbox; "+
				"to reach servers there by address, set network.pool to another range", allowed, pool)
		}
	}
	return nil
}

// relaySocket checks one of the policy's host sockets and adds it to the plan.
func (b *builder) relaySocket(path policies.Text) error {
	f, err := b.host.resolveGrant(path.Value)
	if err == nil {
		err = policies.CheckSocket(f.real)
	}
	switch {
	case err != nil:
		return cite(err, path.Origin)
	case forbiddenBy(f.real) != "" || plan.Under(f.real, b.state.real) || slices.Contains(b.namedSockets(), f.real):
		return refusal(path.Origin, "the socket %s gives control of the host", f.real).
			WithHint("run the service on the host, and name its port in network.host_ports")
	case !f.exists && path.Layer.Optional():
		return nil
	case !f.exists:
		return refusal(path.Origin, "the socket %s does not exist", path.Value).
			WithHint("start the service that listens there")
	case f.mode&fs.ModeSocket == 0:
		return refusal(path.Origin, "%s is not a socket", path.Value).WithHint("name a file in filesystem.read")
	}
	sockets := &b.plan.Network.HostSockets
	target := b.socketTarget(path, f)
	if !slices.ContainsFunc(*sockets, func(s plan.HostSocket) bool { return s.Target == target }) {
		*sockets = append(*sockets, plan.HostSocket{Source: f.real, Target: target, Origin: path.Origin})
	}
	return nil
}

// socketTarget returns a socket's path in the sandbox. That is the host's path, unless it is in a shared folder and a
// variable names it: a project's sandboxes share their home, but each needs a socket to its own gateway.
func (b *builder) socketTarget(path policies.Text, f resolved) string {
	target := b.nameInside(route{f, path.Origin})
	if plan.Under(target, b.home.real) || b.visible(target) {
		for name, value := range b.env {
			if filepath.Clean(value) == path.Value {
				target = fmt.Sprintf("%s/socket%d", generatedDir, len(b.plan.Network.HostSockets))
				b.env[name] = target
			}
		}
	}
	return target
}

// generateResolverFiles generates the files that name resolvers read.
func (b *builder) generateResolverFiles() {
	hosts := []byte("127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n")
	hosts = fmt.Appendf(hosts, "127.0.1.1 %s\n", b.plan.Hostname())
	var resolver []byte
	switch b.plan.Network.Mode {
	case plan.ModeAllowlist:
		resolver = []byte("nameserver " + plan.Resolver + "\n")
	case plan.ModeHost:
		onHost, _ := b.host.find("/etc/hosts").read()
		hosts = append(hosts, onHost...)
		resolver, _ = b.host.find("/etc/resolv.conf").read()
	case plan.ModeNone:
	}
	b.generate("/etc/hosts", fromSystem, hosts)
	b.generate("/etc/resolv.conf", fromSystem, resolver)
	const nsswitch = "passwd: files\ngroup: files\nhosts: files dns\nservices: files\nprotocols: files\n"
	b.generate("/etc/nsswitch.conf", fromSystem, []byte(nsswitch))
}
