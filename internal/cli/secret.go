package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sbx/internal/backend"
	"sbx/internal/backend/store"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/planner"
	"sbx/policies"
)

func init() { commands = append(commands, (*app).secretCommand) }

// owner says whose secrets a command acts on.
type owner struct {
	backend backend.Backend
	// key is empty for all the projects of another user.
	key string
	// located is set only for one of the caller's projects.
	located *planner.Located
	// user is the argument of --user.
	user   string
	asJSON bool
}

// secretVerb is a subcommand of `secret`. It takes PROJECT, --default or --managed, and then so many names.
type secretVerb struct {
	use, short string
	names      int
	// ofUser is nil if the subcommand has no --user.
	own, managed, ofUser func(owner, []string) error
}

func (a *app) secretCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "secret", Short: "Manage a project's API keys and other secrets", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usageError{errors.New("expected set, list or rm")} },
	}
	for _, verb := range []secretVerb{
		{"set PROJECT NAME", "Store a value from standard input or a hidden prompt", 1, a.setSecret, a.setManaged, nil},
		{"list PROJECT", "List the names that have a value", 0, a.listSecrets, a.listManaged, a.listSecretsOf},
		{"rm PROJECT NAME", "Remove a value", 1, a.removeSecret, a.removeManaged, a.removeSecretOf},
	} {
		cmd.AddCommand(a.secretVerbCommand(verb))
	}
	return cmd
}

func (a *app) removeSecret(o owner, args []string) error {
	err := o.backend.RemoveSecret(o.key, args[0])
	if fail.Is(err, fail.NotFound) {
		err = fail.From(err).WithHint("`%s` shows them", o.listCommand())
	} else if err != nil {
		return err
	}
	// Also if it is gone already: an earlier command may have been interrupted between the two steps.
	return cmp.Or(a.renewSecret(o.backend, o.key, args[0]), err)
}

// listCommand returns the command that lists the caller's secrets of this owner.
func (o owner) listCommand() string {
	command := "sbxctl secret list --default"
	if o.located != nil {
		command = "sbxctl secret list " + o.located.Defined.Argument()
	}
	if o.backend.Name() == backend.Rootless {
		command += " --backend rootless"
	}
	return command
}

type secretFlags struct {
	owner
	backendName          string
	isDefault, isManaged bool
}

func (a *app) secretVerbCommand(verb secretVerb) *cobra.Command {
	var f secretFlags
	cmd := &cobra.Command{
		Use: verb.use, Short: verb.short, ValidArgsFunction: byPosition(a.completeProjects),
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case cmd.Flags().Changed("user") && f.user == "": // an unset variable must not select the caller's secrets
				return errors.New("--user needs a name")
			case f.isManaged && (f.isDefault || f.user != ""):
				return errors.New("--managed is for the whole machine, so it takes neither --default nor --user")
			case f.asJSON && verb.names > 0 && !f.isManaged:
				return errors.New("--json needs --managed here")
			case f.isDefault || f.isManaged:
				return cobra.ExactArgs(verb.names)(cmd, args)
			case f.user != "" && verb.names == 0:
				return cobra.MaximumNArgs(1)(cmd, args)
			}
			return cobra.ExactArgs(verb.names+1)(cmd, args)
		},
		RunE: func(_ *cobra.Command, args []string) error { return a.runSecretVerb(verb, f, args) },
	}
	backendFlag(cmd, &f.backendName)
	flags := cmd.Flags()
	flags.BoolVar(&f.isDefault, "default", false, "instead of PROJECT: for your projects with no value of their own")
	flags.BoolVar(&f.isManaged, "managed", false, "instead of PROJECT: for all users, who cannot read it; root sets it")
	flags.BoolVar(&f.asJSON, "json", false, "print JSON")
	if verb.ofUser != nil {
		flags.StringVar(&f.user, "user", "", "as root: act on the secrets of the user `NAME`")
	}
	return cmd
}

