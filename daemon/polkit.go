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

// may asks polkit, by bus name: a pid could be reused while the question is open.
func (c *caller) may(action string, interactive bool) (bool, error) {
	if c.uid == 0 {
		return true, nil
	}
	who := struct {
		Kind    string
		Details map[string]dbus.Variant
	}{"system-bus-name", map[string]dbus.Variant{"name": dbus.MakeVariant(c.name)}}
	var result struct {
		Authorized, Challenge bool
		Details               map[string]string
	}
	flags, way := uint32(0), toPolkit
	if interactive {
		flags, way = 1, toPerson
	}
	details := map[string]string{"login_user": strconv.FormatBool(isLoginUser(c.uid))}
	authority := c.bus.Object("org.freedesktop.PolicyKit1", "/org/freedesktop/PolicyKit1/Authority")
	err := way.call(authority, "org.freedesktop.PolicyKit1.Authority.CheckAuthorization", who, action, details, flags, "").Store(&result)
	if err != nil {
		return false, fail.New(fail.Failed, "cannot ask polkit: %v", err).WithHint("run `sbxctl doctor`")
	}
	return result.Authorized, nil
}

func (c *caller) mayStart() error {
	allowed, err := c.may(actionStart, false)
	if err == nil && !allowed {
		hint := "ask your administrator"
		if !isLoginUser(c.uid) {
			hint = "a system account needs a polkit rule that grants it " + actionStart
		}
		return fail.New(fail.Denied, "polkit does not allow uid %d the action %s", c.uid, actionStart).WithHint("%s", hint)
	}
	return err
}

// isLoginUser leaves out system accounts, nobody, and the uids that systemd lends to services.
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
