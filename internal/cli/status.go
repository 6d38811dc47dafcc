package cli

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"sbx/internal/host/paths"
	"sbx/internal/model/record"
	"sbx/policies"
)

func init() { commands = append(commands, (*app).statusCommand) }

// machineStatus is what `status --json` prints.
type machineStatus struct {
	Version string `json:"version"`
	// AdminDigest is empty if there is no administrator's policy, or if it is broken.
	AdminDigest  string               `json:"admin_digest"`
	PolicyLoaded bool                 `json:"policy_loaded"`
	Running      int                  `json:"running"`
	LastVerify   *record.Verification `json:"last_verify"`
	// Problem says why the policy is not loaded.
	Problem string `json:"problem,omitempty"`
}

func (a *app) statusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status [--json]",
		Short: "Show this machine's version, policy, sandboxes and last verify",
		Long: `Show this machine's version of sbx, the digest of the administrator's policy, whether that policy
is loaded, how many sandboxes you can see running, and the last result of sbxctl verify.

The policy is loaded if it has no error, and the network rules of all of sbxd's sandboxes come from it.
The exit status is 0 even if it is not.`,
		Args:                  cobra.NoArgs,
		DisableFlagsInUseLine: true,
		RunE: func(*cobra.Command, []string) error {
			status, err := a.machineStatus()
			switch {
			case err != nil:
				return fmt.Errorf("cannot get the status: %w", err)
			case asJSON:
				return a.printJSON(status)
			}
			return a.printTable(status.rows())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (a *app) machineStatus() (machineStatus, error) {
	status := machineStatus{Version: Version}
	backends, err := a.backends()
	if err != nil {
		return status, err
	}
	for _, b := range backends {
		own, statusErr := b.Status()
		running, findErr := b.List(false)
		if err := cmp.Or(statusErr, findErr); err != nil {
			return status, err
		}
		status.Running += len(running)
		status.LastVerify = status.LastVerify.Newer(own.LastVerify)
		if own.Behind > 0 {
			const format = "running sandboxes with other rules: %d; `sudo systemctl reload sbxd` updates them"
			status.Problem = fmt.Sprintf(format, own.Behind)
		}
	}
	if admin, err := policies.LoadAdmin(paths.AdminPolicy); err == nil {
		status.AdminDigest = admin.Digest()
	} else {
		status.Problem = "it is broken, so nothing starts; `sbxctl check` shows why"
	}
	status.PolicyLoaded = status.Problem == ""
	return status, nil
}

func (s machineStatus) rows() [][]string {
	loaded := "yes"
	if !s.PolicyLoaded {
		loaded = "no: " + s.Problem
	}
	return [][]string{
		{"version", s.Version},
		{"administrator's policy", cmp.Or(s.AdminDigest, "-")},
		{"policy loaded", loaded},
		{"running", strconv.Itoa(s.Running)},
		{"last verify", s.describeVerify()},
	}
}

func (s machineStatus) describeVerify() string {
	v := s.LastVerify
	if v == nil {
		return "never"
	}
	result := "passed"
	if !v.OK {
		result = "FAILED"
	}
	line := fmt.Sprintf("%s, %s, by %s on the %s backend", result, timestamp(&v.Time), v.User, v.Backend)
	if v.AdminDigest != s.AdminDigest || v.Release != s.Version {
		line += ", before the policy or the version changed"
	}
	return line
}
