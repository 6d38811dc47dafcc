package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"sbx/apparmor"
	"sbx/internal/cli/doctor"
	"sbx/internal/model/fail"
	"sbx/internal/model/text"
)

func init() { commands = append(commands, (*app).apparmorCommand) }

func (a *app) apparmorCommand() *cobra.Command {
	var hostBwrap bool
	// action gives each command the real path of sbx-init, to which the profile attaches.
	action := func(use, short string, run func(host apparmor.Host, init string) error) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
			init, err := doctor.InitPath()
			if err != nil {
				return err
			}
			return run(apparmor.System(), init)
		}}
	}
	install := action("install", "Write and load the profile for sbx-init", func(host apparmor.Host, init string) error {
		return a.installProfiles(host, init, hostBwrap)
	})
	install.Flags().BoolVar(&hostBwrap, "host-bwrap", false, "also let /usr/bin/bwrap make user namespaces, for every user and outside sbx")
	cmd := action("apparmor", "Manage the AppArmor profiles that Ubuntu 24.04 and later need", a.printProfiles)
	cmd.AddCommand(action("status", "Show what this host restricts, and the profiles", a.printProfiles),
		install, action("remove", "Unload and delete the profiles that sbx wrote", a.removeProfiles))
	return cmd
}

func (a *app) printProfiles(host apparmor.Host, init string) error {
	either := func(is bool, yes, no string) string {
		if is {
			return yes
		}
		return no
	}
	rows := [][]string{
		{"AppArmor", either(host.Enabled(), "enabled", "not enabled")},
		{"user namespaces", either(apparmor.Restricted(), "only for programs with a profile", "not restricted by AppArmor")},
		{"parser", either(host.Parser == "", "not installed", either(host.KnowsUserns(), "knows the userns rule", "too old for the userns rule"))},
	}
	for _, profile := range []apparmor.Profile{apparmor.ForInit(init), apparmor.ForBwrap(init)} {
		state := "profile " + profile.Name + ": " + string(host.State(profile))
		if rival := host.Rival(profile); rival != "" {
			state += "; " + rival + " attaches there"
		}
		rows = append(rows, []string{profile.Program, state})
	}
	return a.printTable(rows)
}

func (a *app) installProfiles(host apparmor.Host, init string, hostBwrap bool) error {
	if !host.KnowsUserns() {
		if apparmor.Restricted() && host.Enabled() {
			return fail.New(fail.Failed, "cannot install the profile: this host needs it, but has no parser that knows the userns rule").
				WithHint("install AppArmor 4 or later: sudo apt install apparmor")
		}
		_, err := fmt.Fprintln(a.stdout, "nothing to install: this host has no AppArmor that knows the userns rule")
		return err
	}
	profiles, flag := []apparmor.Profile{apparmor.ForInit(init)}, ""
	if hostBwrap {
		profiles, flag = append(profiles, apparmor.ForBwrap(init)), " --host-bwrap"
	}
	if err := needRoot("install" + flag); err != nil {
		return err
	}
	for _, profile := range profiles {
		if err := a.installProfile(host, profile); err != nil {
			return err
		}
	}
	if !onlyRootWrites(init) {
		a.note("whoever can replace %s can now make user namespaces with any program", init)
	}
	return nil
}

func (a *app) installProfile(host apparmor.Host, profile apparmor.Profile) error {
	if host.Disabled(profile) {
		a.note("the profile %s is turned off, and stays so until %s is deleted", profile.Name, host.DisableLink(profile))
		return nil
	}
	if err := host.Install(profile); err != nil {
		return err
	}
	_, err := fmt.Fprintf(a.stdout, "wrote %s for %s: %s\n", host.File(profile), text.Line(profile.Program), host.State(profile))
	return err
}

func (a *app) removeProfiles(host apparmor.Host, init string) error {
	if err := needRoot("remove"); err != nil {
		return err
	}
	report := ""
	for _, profile := range []apparmor.Profile{apparmor.ForInit(init), apparmor.ForBwrap(init)} {
		if removed, err := host.Remove(profile); err != nil {
			return err
		} else if removed {
			report += "removed " + host.File(profile) + "\n"
		}
	}
	_, err := fmt.Fprint(a.stdout, cmp.Or(report, "nothing to remove\n"))
	return err
}

func needRoot(action string) error {
	if os.Geteuid() == 0 {
		return nil
	}
	return fail.New(fail.Denied, "only root can change AppArmor's profiles").WithHint("sudo %s apparmor %s", doctor.Sbxctl(), action)
}

func onlyRootWrites(path string) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		var info syscall.Stat_t
		if syscall.Stat(path, &info) != nil || info.Uid != 0 || (info.Mode&0o022 != 0 && info.Mode&syscall.S_ISVTX == 0) {
			return false
		}
	}
	return true
}
