package cli

import (
	"fmt"
	"os"
	"strings"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/policies"
)

// This file has `sbxctl secret` with --managed and with --user.

// managedResult is the output of `secret set` and `secret rm` with --managed and --json.
type managedResult struct {
	Name      string `json:"name"`
	Changed   bool   `json:"changed"`
	Sandboxes int    `json:"sandboxes"`
}

func (a *app) setManaged(o owner, args []string) error {
	if os.Geteuid() != 0 { // before the prompt; sbxd decides
		return fail.New(fail.Denied, "only root can change a managed secret").WithHint("run the command with sudo")
	}
	name := args[0]
	value, err := a.askForSecret(o, name)
	if err != nil {
		return err
	}
	change, err := a.bus().SetManaged(name, value)
	if err != nil {
		return fmt.Errorf("cannot set %s: %w", name, err)
	}
	if o.asJSON {
		return a.printJSON(managedResult{name, change.Changed, change.Sandboxes})
	}
	if change.Changed {
		a.note("stored the managed secret %s%s", name, inSandboxes(change, ", also for"))
	} else {
		a.note("the managed secret %s has that value already", name)
	}
	admin, err := policies.LoadAdmin(paths.AdminPolicy)
	if err != nil {
		a.report(fail.From(err))
	} else if block, found := admin.Managed(name); found {
		a.note("it is injected into the header %s of requests to %s", block.Header, strings.Join(block.Hosts, ", "))
	} else {
		a.note("no managed_secret block names %s yet, so no sandbox gets it", name)
		a.hint("add `managed_secret %q { hosts = [\"HOST\"] }` to a file in %s", name, paths.AdminPolicy)
	}
	return nil
}

func inSandboxes(change record.ManagedChange, words string) string {
	if change.Sandboxes == 1 {
		return words + " 1 running sandbox"
	} else if change.Sandboxes > 1 {
		return fmt.Sprintf("%s %d running sandboxes", words, change.Sandboxes)
	}
	return ""
}

func (a *app) removeManaged(o owner, args []string) error {
	name := args[0]
	change, err := a.bus().RemoveManaged(name)
	switch {
	case err != nil:
		return fmt.Errorf("cannot remove %s: %w", name, err)
	case o.asJSON:
		return a.printJSON(managedResult{name, change.Changed, change.Sandboxes})
	case !change.Changed:
		return fail.New(fail.NotFound, "there is no managed secret %s", name).
			WithHint("`sbxctl secret list --managed` shows them")
	}
	a.note("removed the managed secret %s%s", name, inSandboxes(change, ", also from"))
	return nil
}

func (a *app) listManaged(o owner, _ []string) error {
	names, _, err := o.backend.Secrets(plan.ManagedKey)
	if err != nil {
		return err
	}
	list := []listedSecret{}
	var rows [][]string
	for _, name := range names {
		list = append(list, listedSecret{Name: name, Scope: scopeManaged})
		rows = append(rows, []string{name})
	}
	return a.printSecrets(o, list, rows)
}

func (a *app) listSecretsOf(o owner, _ []string) error {
	uid, err := uidOf(o.user)
	if err != nil {
		return err
	}
	stored, err := a.bus().SecretsOf(uid)
	if err != nil {
		return err
	}
	list := []listedSecret{}
	var rows [][]string
	for _, secret := range stored {
		// The key of a folder that was started by its path is NAME@HASH, and `sbxctl list` shows only NAME.
		if o.key != "" && o.key != secret.Key && !strings.HasPrefix(secret.Key, o.key+"@") {
			continue
		}
		listed := listedSecret{Name: secret.Name, Scope: scopeOf(secret.Key)}
		whose := "--default"
		if listed.Scope == scopeProject {
			listed.Project, whose = secret.Key, secret.Key
		}
		list = append(list, listed)
		rows = append(rows, []string{whose, secret.Name})
	}
	return a.printSecrets(o, list, rows)
}

func (a *app) removeSecretOf(o owner, args []string) error {
	uid, err := uidOf(o.user)
	if err != nil {
		return err
	}
	name := args[0]
	renewals, err := a.bus().RemoveSecretOf(uid, o.key, name)
	if fail.Is(err, fail.NotFound) || fail.Is(err, fail.InvalidPolicy) {
		return fail.From(err).WithHint("`%s` shows them", text.Shell("sbxctl", "secret", "list", "--user", o.user))
	} else if err != nil {
		return err
	}
	a.note("removed the secret %s of %s", name, o.user)
	return a.reportRenewals(renewals, o.key, name)
}
