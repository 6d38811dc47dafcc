// Package doctor finds out what this host can enforce, and what mends each gap.
// It tries each thing in a real sandbox, and reads no policy of the user's.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"strings"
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
	// Backend is empty for what concerns the host as a whole.
	Backend string `json:"backend"`
	Name    string `json:"name"`
	Result  Result `json:"result"`
	Detail  string `json:"detail"`
	Hint    string `json:"hint"`
}

// Report is all that was tried. OK says that a sandbox starts on Backend, the one used by default.
type Report struct {
	OK      bool    `json:"ok"`
	Backend string  `json:"backend"`
	Checks  []Check `json:"checks"`
}

// Run examines the host with each backend that is installed, the default one first.
// Once ctx is done, it cleans up and returns that error.
func Run(ctx context.Context, backends []backend.Backend, ceilings probe.Ceilings) (*Report, error) {
	report := &Report{Backend: backends[0].Name(), Checks: append(services(ctx, backends[0]), checkAppArmor())}
	for i, b := range backends {
		checks, err := examine(ctx, b, ceilings)
		if err != nil {
			return nil, err
		}
		if i == 0 {
			report.OK = checks[0].Result == Works
		}
		report.Checks = append(report.Checks, checks...)
	}
	return report, nil
}

// outcome makes a check of an error, with the hint that a start would give, or else the fallback.
func outcome(name, detail string, err error, backendName, fallback string) Check {
	if err == nil {
		return Check{Name: name, Result: Works, Detail: detail}
	}
	failure := fail.From(WithHint(err, backendName))
	if strings.HasPrefix(failure.Hint, "run `sbxctl doctor`") {
		failure.Hint = ""
	}
	cause := strings.TrimPrefix(failure.Cause, "this host cannot enforce the policy: ")
	return Check{Name: name, Result: Gap, Detail: cause, Hint: cmp.Or(failure.Hint, fallback)}
}

func services(ctx context.Context, b backend.Backend) []Check {
	version, err := property(ctx, "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager", "Version")
	systemd := outcome("systemd", "version "+version, err, backend.Systemd, "systemctl status")
	if b.Name() != backend.Systemd {
		daemon := Check{Name: "sbxd", Result: Gap, Detail: "not installed", Hint: "install the package: make deb && sudo apt install ./dist/sbx_*.deb"}
		if !exists("/run/systemd/system") {
			systemd = Check{Name: "systemd", Result: Skip, Detail: "not running; the rootless backend does without it"}
			daemon = Check{Name: "sbxd", Result: Skip, Detail: "needs systemd"}
		}
		return []Check{systemd, daemon, {Name: "polkit", Result: Skip, Detail: "only sbxd needs it"}}
	}
	_, err = b.List(false)
	daemon := outcome("sbxd", "answers", err, backend.Systemd, "journalctl -u sbxd")
	const polkit = "org.freedesktop.PolicyKit1"
	version, err = property(ctx, polkit, "/org/freedesktop/PolicyKit1/Authority", polkit+".Authority", "BackendVersion")
	return []Check{systemd, daemon, outcome("polkit", "version "+version, err, backend.Systemd, "")}
}

func property(ctx context.Context, service string, path dbus.ObjectPath, iface, name string) (value string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	conn, err := dbus.ConnectSystemBus(dbus.WithContext(ctx))
	if err != nil {
		return "", fmt.Errorf("cannot reach the system bus: %w", err)
	}
	defer conn.Close()
	err = conn.Object(service, path).CallWithContext(ctx, "org.freedesktop.DBus.Properties.Get", 0, iface, name).Store(&value)
	if err != nil {
		return "", fmt.Errorf("cannot reach %s: %w", service, err)
	}
	return value, nil
}

// checkAppArmor only reads. The sandboxes that follow show whether the profile works.
func checkAppArmor() Check {
	f, check := survey(), Check{Name: "AppArmor", Result: Works}
	switch {
	case !apparmor.System().Enabled():
		check.Result, check.Detail = Skip, "not enabled"
	case !f.restricted:
		check.Detail = "does not restrict user namespaces"
	default:
		check.Detail = "restricts user namespaces; the profile for sbx is " + string(f.profile)
		if f.lacksProfile() {
			check.Result, check.Hint = Gap, f.mendProfile()
		}
	}
	return check
}
