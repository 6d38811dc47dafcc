// Package unitgen turns a plan into systemd units. It starts nothing and writes no file.
//
// No text of a user's goes into a unit: every user can read a unit's properties, and a newline in one becomes a
// directive of its own after daemon-reload. So names are hashed, and paths are named through root's symlinks.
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
	"sbx/internal/proto/handoff"
)

const (
	// backstop is how much later than PID 1's own timers those of systemd fire.
	backstop = 15 * time.Second
	// PlannerTimeout is how long a planner's unit may run. It leaves time for the first snapshot of a large project.
	PlannerTimeout = 5 * time.Minute
)

// Host is what a unit depends on besides the plan.
type Host struct {
	UID uint32
	// Programs is the folder of sbx-setup.
	Programs string
	Store    store.Store
	// Keys says under which key each secret is stored, if not the project's.
	Keys map[string]string
	// Anchors are the ancestors of the plan's writable paths that no user can swap for a symlink.
	Anchors []string
	// Resolvers are the host's name servers, which the gateway must reach wherever they are.
	Resolvers []netip.Prefix
}

// Name is the name of a sandbox's unit.
func Name(id string) string { return "sbx-" + id + ".service" }

// GatewayName is the name of its gateway's unit.
func GatewayName(id string) string { return "sbx-" + id + "-gateway.service" }

// CredentialName is the name that a secret is encrypted under, so it decrypts for no other user, project or name.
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

// SetupConfig is the file that holds the handoff.Config of a sandbox or a planner.
func (h Host) SetupConfig(id string) string { return h.Store.RunDir(id) + "/setup" }

// GatewayConfig is the file that holds plan.Gateway.
func (h Host) GatewayConfig(p *plan.Plan) string { return h.Store.RunDir(p.ID) + "/gateway" }

// AnchorLink is root's symlink to the anchor with this index.
func (h Host) AnchorLink(p *plan.Plan, index int) string {
	return fmt.Sprintf("%s/w%d", h.Store.RunDir(p.ID), index)
}

// newUnit returns a unit that runs sbx-setup in the given role. It has no User=, which would give it all of the
// user's groups: sbx-setup takes only those of the calling process.
func (h Host) newUnit(name, description, slice, role, config string) *Unit {
	u := &Unit{Name: name}
	u.add(
		word("Description", description),
		word("Slice", slice),
		word("CollectMode", "inactive-or-failed"),
		execStart(h.Programs+"/sbx-setup", role),
		Property{"StandardInputFile", config, "StandardInput=file:" + config},
		word("StandardError", "journal"),
		boolean("NoNewPrivileges", true),
	)
	return u
}

// SliceName is the name of the slice that holds the units of a user's project.
func SliceName(uid uint32, key string) string {
	return fmt.Sprintf("sbx-%d-%.6x.slice", uid, sha256.Sum256([]byte(key)))
}

func (h Host) projectSlice(p *plan.Plan) string { return SliceName(h.UID, p.Project.Key) }

// loadCredentials gives a unit either the injected secrets or all the others.
func (h Host) loadCredentials(p *plan.Plan, injected bool) []Property {
	var list []Credential
	for i, secret := range p.Secrets {
		if (secret.As == plan.AsInject) == injected {
			list = append(list, h.Credential(p, i))
		}
	}
	if len(list) == 0 {
		return nil
	}
	return []Property{credentials(list)}
}

// toDropPrivilege is what sbx-setup needs to become the caller.
var toDropPrivilege = []uint{unix.CAP_SETUID, unix.CAP_SETGID, unix.CAP_SETPCAP}

// Sandbox is the unit of the supervisor, the mount helper, PID 1 and everything that runs inside.
func Sandbox(p *plan.Plan, h Host) *Unit {
	u := h.newUnit(Name(p.ID), "sbx sandbox "+p.ID, h.projectSlice(p), handoff.RoleSandbox, h.SetupConfig(p.ID))
	// PID 1 builds the sandbox with the first three. CAP_SETFCAP is needed to map uid 0, for root's overlays.
	toBuild := []uint{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETFCAP}
	stopTimeout := backstop
	if p.Containers {
		stopTimeout += plan.EngineGrace // PID 1 stops them after the commands
	}
	u.add(
		capabilities(slices.Concat(toDropPrivilege, toBuild)...),
		word("WorkingDirectory", h.Store.RunDir(p.ID)),
		words("Environment", "GOMAXPROCS=2"),
		word("StandardOutput", "null"),
		boolean("IgnoreSIGPIPE", false),
		word("KillMode", "mixed"),
		span("TimeoutStop", stopTimeout),
		word("OOMPolicy", "continue"),
	)
	u.add(h.fileSystem(p)...)
	u.add(h.loadCredentials(p, false)...)
	u.add(network(p)...)
	u.add(Limits(p.Limits)...)
	u.add(raisedLimits(p)...)
	if p.Containers {
		// The default weight only turns the controller on. Without that, dockerd refuses a container that names `cpus`.
		u.add(count("CPUWeight", 100))
	}
	if p.Limits.Runtime > 0 && p.Limits.Runtime+stopTimeout > 0 {
		u.add(span("RuntimeMax", p.Limits.Runtime+stopTimeout))
	}
	return u
}

