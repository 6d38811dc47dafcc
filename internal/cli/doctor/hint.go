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

// WithHint adds doctor's remedy to a failed start on the named backend, if the host's setup is the cause.
// It returns any other error unchanged.
func WithHint(err error, backendName string) error {
	failure := fail.From(err)
	if failure == nil {
		return nil
	}
	hint := inspectHost().remedy(failure, backendName)
	if hint == "" {
		return err
	}
	return failure.WithHint("%s", hint)
}

// Sbxctl returns the command that runs this program under sudo, whose PATH has only the system's folders.
func Sbxctl() string {
	self, err := os.Executable()
	if err != nil || self == "/usr/bin/sbxctl" {
		return "sbxctl"
	}
	return text.Shell(self)
}

// facts describes the host's setup, on which the remedies depend.
type facts struct {
	systemd, bus, polkit, container bool
	// offSysctl names a sysctl that has disabled user namespaces, with the value that enables them.
	offSysctl string
	// restricted is true if AppArmor denies user namespaces to programs without a profile.
	restricted bool
	profile    apparmor.State
}

// inspectHost gathers the facts. It only reads files.
func inspectHost() facts {
	f := facts{
		systemd:   exists("/run/systemd/system"),
		bus:       exists("/run/dbus/system_bus_socket"),
		polkit:    exists("/usr/share/dbus-1/system-services/org.freedesktop.PolicyKit1.service"),
		container: exists("/.dockerenv") || exists("/run/.containerenv"),
	}
	for _, setting := range []string{"user.max_user_namespaces=16384", "kernel.unprivileged_userns_clone=1"} {
		name, _, _ := strings.Cut(setting, "=")
		if read("/proc/sys/"+strings.ReplaceAll(name, ".", "/")) == "0" {
			f.offSysctl = setting
		}
	}
	host := apparmor.System()
	confined := strings.HasSuffix(read("/proc/self/attr/apparmor/current"), "(enforce)")
	f.restricted = host.Enabled() && (apparmor.Restricted() || confined)
	if init, err := InitPath(); err == nil {
		f.profile = host.State(apparmor.ForInit(init))
	}
	return f
}

// InitPath returns the real path of the installed sbx-init, to which the AppArmor profile attaches.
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
	content, _ := os.ReadFile(path) //nolint:forbidigo // a setting of the kernel or the system
	return strings.TrimSpace(string(content))
}
