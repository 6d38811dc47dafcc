package daemon

import (
	"crypto/rand"
	"net/netip"
	"os"
	"strings"

	"sbx/internal/host/privilege"
	"sbx/internal/model/plan"
	"sbx/unitgen"
)

// gatewayInput is the standard input of the gateway's unit. sbx-setup reads the Identity from it, as a
// handoff.Config, and then the gateway reads the rest.
type gatewayInput struct {
	plan.Gateway
	Identity privilege.Identity
}

// writeGateway writes the files of the sandbox's gateway.
func (all *sandboxes) writeGateway(p *plan.Plan, user string, who privilege.Identity, host unitgen.Host) error {
	config := all.store.GatewayConfig(p, user)
	config.ManagedSealKey = new([32]byte)
	_, _ = rand.Read(config.ManagedSealKey[:]) // never fails
	for i, secret := range p.Secrets {
		if secret.As == plan.AsInject {
			config.Keys = append(config.Keys, plan.Key{Secret: secret, Credential: host.Credential(p, i).Name})
		}
	}
	if err := all.save(p.ID, host.GatewayConfig(p), gatewayInput{config, who}); err != nil {
		return err
	}
	if err := all.store.BeginRules(p); err != nil {
		return err
	}
	return all.saveInitial(p, who)
}

// linkLocalResolvers returns the name servers that the gateway's IPAddressDeny would block.
func linkLocalResolvers() (servers []netip.Prefix) {
	config, _ := os.ReadFile("/etc/resolv.conf")
	for line := range strings.Lines(string(config)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "nameserver" {
			if addr, err := netip.ParseAddr(fields[1]); err == nil && addr.IsLinkLocalUnicast() {
				servers = append(servers, netip.PrefixFrom(addr.WithZone(""), addr.BitLen()))
			}
		}
	}
	return servers
}