// fileSystem makes everything read-only but the anchors, which sbx-setup then narrows.
func (h Host) fileSystem(p *plan.Plan) []Property {
	list := []Property{word("ProtectSystem", "strict")}
	// ProtectHome covers these three, and would win over an anchor with the very same path.
	homes := []string{"/home", "/root", "/run/user"}
	var readOnly []string
	for _, home := range homes {
		if !slices.Contains(h.Anchors, home) {
			readOnly = append(readOnly, "-"+home)
		}
	}
	if len(readOnly) == len(homes) {
		list = append(list, word("ProtectHome", "read-only"))
	} else {
		list = append(list, words("ReadOnlyPaths", readOnly...))
	}
	var links []string
	for i := range h.Anchors {
		links = append(links, h.AnchorLink(p, i))
	}
	return append(list, words("ReadWritePaths", links...))
}

func network(p *plan.Plan) []Property {
	// Without BindPaths, systemd 254 and later would mount a new /sys for PrivateNetwork, and a plan that shows
	// parts of /sys would get other files than on the rootless backend.
	private := []Property{boolean("PrivateNetwork", true), asOnHost("/sys")}
	switch {
	// The filter only backs up the empty namespace, and would also cut the containers' own networks.
	case p.Network.Mode == plan.ModeAllowlist, p.Network.Mode == plan.ModeNone && p.Containers:
		return private
	case p.Network.Mode == plan.ModeNone:
		return append(private,
			addresses("IPAddressDeny", prefixes("0.0.0.0/0", "::/0")),
			addresses("IPAddressAllow", prefixes("127.0.0.0/8", "::1/128", "100::1/128")),
		)
	case p.NeedsAddressFilter():
		return []Property{addresses("IPAddressDeny", p.DeniedRanges())}
	}
	return nil
}

// Limits returns the resource limits, which also apply to the scope of a rootless sandbox.
func Limits(limits plan.Limits) []Property {
	var list []Property
	if limits.Memory > 0 {
		list = append(list, count("MemoryMax", limits.Memory), count("MemorySwapMax", 0))
	}
	if limits.Tasks > 0 {
		list = append(list, count("TasksMax", limits.Tasks))
	}
	if limits.CPUs > 0 {
		quota := max(uint64(limits.CPUs*1e6), 1)
		list = append(list, Property{"CPUQuotaPerSecUSec", quota, fmt.Sprintf("CPUQuota=%.0f%%", limits.CPUs*100)})
	}
	return list
}

// Gateway is the unit of a sandbox's gateway. Only this unit gets the injected keys.
func Gateway(p *plan.Plan, h Host) *Unit {
	u := h.newUnit(GatewayName(p.ID), "sbx gateway "+p.ID, h.projectSlice(p), handoff.RoleGateway, h.GatewayConfig(p))
	log := h.Store.LogPath(h.UID, p.ID)
	u.add(h.loadCredentials(p, true)...)
	u.add(
		capabilities(toDropPrivilege...),
		word("ProtectSystem", "strict"),
		word("ProtectHome", "read-only"),
		words("BindsTo", Name(p.ID)),
		words("After", Name(p.ID)),
		word("Restart", "always"),
		span("Restart", 250*time.Millisecond),
		span("StartLimitInterval", 0),
		span("TimeoutStop", 2*time.Second),
		word("WorkingDirectory", h.Store.LiveDir(p.ID)),
		Property{"StandardOutputFileToAppend", log, "StandardOutput=append:" + log},
		words("SystemCallArchitectures", "native"),
		onlyNames("RestrictAddressFamilies", "AF_UNIX", "AF_INET", "AF_INET6", "AF_NETLINK"),
		Property{"RestrictNamespaces", uint64(0), "RestrictNamespaces=yes"},
		count("LimitNOFILE", 65536),
		count("LimitCORE", 0),
		// This backs up the gateway's own check, for ranges that no rule added later can allow.
		addresses("IPAddressDeny", prefixes("169.254.0.0/16", "224.0.0.0/4", "fe80::/10", "ff00::/8")),
	)
	if allowed := slices.Concat(h.Resolvers, p.Network.AllowedRanges()); len(allowed) > 0 {
		u.add(addresses("IPAddressAllow", allowed))
	}
	return u
}

// Planner is the unit in which sbxctl works for a caller of the public D-Bus API. It sees the host's file system
// as the caller does. Its limits and its slice keep the caller's processes from burdening sbxd.
func Planner(id string, h Host) *Unit {
	slice := fmt.Sprintf("sbx-%d.slice", h.UID)
	u := h.newUnit("sbx-"+id+".service", "sbx planner", slice, handoff.RolePlanner, h.SetupConfig(id))
	u.add(
		capabilities(toDropPrivilege...),
		word("WorkingDirectory", h.Store.RunDir(id)),
		word("StandardOutput", "null"),
		span("RuntimeMax", PlannerTimeout),
		span("TimeoutStop", 2*time.Second),
	)
	u.add(Limits(plan.Limits{Memory: 1 << 30, Tasks: 256})...)
	return u
}

// Text shows the units that an installed sbxd would start for the plan.
func Text(p *plan.Plan, uid uint32) string {
	files := store.Store{State: paths.SystemState, Run: paths.SystemRun}
	h := Host{UID: uid, Programs: "/usr/libexec/sbx", Store: files}
	h.Anchors, _ = Anchors(p.Writable())
	return h.text(p)
}

func (h Host) text(p *plan.Plan) string {
	var out strings.Builder
	out.WriteString(Sandbox(p, h).String())
	for i, anchor := range h.Anchors {
		fmt.Fprintf(&out, "# %s is a symlink to %s\n", h.AnchorLink(p, i), text.Line(anchor))
	}
	out.WriteString("# sbx-setup then leaves only these paths writable, which it opens with your rights:\n")
	for _, path := range p.Writable() {
		fmt.Fprintf(&out, "#   %s\n", text.Line(path))
	}
	out.WriteString("\n" + Gateway(p, h).String())
	return out.String()
}
