package cli

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sbx/internal/backend"
	"sbx/internal/cli/allow"
	"sbx/internal/model/fail"
	"sbx/internal/model/hostrule"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/planner"
	"sbx/policies"
	"sbx/policies/edit"
)

func init() { commands = append(commands, (*app).allowCommand) }

func (a *app) allowCommand() *cobra.Command {
	var (
		once      bool
		more      edit.Additions
		hostPorts []uint
	)
	cmd := &cobra.Command{
		Use:   "allow [--once] [FLAGS] PROJECT [HOST...]",
		Short: "Let a project and its running sandboxes reach more hosts, paths or ports",
		Long: `Give hosts, paths, hidden files, ports or presets to the project's running sandboxes, and add them to its
policy file. A folder that has no such file gets one. If anything is refused, the file stays as it is.
With --once, PROJECT can be the id of one running sandbox.

HOST is a name, *.name, an address or a range, with an optional :PORT. Without a port it means
ports 80 and 443.`,
		Example: "  sbxctl allow myproject pypi.org '*.pythonhosted.org' github.com:22\n" +
			"  sbxctl allow --once myproject --read ~/notes --publish 5173",
		DisableFlagsInUseLine: true,
		Args:                  cobra.MinimumNArgs(1),
		ValidArgsFunction:     byPosition(a.completeProjects),
		RunE: func(_ *cobra.Command, args []string) (err error) {
			more.Allow = args[1:]
			if more.HostPorts, err = ports(hostPorts); err != nil {
				return err
			}
			if more.IsEmpty() {
				return usageError{errors.New("name a host, or use a flag such as --read, --publish or --use")}
			}
			return a.allowMore(args[0], more, once)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&once, "once", false, "update only the running sandboxes, not the policy file")
	flags.StringArrayVar(&more.Read, "read", nil, "make `PATH` readable")
	flags.StringArrayVar(&more.Write, "write", nil, "make `PATH` writable")
	flags.StringArrayVar(&more.Use, "use", nil, "add `PRESET`")
	flags.StringArrayVar(&more.Reveal, "reveal", nil, "show the hidden files that match `PATTERN`")
	flags.StringSliceVar(&more.Publish, "publish", nil, "forward a port of the host to the sandbox: `[HOSTPORT:]PORT`")
	flags.UintSliceVar(&hostPorts, "host-port", nil, "forward the sandbox's localhost:`PORT` to the host")
	flags.Lookup("host-port").DefValue = "" // keeps "(default [])" out of the help text
	return cmd
}

func (a *app) allow(arg string, hosts []string, once bool) error {
	return a.allowMore(arg, edit.Additions{Allow: hosts}, once)
}

func (a *app) allowMore(arg string, more edit.Additions, once bool) error {
	catalog, project, only, err := a.findTarget(arg, once)
	if err != nil {
		return err
	}
	order, err := a.order(catalog, project, more, once)
	if err != nil {
		return err
	}
	if only != "" {
		order.Sandboxes = slices.DeleteFunc(order.Sandboxes, func(s allow.Sandbox) bool { return s.ID != only })
	}
	more = order.Grant
	granted, err := allow.Grant(order)
	if granted.Edited != nil {
		a.reportEdit(project, *granted.Edited, more)
		project = *granted.Edited
	}
	for _, outcome := range granted.Outcomes {
		a.reportGrant(outcome, err == nil)
	}
	if err != nil || len(more.Allow) == 0 {
		return err
	}
	for _, host := range more.Allow {
		if rule, _ := hostrule.Parse(host); rule.Range.Addr().IsLoopback() {
			a.note("in a sandbox, %s is the sandbox itself; the entry only lets allowed names resolve to it", host)
			a.hint("%s", allow.HostPortHint(project, rule))
		}
	}
	return a.offerAddresses(project, cmp.Or(only, projectArg(project)), more.Allow, once)
}

// findTarget finds the project to give more to. With --once, arg may name one running sandbox, whose id is returned.
func (a *app) findTarget(arg string, once bool) (c *policies.Catalog, project policies.Project, id string, err error) {
	if c, err = a.catalog(); err != nil {
		return nil, project, "", err
	}
	if _, r, found := a.runningSandbox(c, arg); found && once {
		id = r.ID
		if arg = r.Project; r.ProjectKey == policies.Unregistered(r.OwnDir()).Key {
			arg = r.OwnDir()
		}
	}
	c, project, err = a.findProjectToAllow(arg)
	return c, project, id, err
}

func (a *app) order(
	catalog *policies.Catalog, project policies.Project, more policies.Grant, once bool,
) (order allow.Order, err error) {
	order.Grant = more
	order.Allow = make([]string, len(more.Allow))
	for i, typed := range more.Allow {
		if order.Allow[i], err = policies.ParseHost(typed); err != nil {
			return order, err
		}
	}
	if order.Caller, order.Sandboxes, err = a.running(project); err != nil {
		return order, err
	}
	if once && len(order.Sandboxes) == 0 {
		return order, fail.New(fail.NotFound, "no sandbox of %s is running", project.Name).
			WithHint("leave out --once to add it to the policy, or see the flags of `sbxctl start` for one run")
	}
	if !once {
		order.Project = &planner.Located{Catalog: catalog, Defined: project}
	}
	return order, nil
}

// running returns the caller, and their running sandboxes of a project.
func (a *app) running(project policies.Project) (planner.Request, []allow.Sandbox, error) {
	caller, err := a.request(projectArg(project), nil)
	if err != nil {
		return caller, nil, err
	}
	backends, err := a.backends()
	if err != nil {
		return caller, nil, err
	}
	sandboxes, err := allow.Running(backends, project.Key)
	if fail.Has(err, fail.NoDaemon) {
		a.note("sbxd does not answer, so any sandbox on the systemd backend stays as it is")
		err = nil
	}
	return caller, sandboxes, err
}

// findProjectToAllow also accepts the name under which a folder without a policy file has run.
// That name is $SBX_PROJECT, which the gateway's denials tell the user to type.
func (a *app) findProjectToAllow(arg string) (*policies.Catalog, policies.Project, error) {
	catalog, project, err := a.findProject(arg)
	if err == nil || fail.From(err).Kind != fail.NotFound || policies.IsPath(arg) {
		return catalog, project, err
	}
	runs, _ := a.runs(func(b backend.Backend) ([]record.Record, error) { return b.Find(true) })
	var dirs []string
	for _, r := range runs {
		if r.ID == arg {
			return catalog, project, fail.New(fail.NotFound, "%s is a sandbox, and this command takes a project", arg).
				WithHint("name its project, %s; only `allow --once` takes one running sandbox", text.Shell(r.Project))
		}
		byPath := r.Project == arg && r.ProjectKey == policies.Unregistered(r.OwnDir()).Key
		if byPath && int(r.UID) == os.Getuid() && !slices.Contains(dirs, r.OwnDir()) {
			dirs = append(dirs, r.OwnDir())
		}
	}
	if len(dirs) != 1 {
		return catalog, project, err
	}
	return a.findProject(dirs[0])
}

// offerAddresses helps with the names that resolve to private addresses. It never allows those unasked: a name in a
// hint was chosen by the sandbox, and its owner can point it at any server on the user's network.
func (a *app) offerAddresses(project policies.Project, target string, hosts []string, once bool) error {
	catalog, project, err := a.findProject(projectArg(project))
	if err != nil {
		return err
	}
	var addresses []string
	for _, blocked := range allow.FindBlocked(catalog, project, hosts) {
		a.note("%s is still denied: %s", blocked.Name, blocked.Reason)
		addresses = append(addresses, blocked.Remedy...)
	}
	slices.Sort(addresses)
	addresses = slices.Compact(addresses)
	if len(addresses) == 0 {
		return nil
	}
	if typedAtPrompt() && a.confirm("Allow "+strings.Join(addresses, ", ")+" too?") {
		return a.allow(target, addresses, once)
	}
	command := []string{"sbxctl", "allow"}
	if once {
		command = append(command, "--once")
	}
	command = slices.Concat(command, []string{target}, addresses)
	a.hint("if that is the server you mean, allow its address too: %s", text.Shell(command...))
	return nil
}

// projectArg returns the argument with which findProject finds the project again.
func projectArg(project policies.Project) string {
	if project.Registered {
		return project.Name
	}
	return project.Dir
}
