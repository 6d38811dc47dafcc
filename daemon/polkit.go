package daemon

import (
	"os"
	"strconv"
	"strings"

	"github.com/godbus/dbus/v5"

	"sbx/internal/model/fail"
)

// The polkit actions.
const (
	actionStart  = "io.sbx.start"
	actionOthers = "io.sbx.manage-others"
)

// checkAuthorization asks polkit about a caller by bus name. A pid could be reused while the question is open.
func checkAuthorization(bus *dbus.Conn, name string, uid uint32, action string, interactive bool) (bool, error) {
	who := struct {
		Kind    string
		Details map[string]dbus.Variant
	}{"system-bus-name", map[string]dbus.Variant{"name": dbus.MakeVariant(name)}}
	var result struct {
		Authorized, Challenge bool
		Details               map[string]string
	}
	flags, limiter := uint32(0), toPolkit
	if interactive {
		flags, limiter = 1, toPolkitInteractive
	}
	details := map[string]string{"login_user": strconv.FormatBool(isLoginUser(uid))}
	authority := bus.Object("org.freedesktop.PolicyKit1", "/org/freedesktop/PolicyKit1/Authority")
	const method = "org.freedesktop.PolicyKit1.Authority.CheckAuthorization"
	if err := limiter.call(authority, method, who, action, details, flags, "").Store(&result); err != nil {
		return false, fail.New(fail.Failed, "cannot ask polkit: %v", err).
			WithHint("run `sbxctl doctor`").WithCode(fail.NoPolkit)
	}
	return result.Authorized, nil
}

// isLoginUser is false for system accounts, nobody, and the uids of systemd's DynamicUser.
func isLoginUser(uid uint32) bool {
	first := uint64(1000)
	definitions, _ := os.ReadFile("/etc/login.defs")
	for line := range strings.Lines(string(definitions)) {
		if value, found := strings.CutPrefix(strings.TrimSpace(line), "UID_MIN"); found {
			if number, err := strconv.ParseUint(strings.TrimSpace(value), 10, 32); err == nil {
				first = number
			}
		}
	}
	const firstDynamic, lastReserved = 61184, 65535
	return uint64(uid) >= first && (uid < firstDynamic || uid > lastReserved)
}
