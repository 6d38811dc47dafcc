package ceiling

import (
	"slices"

	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
)

// NetworkBounds returns what the gateway must check on every connection.
func (s Set) NetworkBounds() (bounds []plan.NetworkBound) {
	for _, c := range s.ceilings {
		bound := plan.NetworkBound{
			Name:         c.Name,
			Origin:       c.Origin,
			ReportOnly:   c.ReportOnly,
			Limited:      c.Allow.IsSet(),
			Allow:        setting.Rules(c.Allow.Values),
			Deny:         setting.Rules(c.DenyHosts),
			PortsLimited: c.HostPorts.IsSet(),
			HostPorts:    setting.Values(c.HostPorts.Values),
			HTTP:         c.HTTP,
			Git:          c.Git,
		}
		// A sandbox that is already running loses its allowlist when a ceiling stops allowing that mode.
		if c.checkMode(plan.ModeAllowlist) != nil {
			bound.Limited = true
			bound.Allow = nil
		}
		if bound.Limited || bound.PortsLimited || len(bound.Deny)+len(bound.Guarded()) > 0 {
			bounds = append(bounds, bound)
		}
	}
	return bounds
}

// HostAccess is what a running sandbox may still reach on the host after the ceilings have changed.
type HostAccess struct {
	HostPorts   []uint16
	HostSockets []plan.HostSocket
	// HostModeAbove names the ceilings that forbid the sandbox's mode "host", which cannot be revoked while it runs.
	HostModeAbove []string
}

// Restrict applies the ceilings to the network that a sandbox started with.
func (s Set) Restrict(started plan.Network) HostAccess {
	access := HostAccess{HostPorts: slices.Clone(started.HostPorts), HostSockets: slices.Clone(started.HostSockets)}
	for _, c := range s.enforced() {
		access.HostPorts = slices.DeleteFunc(access.HostPorts, func(port uint16) bool {
			return c.checkHostPort(port) != nil
		})
		access.HostSockets = slices.DeleteFunc(access.HostSockets, func(socket plan.HostSocket) bool {
			return c.checkHostSocket(socket.Source, false) != nil
		})
		if started.Mode == plan.ModeHost && c.checkMode(plan.ModeHost) != nil {
			access.HostModeAbove = append(access.HostModeAbove, c.Name)
		}
	}
	return access
}
