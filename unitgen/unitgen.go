// Package unitgen turns a plan into systemd units. It is pure.
//
// No text of a user's goes into a unit: every user can read a unit's properties,
// and a line end in one becomes a directive of its own after daemon-reload.
// Names stand behind hashes. No path that a user can change goes into one either,
// not even behind a symlink of root's: see rootfs.MakeWritable.
package unitgen

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/backend/store"
	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/proto/launch"
)

// backstop is how much later than sbx-init's own timers systemd's go off.
const backstop = 15 * time.Second

// Host is what a unit depends on besides the plan.
type Host struct {
	UID uint32
	// Programs is the folder of sbx-init and sbx-gateway.
	Programs string
	Store    store.Store
	// Keys says under which key each secret is stored, if not the project's.
	Keys map[string]string
	// Resolvers are the host's name servers, which the gateway must reach wherever they are.
	Resolvers []netip.Prefix
}

// Name is the name of a sandbox's unit.
func Name(id string) string { return "sbx-" + id + ".service" }

// GatewayName is the name of its gateway's unit.
func GatewayName(id string) string { return "sbx-" + id + "-gateway.service" }

// CredentialName is what a secret is encrypted under, so that it opens for no other user, project or name.
func CredentialName(uid uint32, key, name string) string {
	return fmt.Sprintf("sbx-%d-%.16x", uid, sha256.Sum256([]byte(key+"/"+name)))
}

// Credential is where a unit finds the plan's secret with this index.
func (h Host) Credential(p *plan.Plan, index int) Credential {
	name := p.Secrets[index].Name
	key, found := h.Keys[name]
	if !found {
		key = p.Project.Key
	}
	return Credential{CredentialName(h.UID, key, name), fmt.Sprintf("%s/s%d", h.Store.RunDir(p.ID), index)}
}

// GatewayOrders is the file that holds plan.Gateway.
func (h Host) GatewayOrders(p *plan.Plan) string { return h.Store.RunDir(p.ID) + "/gateway" }

func (h Host) begin(p *plan.Plan, name, description string, injected bool, needs ...uint) *Unit {
	u := &Unit{Name: name}
	u.add(
		word("Description", description),
		word("Slice", fmt.Sprintf("sbx-%d-%.6x.slice", h.UID, sha256.Sum256([]byte(p.Project.Key)))),
		word("CollectMode", "inactive-or-failed"),
		word("StandardError", "journal"),
		flag("NoNewPrivileges", true),
		word("ProtectSystem", "strict"),
		word("ProtectHome", "read-only"),
	)
	var list []Credential
	for i, secret := range p.Secrets {
		if (secret.As == plan.AsInject) == injected {
			list = append(list, h.Credential(p, i))
		}
	}
	if len(list) > 0 {
		u.add(credentials(list))
		needs = append(needs, unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT, unix.CAP_SYS_PTRACE) // to release their mount
	}
	u.add(capabilities(needs...))
	return u
}

// Sandbox is the unit of the keeper and all that it starts. It has no User=,
// which would bring every group of the user's: sbx-init takes the caller's own.
func Sandbox(p *plan.Plan, h Host) *Unit {
	// The first four capabilities are PID 1's. The keeper looks at its namespaces, maps uid 0 for root's layers,
	// and takes the writable mounts from the host's namespace.
	u := h.begin(p, Name(p.ID), "sbx sandbox "+p.ID, false,
		unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP,
		unix.CAP_SETUID, unix.CAP_SETGID, unix.CAP_SYS_PTRACE, unix.CAP_SETFCAP, unix.CAP_SYS_CHROOT)
	u.add(
		execStart(h.Programs+"/sbx-init", launch.RoleUnit),
		word("WorkingDirectory", h.Store.RunDir(p.ID)),
		words("Environment", "GOMAXPROCS=2"),
		word("StandardOutput", "null"),
		flag("IgnoreSIGPIPE", false),
		word("KillMode", "mixed"),
		span("TimeoutStop", backstop),
		word("OOMPolicy", "continue"),
	)
	u.add(network(p)...)
	u.add(Limits(p.Limits)...)
	if p.Limits.Runtime > 0 && p.Limits.Runtime+backstop > 0 {
		u.add(span("RuntimeMax", p.Limits.Runtime+backstop))
	}
	return u
}

