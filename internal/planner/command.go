package planner

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/safefs"
	"sbx/policies"
)

// ownDir is sbx's folder in the own home.
const ownDir = ".sbx"

// setupWrapper runs a setup script once, and then executes the rest of its arguments.
// The lock is needed because all sandboxes of a project share one home.
const setupWrapper = `mkdir -p "${1%/*}" 2> /dev/null && (
  flock 9 2> /dev/null
  [ -s "$1" ] || { (cd && /bin/sh -ec "$2" 9>&-) && echo done >&9; } ||
    { echo "sbx: the setup of the agent $0 failed with status $?; its output, if any, is above" >&2; exit 1; }
) 9>> "$1" < /dev/null >&2 || exit 125
shift 2
exec "$@"`

// chooseCommand works out the command line, and mounts the programs that it needs.
func (b *builder) chooseCommand() error {
	args := b.req.Command
	label := text.Shell(args...)
	switch agent := b.policy.Agent; {
	case len(args) == 0:
		args = []string{b.env["SHELL"]}
		label = filepath.Base(args[0])
	case agent != nil:
		args = slices.Concat(agent.Command, args[1:])
		args[0] = b.inHome(args[0])
	}
	b.showProgram(args[0])
	args = b.withFilters(b.withSiblings(args))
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

// shell returns the first of the user's shells that can run in the sandbox.
func (b *builder) shell(login string) string {
	for _, path := range []string{b.req.getenv("SHELL"), login, "/bin/bash"} {
		name := filepath.Base(path)
		if filepath.IsAbs(path) && name != "nologin" && name != "false" && b.showProgram(path) {
			return path
		}
	}
	return "/bin/sh"
}

// withSetup wraps a command so that the agent's setup script runs first, unless it has already run in this home. It
// runs again when the script or the set of delivered secrets changes.
func (b *builder) withSetup(agent policies.Agent, args []string) []string {
	if agent.Setup == "" || !b.inOwnHome(b.home.real) {
		return args
	}
	inputs := agent.Setup
	for _, secret := range b.plan.AllSecrets() {
		inputs += "\x00" + secret.Name + "=" + string(secret.As)
	}
	sum := sha256.Sum256([]byte(inputs))
	marker := fmt.Sprintf("%s/setup/%s-%x", ownDir, agent.Name, sum[:6])
	if safefs.Plain.Stat(filepath.Join(b.ownHome, marker)).Size > 0 {
		return args
	}
	wrapper := []string{"/bin/sh", "-c", setupWrapper, agent.Name, filepath.Join(b.home.real, marker), agent.Setup}
	return append(wrapper, args...)
}
