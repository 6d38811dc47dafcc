// Package doctor finds out what this host can enforce, and how to fix each gap.
// It tries each feature in a real sandbox, and does not read the user's policy.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/godbus/dbus/v5"

	"sbx/apparmor"
	"sbx/internal/backend"
	"sbx/internal/cli/probe"
	"sbx/internal/model/fail"
)

// Result is how a check ended.
type Result string

// The results. A check is skipped if it does not apply here or could not be tried.
const (
	Works Result = "ok"
	Gap   Result = "gap"
	Skip  Result = "skip"
)

// Check is one thing that was tried.
type Check struct {
	// Backend is empty for a check of the host as a whole.
	Backend string `json:"backend"`
	Name    string `json:"name"`
	Result  Result `json:"result"`
	Detail  string `json:"detail"`
	Hint    string `json:"hint"`
}

// Report holds every check. OK is true if a sandbox starts on Backend, the default one, and also one with
// containers if a policy wants them.
type Report struct {
	OK      bool    `json:"ok"`
	Backend string  `json:"backend"`
	Checks  []Check `json:"checks"`
}

// Run examines the host with each backend that is installed, the default one first.
// If ctx is cancelled, it cleans up and returns that error.
func Run(
	ctx context.Context, backends []backend.Backend, ceilings probe.Ceilings, wantsContainers bool,
) (*Report, error) {
	report := &Report{Backend: backends[0].Name(), Checks: append(services(ctx, backends[0]), checkAppArmor())}
	report.Checks = append(report.Checks, checkGroups(ceilings)...)
	report.Checks = append(report.Checks, checkManaged(backends[0], ceilings.Admin)...)
	for i, b := range backends {
		checks, err := examine(ctx, b, ceilings)
		if err != nil {
			return nil, err
		}
		starts := checks[0].Result == Works
		if starts {
			more, withContainers := checkContainers(b.Name(), ceilings, wantsContainers)
			checks = append(checks, more...)
			starts = withContainers || !wantsContainers
		}
		if i == 0 {
			report.OK = starts
		}
		report.Checks = append(report.Checks, checks...)
	}
	return report, nil
}

// outcome turns an error into a check. Its hint is the one that a start would give, or else the fallback.
func outcome(name, detail string, err error, backendName, fallback string) Check {
	if err == nil {
		return Check{Name: name, Result: Works, Detail: detail}
	}
	failure := fail.From(err)
	hint := inspectHost().remedy(failure, backendName)
	if failure.Code == "" { // the hint of a failure with a code only refers to doctor
		hint = cmp.Or(hint, failure.Hint)
	}
	return Check{Name: name, Result: Gap, Detail: failure.Cause, Hint: cmp.Or(hint, fallback)}
}

// checkGroups returns a gap for each group in the administrator's policy that this machine does not know.
func checkGroups(ceilings probe.Ceilings) (checks []Check) {
	const hint = "an administrator must correct the name or create the group; " +
		"for a directory service that may be down, use the group's number"
	for _, warning := range ceilings.Admin.UnknownGroups() {
		checks = append(checks, Check{Name: "groups", Result: Gap, Detail: warning.String(), Hint: hint})
	}
	return checks
}

// services checks systemd, sbxd and polkit. b is the default backend.
func services(ctx context.Context, b backend.Backend) []Check {
	if b.Name() == backend.Systemd {
		_, err := b.List(false)
		daemon := outcome("sbxd", "responds", err, backend.Systemd, "journalctl -u sbxd")
		return []Check{checkSystemd(ctx), daemon, checkPolkit(ctx)}
	}
	polkit := Check{Name: "polkit", Result: Skip, Detail: "only sbxd needs it"}
	if !exists("/run/systemd/system") {
		return []Check{
			{Name: "systemd", Result: Skip, Detail: "not running; the rootless backend does not need it"},
			{Name: "sbxd", Result: Skip, Detail: "needs systemd"},
			polkit,
		}
	}
	const install = "install the package: make deb && sudo apt install ./dist/sbx_*.deb"
	return []Check{checkSystemd(ctx), {Name: "sbxd", Result: Gap, Detail: "not installed", Hint: install}, polkit}
}

func checkSystemd(ctx context.Context) Check {
	const service = "org.freedesktop.systemd1"
	version, err := property(ctx, service, "/org/freedesktop/systemd1", service+".Manager", "Version")
	return outcome("systemd", "version "+version, err, backend.Systemd, "systemctl status")
}

func checkPolkit(ctx context.Context) Check {
	const service = "org.freedesktop.PolicyKit1"
	const path = "/org/freedesktop/PolicyKit1/Authority"
	version, err := property(ctx, service, path, service+".Authority", "BackendVersion")
	if err != nil {
		err = fail.From(err).WithCode(fail.NoPolkit)
	}
	return outcome("polkit", "version "+version, err, backend.Systemd, "")
}

// property reads a string property from a service on the system bus.
func property(ctx context.Context, service string, path dbus.ObjectPath, iface, name string) (value string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	conn, err := dbus.ConnectSystemBus(dbus.WithContext(ctx))
	if err != nil {
		return "", fmt.Errorf("cannot reach the system bus: %w", err)
	}
	defer conn.Close()
	call := conn.Object(service, path).CallWithContext(ctx, "org.freedesktop.DBus.Properties.Get", 0, iface, name)
	if err := call.Store(&value); err != nil {
		return "", fmt.Errorf("cannot reach %s: %w", service, err)
	}
	return value, nil
}

// checkAppArmor only reads AppArmor's state. The sandbox checks that follow show whether the profile works.
func checkAppArmor() Check {
	f := inspectHost()
	check := Check{Name: "AppArmor", Result: Works}
	switch {
	case !apparmor.System().Enabled():
		check.Result = Skip
		check.Detail = "not enabled"
	case !f.restricted:
		check.Detail = "does not restrict user namespaces"
	default:
		check.Detail = "restricts user namespaces; the profile for sbx is " + string(f.profile)
		if f.lacksProfile() {
			check.Result = Gap
			check.Hint = f.profileRemedy()
		}
	}
	return check
}
