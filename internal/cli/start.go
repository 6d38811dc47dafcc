package cli

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"sbx/internal/backend"
	"sbx/internal/backend/store"
	"sbx/internal/cli/allow"
	"sbx/internal/cli/doctor"
	"sbx/internal/cli/relay"
	"sbx/internal/host/attributes"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/planner"
	"sbx/internal/proto/busapi"
	"sbx/internal/proto/control"
	"sbx/internal/workspace/snapshot"
)

func init() { commands = append(commands, (*app).startCommand) }

type startFlags struct {
	busapi.PlanRequest
	jobFlags
	backend      string
	learn, quiet bool
	hostPorts    []uint
}

func (a *app) startCommand() *cobra.Command {
	var f startFlags
	cmd := &cobra.Command{
		Use:   "start [FLAGS] PROJECT [COMMAND [ARG...]]",
		Short: "Run an agent or any command in a new sandbox",
		Long: `Run an agent or any command in a new sandbox. Without a command, your shell starts.

PROJECT is a name, or a path if it is . or contains a slash. Everything after it is passed to the
command.

The exit status is the command's: 128+N after signal N, 127 if it is not found, 126 if it cannot
run, and 125 if sbx refused or failed. After a time limit it is never 0, but 124 instead.`,
		Example: `  sbxctl start myproject claude
  sbxctl start --allow pypi.org . pip download requests`,
		Args:                  cobra.MinimumNArgs(1),
		Annotations:           map[string]string{runsCommand: ""},
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     byPosition(a.completeProjects, a.completeAgents),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := cmp.Or(checkNotEmpty(cmd), checkOrder(cmd, args), f.checkJobFlags()); err != nil {
				return err
			}
			f.Project = args[0]
			f.Command = dropDashes(args[1:])
			if err := checkPortMaps(f.Publish); err != nil {
				return err
			}
			if f.HostPorts, err = ports(f.hostPorts); err != nil {
				return err
			}
			return a.start(f)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	backendFlag(cmd, &f.backend)
	flags.BoolVar(&f.Detach, "detach", false, "run in the background, and print the sandbox's id")
	flags.StringVar(&f.Worktree, "worktree", "", "run in the git worktree of the branch `NAME`, new if need be")
	flags.StringVar(&f.Dir, "dir", "", "run in `DIR`, with the project's policy, home and secrets")
	flags.BoolVar(&f.Review, "review", false, "hold every change until you apply it")
	flags.StringVar(&f.Resume, "resume", "", "continue in the layer of `SANDBOX`, an ended run with --review")
	flags.BoolVar(&f.NoSnapshot, "no-snapshot", false, "do not record the project first; the run cannot be undone")
	flags.BoolVar(&f.Containers, "containers", false, "give the sandbox its own Docker engine for this run")
	flags.BoolVar(&f.learn, "learn", false, "record what the command is denied, and propose lines of policy")
	flags.BoolVar(&f.Ask, "ask", false, "ask in sbxctl watch before denying a host outside the allowlist")
	flags.BoolVar(&f.quiet, "quiet", false, "print errors and held changes, but no other notes")
	flags.StringArrayVar(&f.Read, "read", nil, "make `PATH` readable for this run")
	flags.StringArrayVar(&f.Write, "write", nil, "make `PATH` writable for this run")
	flags.StringArrayVar(&f.Allow, "allow", nil, "allow `HOST` for this run")
	flags.StringSliceVar(&f.Publish, "publish", nil, "open `[HOSTPORT:]PORT` to the host; HOSTPORT 0 picks a free one")
	flags.UintSliceVar(&f.hostPorts, "host-port", nil, "forward the sandbox's localhost:`PORT` to the host")
	flags.StringArrayVar(&f.Env, "env", nil, "pass or set a variable: `NAME[=VALUE]`")
	f.addJobFlags(flags)
	// Keep "(default [])" out of the help text.
	flags.Lookup("host-port").DefValue = ""
	return cmd
}

// checkNotEmpty keeps an unset variable in a script from starting a run in the project's own directory, or without the
// review, the preset or the limit that was meant.
func checkNotEmpty(cmd *cobra.Command) error {
	for _, name := range []string{"worktree", "dir", "resume", "use", "timeout", "id-file", "output"} {
		flag := cmd.Flags().Lookup(name)
		if value := flag.Value.String(); flag.Changed && (value == "" || name == "use" && value == "[]") {
			return usageError{fmt.Errorf("--%s cannot be empty", name)}
		}
	}
	return nil
}

// checkOrder refuses one of start's own flags in place of the command.
func checkOrder(cmd *cobra.Command, args []string) error {
	if len(args) < 2 {
		return nil
	}
	flag, _, _ := strings.Cut(args[1], "=")
	if name, isFlag := strings.CutPrefix(flag, "--"); isFlag && cmd.Flags().Lookup(name) != nil {
		return usageError{fmt.Errorf("%s must come before the project", flag)}
	}
	return nil
}

func dropDashes(command []string) []string {
	if len(command) > 0 && command[0] == "--" {
		return command[1:]
	}
	return command
}

func checkPortMaps(args []string) error {
	for _, arg := range args {
		if _, err := plan.ParsePortMap(arg); err != nil {
			return usageError{err}
		}
	}
	return nil
}

func ports(numbers []uint) (list []uint16, err error) {
	for _, number := range numbers {
		if number == 0 || number > math.MaxUint16 {
			return nil, usageError{fmt.Errorf("%d is not a port: ports go from 1 to 65535", number)}
		}
		list = append(list, uint16(number))
	}
	return list, nil
}

func (a *app) plan(
	wanted busapi.PlanRequest, b backend.Backend, progress snapshot.Progress, overBus bool,
) (*planner.Result, error) {
	r, err := a.request(wanted.Project, b)
	if err != nil {
		return nil, err
	}
	r.Command = wanted.Command
	r.Progress = progress
	r.OverBus = overBus
	r.Read, r.Write = wanted.Read, wanted.Write
	r.Allow, r.Use = wanted.Allow, wanted.Use
	r.SetEnv = wanted.Env
	r.Publish, r.HostPorts = wanted.Publish, wanted.HostPorts
	r.Detach, r.Review, r.Ask = wanted.Detach, wanted.Review, wanted.Ask
	r.NoSnapshot, r.Containers = wanted.NoSnapshot, wanted.Containers
	r.Dir, r.Worktree = wanted.Dir, wanted.Worktree
	if err := a.resume(&r, wanted.Resume); err != nil {
		return nil, err
	}
	return planWithTimeout(r, wanted.Timeout)
}

func (a *app) start(f startFlags) error {
	if err := checkConfinement(); err != nil {
		return err
	}
	b, err := a.backend(f.backend)
	if err != nil {
		return err
	}
	result, learner, err := a.launch(f, b)
	if err != nil {
		return err
	}
	for _, note := range append(result.Notes, chosenPorts(b, result.Plan)...) {
		if !f.quiet {
			a.note("%s", note)
		}
	}
	if f.Detach {
		return a.reportDetached(b, result.Plan)
	}
	return a.runInForeground(f, b, result, learner)
}

// chosenPorts says where a port is published, if that is not the port of the host that was asked for.
func chosenPorts(b backend.Backend, p *plan.Plan) (notes []string) {
	if len(p.Network.Publications()) == 0 {
		return nil
	}
	for _, published := range allow.Ports(b, p.ID).Published {
		if published.HostPort != published.Ports.HostPort {
			notes = append(notes, published.String())
		}
	}
	return notes
}

// launch plans a sandbox and has the backend start it.
func (a *app) launch(f startFlags, b backend.Backend) (result *planner.Result, learner *learning, err error) {
	var progress snapshot.Progress
	if !f.quiet {
		progress = a.snapshotProgress()
	}
	if result, err = a.plan(f.PlanRequest, b, progress, false); err != nil {
		a.auditRefusal(f.Project, b, err)
		return nil, nil, fmt.Errorf("cannot start %s: %w", f.Project, err)
	}
	defer abandonAfter(&err, result.Plan)
	result.Plan.Command.Attributes = attributes.Own()
	if f.learn {
		if learner, err = a.startLearning(result); err != nil {
			return nil, nil, err
		}
	}
	if err := f.startJob(b, result); err != nil {
		return nil, nil, fmt.Errorf("cannot start %s: %w", f.Project, doctor.WithHint(err, b.Name()))
	}
	return result, learner, nil
}

// auditRefusal logs a ceiling's refusal during planning, which the backend never sees.
func (a *app) auditRefusal(project string, b backend.Backend, err error) {
	if !fail.Is(err, fail.Denied) {
		return
	}
	user, _ := a.user()
	refused := record.Record{Project: project, User: user.Name, UID: user.UID, Backend: b.Name()}
	store.AuditRefusal(refused, err.Error())
}

func (a *app) reportDetached(b backend.Backend, p *plan.Plan) error {
	if r, err := b.Get(p.ID); err == nil && r.Reason == control.ReasonFailed && r.ExitStatus != nil {
		a.note("cannot run %s in the sandbox (status %d)", text.Line(p.Command.Args[0]), *r.ExitStatus)
		a.hint("start it without --detach to see why")
		return exitStatus(*r.ExitStatus)
	}
	_, err := fmt.Fprintln(a.stdout, p.ID)
	return err
}

// runInForeground runs the sandbox's command with this process's streams, and waits for it.
func (a *app) runInForeground(f startFlags, b backend.Backend, planned *planner.Result, learner *learning) error {
	p := planned.Plan
	conn, err := b.Dial(p.ID)
	if err != nil {
		return err
	}
	a.bus().Release()
	streams := ownStreams()
	streams.Extra = learner.extra()
	exit, err := relay.Run(conn, control.Run{Main: true}, streams)
	if err != nil {
		return err
	}
	if f.quiet {
		exit.Worktree = ""
	}
	a.reportExit(exit, p.Limits)
	if exit.Reason == control.ReasonKilled {
		conn.Close()
		awaitEnd(b, p.ID)
		a.noteEnd(b, p.ID)
	}
	tidied := a.tidyWorktrees(p.Project.Key)
	if !f.quiet {
		for _, note := range tidied {
			a.note("%s", note)
		}
		a.noteChanged(p.ID, exit.Changed)
	}
	if exit.UsedGateway && !f.quiet && learner == nil {
		a.noteDenials(b, p.ID, f.Project)
	}
	learner.finish(b, p.ID, f.Project)
	if startedByPerson(f.Command, planned.Policy.Agent != nil) {
		a.offerHeld(p.ID, exit)
	}
	return exitStatus(exit.Status)
}
