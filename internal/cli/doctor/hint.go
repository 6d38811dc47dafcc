package doctor

import (
	"os"
	"path/filepath"
	"strings"

	"sbx/apparmor"
	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/text"
)

// WithHint gives a failed start on the named backend the hint that doctor gives,
// if it failed for a reason of the host's. It returns any other error as it is.
func WithHint(err error, backendName string) error {
	failure := fail.From(err)
	if failure == nil || failure.Kind != fail.Failed {
		return err
	}
	hint := survey().mend(failure, backendName)
	if hint == "" {
		return err
	}
	return failure.WithHint("%s", hint)
}

// Sbxctl is how to type this program after sudo, whose PATH knows only the system's folders.
func Sbxctl() string {
	self, err := os.Executable()
	if err != nil || self == "/usr/bin/sbxctl" {
		return "sbxctl"
	}
	return text.Shell(self)
}

// facts is what the hints depend on. Finding it out only reads files.
type facts struct {
	systemd, bus, polkit, container bool
	// offSysctl names a setting that turns user namespaces off, with the value that turns them on.
	offSysctl string
	// restricted says that AppArmor keeps user namespaces from programs like this one.
	restricted bool
	profile    apparmor.State
}

func survey() facts {
	f := facts{
		systemd:   exists("/run/systemd/system"),
		bus:       exists("/run/dbus/system_bus_socket"),
		polkit:    exists("/usr/share/dbus-1/system-services/org.freedesktop.PolicyKit1.service"),
		container: exists("/.dockerenv") || exists("/run/.containerenv"),
	}
	for _, setting := range []string{"user.max_user_namespaces=16384", "kernel.unprivileged_userns_clone=1"} {
		if name, _, _ := strings.Cut(setting, "="); read("/proc/sys/"+strings.ReplaceAll(name, ".", "/")) == "0" {
			f.offSysctl = setting
		}
	}
	host := apparmor.System()
	f.restricted = host.Enabled() && (apparmor.Restricted() || strings.HasSuffix(read("/proc/self/attr/apparmor/current"), "(enforce)"))
	if init, err := InitPath(); err == nil {
		f.profile = host.State(apparmor.ForInit(init))
	}
	return f
}

// InitPath is the real path of this install's sbx-init, to which its profile attaches.
func InitPath() (string, error) {
	init, err := paths.Program("sbx-init")
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(init)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func read(path string) string {
	content, _ := os.ReadFile(path)
	return strings.TrimSpace(string(content))
}
