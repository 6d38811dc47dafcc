package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"sbx/internal/backend"
	"sbx/internal/backend/rootless"
	"sbx/internal/backend/systemd"
	"sbx/internal/host/account"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
)

func init() { commands = append(commands, (*app).stopCommand) }

// stopsAtOnce stays below the number of replies that the bus lets one connection wait for.
const stopsAtOnce = 100

func (a *app) stopCommand() *cobra.Command {
	var all bool
	var user string
	cmd := &cobra.Command{
		Use:   "stop SANDBOX... | stop --all [--user NAME]",
		Short: "Stop sandboxes",
		Long: `Stop sandboxes: send SIGTERM to every process in them, wait up to 10 seconds, and kill any that
remain.

--all stops all of yours and prints their ids. For root it stops every user's, on both backends.`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     forEachArgument(a.completeSandboxes(false)),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch byUser := cmd.Flags().Changed("user"); {
			case all == (len(args) > 0):
				return usageError{errors.New("name the sandboxes, or use --all")}
			case byUser && (!all || user == ""):
				return usageError{errors.New("--user needs a name and --all")}
			case all:
				return a.reportAll(a.stopAll(user))
			}
			return a.reportAll(a.stopNamed(args))
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "stop all of your sandboxes; as root, everyone's")
	cmd.Flags().StringVar(&user, "user", "", "with --all: only those of the user `NAME`")
	return cmd
}

func (a *app) reportAll(failures []error) error {
	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	for _, err := range failures {
		a.report(fail.From(err))
	}
	if len(failures) > 0 {
		return exitStatus(statusFailed)
	}
	return nil
}

// stopNamed stops those that it finds, even if an argument is wrong.
func (a *app) stopNamed(args []string) (failures []error) {
	var found []run
	for _, arg := range args {
		b, r, err := a.sandbox(arg, false)
		if fail.Is(err, fail.NotFound) && plan.ValidID(arg) && systemd.Installed() {
			// An administrator cannot see another user's sandbox until polkit has prompted, which Stop triggers.
			err = a.bus().Stop(arg)
		} else if err == nil && !slices.ContainsFunc(found, func(other run) bool { return other.ID == r.ID }) {
			found = append(found, run{r, b})
		}
		failures = append(failures, err)
	}
	return append(failures, a.stopTogether(found)...)
}

// stopTogether returns a result for each run.
func (a *app) stopTogether(runs []run) []error {
	results := make([]error, len(runs))
	var group errgroup.Group
	group.SetLimit(stopsAtOnce)
	for i, r := range runs {
		group.Go(func() error {
			results[i] = r.backend.Stop(r.ID)
			return nil
		})
	}
	_ = group.Wait()
	for i, r := range runs {
		if results[i] == nil {
			a.noteEnd(r.backend, r.ID)
		}
	}
	return results
}

func (a *app) stopAll(user string) []error {
	wanted, err := usersToStop(user)
	if err != nil {
		return []error{err}
	}
	runs, failure := a.runs(func(b backend.Backend) ([]record.Record, error) { return b.Find(false) })
	runs = slices.DeleteFunc(runs, func(r run) bool { return !wanted(r.UID) })
	results := a.stopTogether(runs)
	for i, r := range runs {
		if results[i] == nil {
			fmt.Fprintln(a.stdout, r.ID)
		}
	}
	if os.Getuid() == 0 {
		results = append(results, a.stopUnlisted(wanted))
	}
	return append(results, failure)
}

// usersToStop returns the test for whose sandboxes --all and --user mean.
func usersToStop(name string) (wanted func(uid uint32) bool, err error) {
	own := uint32(os.Getuid())
	if name == "" {
		return func(uid uint32) bool { return own == 0 || uid == own }, nil
	}
	named, err := uidOf(name)
	switch {
	case err != nil:
		return nil, err
	case own != 0 && named != own:
		return nil, fail.New(fail.Denied, "only root can stop all sandboxes of another user").
			WithHint("run `sudo sbxctl stop --all --user %s`", text.Shell(name))
	}
	return func(uid uint32) bool { return uid == named }, nil
}

// uidOf reads the argument of --user. It accepts a number that has no account, since sandboxes and secrets outlast one.
func uidOf(name string) (uint32, error) {
	user, err := account.ByName(name)
	if err == nil {
		return user.UID, nil
	}
	if number, err := strconv.ParseUint(name, 10, 32); err == nil {
		return uint32(number), nil
	}
	return 0, fail.New(fail.NotFound, "cannot find the user %.80q: %v", name, err).
		WithHint("for an account that has been deleted, give its uid")
}

// stopUnlisted is for other users' rootless sandboxes, whose records root does not read.
func (a *app) stopUnlisted(wanted func(uid uint32) bool) error {
	stopped, err := rootless.StopSupervisors(wanted)
	for _, uid := range slices.Sorted(maps.Keys(stopped)) {
		name := fmt.Sprint("uid ", uid)
		if user, err := account.ByID(uid); err == nil {
			name = user.Name
		}
		a.note("stopped sandboxes of %s that sbxd does not list, such as rootless ones: %d", name, stopped[uid])
	}
	return err
}