func network(p *plan.Plan) []Property {
	// With PrivateNetwork, systemd 254 and later would take /sys apart to mount a new one, which
	// is a sixth of a bare unit's start. The sandbox sees no more of either than the plan's mounts show.
	private := []Property{flag("PrivateNetwork", true), asOnHost("/sys")}
	switch denied := p.DeniedRanges(); {
	case p.Network.Mode == plan.ModeAllowlist:
		return private
	case p.Network.Mode == plan.ModeNone:
		return append(private,
			addresses("IPAddressDeny", prefixes("0.0.0.0/0", "::/0")),
			addresses("IPAddressAllow", prefixes("127.0.0.0/8", "::1/128", "100::1/128")),
		)
	case len(denied) > 0:
		return []Property{addresses("IPAddressDeny", denied)}
	}
	return nil
}

// Limits are the settings that a scope takes too.
func Limits(limits plan.Limits) []Property {
	var list []Property
	if limits.Memory > 0 {
		list = append(list, count("MemoryMax", limits.Memory), count("MemorySwapMax", 0))
	}
	if limits.Tasks > 0 {
		list = append(list, count("TasksMax", limits.Tasks))
	}
	if limits.CPUs > 0 {
		list = append(list, Property{"CPUQuotaPerSecUSec", max(uint64(limits.CPUs*1e6), 1), fmt.Sprintf("CPUQuota=%.0f%%", limits.CPUs*100)})
	}
	return list
}

// Gateway is the unit of a sandbox's gateway. It alone has the injected keys.
func Gateway(p *plan.Plan, h Host) *Unit {
	u := h.begin(p, GatewayName(p.ID), "sbx gateway "+p.ID, true, unix.CAP_SETUID, unix.CAP_SETGID, unix.CAP_SETPCAP)
	log := h.Store.LogPath(h.UID, p.ID)
	u.add(
		execStart(h.Programs+"/sbx-gateway"),
		words("BindsTo", Name(p.ID)),
		words("After", Name(p.ID)),
		word("Restart", "always"),
		span("Restart", 250*time.Millisecond),
		span("StartLimitInterval", 0),
		span("TimeoutStop", 2*time.Second),
		word("WorkingDirectory", h.Store.LiveDir(p.ID)),
		Property{"StandardInputFile", h.GatewayOrders(p), "StandardInput=file:" + h.GatewayOrders(p)},
		Property{"StandardOutputFileToAppend", log, "StandardOutput=append:" + log},
		words("SystemCallArchitectures", "native"),
		onlyNames("RestrictAddressFamilies", "AF_UNIX", "AF_INET", "AF_INET6", "AF_NETLINK"),
		// A mount namespace is of no use once the gateway has dropped its capabilities.
		Property{"RestrictNamespaces", uint64(unix.CLONE_NEWNS), "RestrictNamespaces=mnt"},
		count("LimitNOFILE", 65536),
		// This backs the gateway's own check where no rule added later could want otherwise.
		addresses("IPAddressDeny", prefixes("169.254.0.0/16", "224.0.0.0/4", "fe80::/10", "ff00::/8")),
	)
	if allowed := slices.Concat(h.Resolvers, p.Network.AllowedRanges()); len(allowed) > 0 {
		u.add(addresses("IPAddressAllow", allowed))
	}
	return u
}

// Text shows the units that an installed sbxd would start for the plan.
func Text(p *plan.Plan, uid uint32) string {
	h := Host{UID: uid, Programs: "/usr/libexec/sbx", Store: store.Store{State: paths.SystemState, Run: paths.SystemRun}}
	var out strings.Builder
	out.WriteString(Sandbox(p, h).String())
	out.WriteString("# In place of ReadWritePaths=, sbx-init makes these writable, with your rights:\n")
	for _, path := range p.Writable() {
		fmt.Fprintf(&out, "#   %s\n", text.Line(path))
	}
	if p.Network.NeedsGateway() {
		out.WriteString("\n" + Gateway(p, h).String())
	}
	return out.String()
}
