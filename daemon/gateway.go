package daemon

import (
	"errors"
	"fmt"
	"log"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"sbx/internal/model/plan"
	"sbx/internal/proto/wire"
	"sbx/unitgen"
)

// orders is what a later sbxd needs to look after the gateway of a sandbox that an earlier one started.
type orders struct {
	Plan   *plan.Plan
	Keys   map[string]string
	Groups []uint32
}

func (all *sandboxes) ordersPath(id string) string {
	return filepath.Join(all.store.RunDir(id), "orders")
}

func (all *sandboxes) saveOrders(p *plan.Plan, who plan.Identity, host unitgen.Host) error {
	if !p.Network.NeedsGateway() {
		return nil
	}
	gateway := plan.Gateway{ID: p.ID, Project: p.Project.Name, Identity: &who, Control: all.store.Socket(p.ID), Authority: p.Authority}
	for i, secret := range p.Secrets {
		if secret.As == plan.AsInject {
			gateway.Keys = append(gateway.Keys, plan.Key{Secret: secret, Credential: host.Credential(p, i).Name})
		}
	}
	lean := &plan.Plan{ID: p.ID, Project: p.Project, Secrets: p.Secrets, Network: p.Network}
	// Of the allowlist, which may be long, a unit needs only the addresses.
	lean.Network.Allow = nil
	for _, allowed := range plan.Ranges(p.Network.Allow) {
		lean.Network.Allow = append(lean.Network.Allow, plan.Rule{Host: allowed.String()})
	}
	return errors.Join(save(host.GatewayOrders(p), gateway), save(all.ordersPath(p.ID), orders{lean, host.Keys, who.Groups}))
}

func save(path string, v any) error {
	data, err := wire.Marshal(v)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

// loadOrders fails with os.ErrNotExist for a sandbox that has no gateway.
func (all *sandboxes) loadOrders(id string) (o orders, err error) {
	data, err := os.ReadFile(all.ordersPath(id))
	if err == nil {
		err = wire.Unmarshal(data, &o)
	}
	return o, err
}

func (all *sandboxes) startGateway(s *sandbox) error {
	s.gatewayMutex.Lock()
	defer s.gatewayMutex.Unlock()
	if s.hasGateway {
		return nil
	}
	o, err := all.loadOrders(s.record.ID)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot start the gateway: %w", err)
	}
	host := unitgen.Host{UID: s.record.UID, Programs: all.programs, Store: all.store, Keys: o.Keys, Resolvers: linkLocalResolvers()}
	err = all.systemd.start(unitgen.Gateway(o.Plan, host), yieldToStops)
	if s.hasGateway = err == nil || isError(err, systemdName+".UnitExists"); s.hasGateway {
		return nil
	}
	return err
}

// insistOnGateway tries again while systemd is away, as it is during daemon-reexec.
func (all *sandboxes) insistOnGateway(s *sandbox) {
	for err := all.startGateway(s); err != nil; err = all.startGateway(s) {
		select {
		case <-s.released:
			return
		case <-time.After(time.Second):
			log.Printf("sandbox %s: %v", s.record.ID, err)
		}
	}
}

// handOver starts the gateways that nobody will be there to ask for.
func (all *sandboxes) handOver() {
	for _, s := range all.snapshot() {
		if s.followed.Load() {
			_ = all.startGateway(s)
		}
	}
}

// linkLocalResolvers are the name servers that the gateway's IPAddressDeny would shut out.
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
