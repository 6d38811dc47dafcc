package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"sbx/internal/host/account"
	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/text"
	"sbx/policies"
)

// explainFor implements `explain --user`.
func (a *app) explainFor(flags explainFlags, args []string) error {
	user, err := account.ByName(flags.user)
	if err != nil {
		return err
	}
	groups, err := user.Groups()
	switch {
	case err != nil:
		return err
	case len(args) > 0 && int(user.UID) == os.Getuid():
		return a.explain(flags, args[0], args[1:])
	case len(args) > 0 && os.Getuid() == 0:
		return a.explainAs(user, groups, flags, args)
	case flags.unit || flags.bwrap:
		return fail.New(fail.Denied, "only root can plan another user's start").WithHint("use sudo")
	}
	admin, err := policies.LoadAdmin(paths.AdminPolicy)
	if err != nil {
		return err
	}
	unset := func(string) string { return "" }
	cwd, _ := os.Getwd() // only needed for a relative path
	catalog := policies.NewCatalog(admin, policies.Caller{
		Places: paths.ForUser(user.Home, unset), Cwd: cwd, Getenv: unset,
		Subject: func() (policies.Subject, error) {
			return policies.Subject{Name: user.Name, Home: user.Home, UID: user.UID, Groups: groups}, nil
		},
	})
	project, agent := "", args
	if len(args) > 0 {
		project, agent = args[0], args[1:]
	}
	e, err := explainProject(catalog, project, agent)
	if fail.Is(err, fail.NotFound) {
		return fail.From(err).WithHint("only root can see %s's own projects and agents: use sudo", user.Name)
	} else if err != nil {
		return err
	}
	const format = "%s's own policy files are not included; to include them, run this as root with a PROJECT"
	e.Notes = append(e.Notes, fmt.Sprintf(format, user.Name))
	return a.printExplanation(e, flags.json)
}

// explainAs runs explain again as the user, so that root never parses a user's policy files.
// The user can take control of that process, so it gets no terminal, and its output is escaped.
func (a *app) explainAs(user account.User, groups []uint32, flags explainFlags, args []string) error {
	project := args[0]
	if policies.IsPath(project) && project[0] != '~' {
		project, _ = filepath.Abs(project) // on failure the name is empty, and is reported as not found
	}
	words := []string{"explain", fmt.Sprint("--", flags.format()), "--", project}
	cmd := exec.Command("/proc/self/exe", append(words, args[1:]...)...)
	var stdout, stderr bytes.Buffer
	cmd.Dir = "/"
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.Env = []string{"HOME=" + user.Home, "PATH=/usr/local/bin:/usr/bin:/bin"}
	credential := &syscall.Credential{Uid: user.UID, Gid: user.GID, Groups: groups}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: credential}
	err := cmd.Run()
	fmt.Fprint(a.stdout, text.Block(stdout.String()))
	fmt.Fprint(a.stderr, text.Block(stderr.String()))
	if _, ended := errors.AsType[*exec.ExitError](err); ended {
		return exitStatus(statusFailed)
	}
	return err
}

func (f explainFlags) format() string {
	switch {
	case f.unit:
		return "unit"
	case f.bwrap:
		return "bwrap"
	}
	return fmt.Sprint("json=", f.json)
}
