package planner

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/policies"
)

// ownDir is sbx's folder in the own home.
const ownDir = ".sbx"

// setupWrapper runs a setup script once, and then the rest of its arguments.
// The lock makes the sandboxes of one project, which share a home, take turns.
const setupWrapper = `mkdir -p "${1%/*}" 2> /dev/null && (
  flock 9 2> /dev/null
  [ -s "$1" ] || { (cd && /bin/sh -ec "$2" 9>&-) && echo done >&9; } ||
    { echo "sbx: the setup of the agent $0 failed" >&2; exit 1; }
) 9>> "$1" < /dev/null >&2 || exit 125
shift 2
exec "$@"`

func (b *builder) chooseCommand() error {
	args, label := b.req.Command, text.Shell(b.req.Command...)
	switch agent := b.policy.Agent; {
	case len(args) == 0:
		args, label = []string{b.env["SHELL"]}, filepath.Base(b.env["SHELL"])
	case agent != nil:
		args = slices.Concat(agent.Command, args[1:])
		args[0] = b.inHome(args[0])
	}
	b.showProgram(args[0])
	args = b.withSiblings(args)
	for _, agent := range slices.Backward(b.policy.Agents) {
		if b.showProgram(b.inHome(agent.Command[0])) {
			args = b.withSetup(agent, args)
		}
	}
	b.plan.Command = plan.Command{Args: args, Label: label, Dir: b.workDir(), Umask: b.req.Umask}
	return nil
}

// workDir returns the real directory in which the command starts.
func (b *builder) workDir() string {
	cwd := b.host.find(b.req.Cwd)
	if !cwd.isDir() || !plan.Under(cwd.real, b.dir.real) {
		return b.dir.real
	}
	return cwd.real
}

// shell returns the first of the user's shells that can run inside.
func (b *builder) shell(login string) string {
	for _, path := range []string{b.req.getenv("SHELL"), login, "/bin/bash"} {
		if name := filepath.Base(path); filepath.IsAbs(path) && name != "nologin" && name != "false" && b.showProgram(path) {
			return path
		}
	}
	return "/bin/sh"
}

// withSetup puts the agent's setup before a command, unless it has run in this
// home. It runs again when the script changes, or the set of secrets it can see.
func (b *builder) withSetup(agent policies.Agent, args []string) []string {
	if agent.Setup == "" || plan.MountAt(b.plan.Mounts, b.home.real).Source != b.ownHome {
		return args
	}
	seen := agent.Setup
	for _, secret := range b.plan.Secrets {
		seen += "\x00" + secret.Name + "=" + string(secret.As)
	}
	sum := sha256.Sum256([]byte(seen))
	marker := fmt.Sprintf("%s/setup/%s-%x", ownDir, agent.Name, sum[:6])
	if info, err := os.Lstat(filepath.Join(b.ownHome, marker)); err == nil && info.Size() > 0 {
		return args
	}
	return append([]string{"/bin/sh", "-c", setupWrapper, agent.Name, filepath.Join(b.home.real, marker), agent.Setup}, args...)
}