func (a *app) runSecretVerb(verb secretVerb, f secretFlags, args []string) (err error) {
	o := f.owner
	if f.isManaged || o.user != "" {
		if f.backendName == backend.Rootless {
			return usageError{errors.New("--managed and --user are only for the systemd backend")}
		}
		f.backendName = cmp.Or(f.backendName, backend.Systemd)
	}
	if o.backend, err = a.backend(f.backendName); err != nil {
		return err
	}
	switch {
	case f.isManaged:
		o.key = plan.ManagedKey
		return verb.managed(o, args)
	case f.isDefault:
		o.key = plan.DefaultKey
	case o.user == "":
		if o.located, err = a.locate(args[0]); err != nil {
			return err
		}
		o.key, args = o.located.Project.Key, args[1:]
	case len(args) > 0:
		o.key, args = args[0], args[1:]
	}
	if o.user != "" {
		return verb.ofUser(o, args)
	}
	return verb.own(o, args)
}

// askForSecret checks the name before it reads a value.
func (a *app) askForSecret(o owner, name string) ([]byte, error) {
	if strings.Contains(name, "=") {
		return nil, usageError{errors.New("give only the name: other users can read a value in a command line")}
	}
	if err := store.CheckSecret(o.key, name, []byte("?")); err != nil {
		return nil, err
	}
	value, err := a.readSecret(name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the value: %w", err)
	}
	return value, nil
}

func (a *app) setSecret(o owner, args []string) error {
	name := args[0]
	value, err := a.askForSecret(o, name)
	if err != nil {
		return err
	}
	deliveries, blocks := a.usesOf(o, name)
	if err := checkInjectable(name, value, blocks); err != nil {
		return err
	}
	if err := o.backend.SetSecret(o.key, name, value); err != nil {
		return fmt.Errorf("cannot set %s: %w", name, err)
	}
	if o.located == nil {
		a.noteDefault(name)
		return a.renewSecret(o.backend, o.key, name)
	}
	a.note("stored %s for %s", name, o.located.Project.Name)
	for _, delivery := range deliveries {
		a.note("%s", delivery)
	}
	if len(deliveries) == 0 {
		a.note("no policy names %s yet, so no sandbox gets it", name)
		a.hint("add `secret %q {}` to the project's policy", name)
	}
	return a.renewSecret(o.backend, o.key, name)
}

func (a *app) noteDefault(name string) {
	a.note("stored %s for every project that has no value of its own", name)
	if os.Geteuid() == 0 {
		a.note("it serves only root's own sandboxes")
		a.hint("to give a key to all users, run `sbxctl secret set --managed %s`", name)
		return
	}
	if catalog, err := a.catalog(); err == nil && catalog.ManagedSecret(name) != nil {
		a.note("it is not used, because your administrator manages %s", name)
	}
}

// usesOf returns how the owner's policy delivers a secret, and the blocks that deliver it or could come to.
func (a *app) usesOf(o owner, name string) (deliveries []planner.Delivery, blocks []policies.Secret) {
	if o.located == nil {
		if catalog, err := a.catalog(); err == nil { // a default can be stored while the policy is broken
			blocks = catalog.SecretBlocks(name, true)
		}
		return nil, blocks
	}
	deliveries = o.located.Deliveries(name)
	if len(deliveries) == 0 {
		return nil, o.located.Catalog.SecretBlocks(name, false)
	}
	for _, delivery := range deliveries {
		blocks = append(blocks, delivery.Secret)
	}
	return deliveries, blocks
}

func checkInjectable(name string, value []byte, blocks []policies.Secret) error {
	at := slices.IndexFunc(blocks, func(s policies.Secret) bool { return s.As == plan.AsInject })
	if at < 0 || len(value) == 0 || plan.FitsHeader(value) {
		return nil
	}
	const format = "cannot set %s: the value is blank, or has a line break or another control character, " +
		"so it cannot be sent in a header\n  %s injects it"
	return fail.New(fail.Failed, format, name, blocks[at].Origin).WithHint("give only the key, on one line; "+
		"for a text of several lines, write `secret %q { as = \"file\" }` in the project and set it there", name)
}

func (a *app) readSecret(name string) ([]byte, error) {
	modes, err := term.GetState(0)
	if err != nil {
		value, err := io.ReadAll(io.LimitReader(os.Stdin, store.MaxSecretSize+3))
		return plan.TrimValue(value), err
	}
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt)
	go func() {
		<-interrupted
		_ = term.Restore(0, modes)
		fmt.Fprintln(a.stderr)
		os.Exit(statusFailed)
	}()
	fmt.Fprintf(a.stderr, "Value of %s (hidden): ", name)
	defer fmt.Fprintln(a.stderr)
	return term.ReadPassword(0)
}
