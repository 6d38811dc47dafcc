package bed

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Project is a user's project folder and its policy.
type Project struct {
	Name, Dir string
	User      *User

	flags []string
}

// Project creates ~/src/NAME and its policy file. The policy is the body of the project block, without dir.
func (u *User) Project(name, policy string) *Project {
	u.t.Helper()
	p := &Project{Name: name, Dir: u.Mkdir(filepath.Join("src", name)), User: u}
	p.SetPolicy(policy)
	return p
}

// PolicyFile returns the path of the project's policy.
func (p *Project) PolicyFile() string { return p.User.Path(".config/sbx/projects/" + p.Name + ".hcl") }

// SetPolicy replaces the policy. The text starts on line 3 of the file.
func (p *Project) SetPolicy(policy string) {
	p.User.t.Helper()
	p.User.Write(p.PolicyFile(), fmt.Sprintf("project %q {\n  dir = %q\n%s\n}\n", p.Name, p.Dir, policy))
}

// With returns the same project with more flags for `start`.
func (p *Project) With(flags ...string) *Project {
	same := *p
	same.flags = slices.Concat(p.flags, flags)
	return &same
}

func (p *Project) backendFlag() []string {
	if p.User.Backend == "" {
		return nil
	}
	return []string{"--backend", p.User.Backend}
}

// Command prepares `sbxctl start`, in the project's folder. Pass it to Run or Begin.
func (p *Project) Command(command ...string) *exec.Cmd {
	args := slices.Concat([]string{"start"}, p.backendFlag(), p.flags, []string{p.Name}, command)
	cmd := p.User.Command("sbxctl", args...)
	cmd.Dir = p.Dir
	return cmd
}

// Start runs a command in a new sandbox, and waits for it to exit.
func (p *Project) Start(command ...string) Result {
	p.User.t.Helper()
	return Run(p.User.t, p.Command(command...))
}

// Sh runs a script with bash -e in a new sandbox. The arguments are $1 and so on.
func (p *Project) Sh(script string, args ...string) Result {
	p.User.t.Helper()
	return p.Start(append([]string{"bash"}, shellArgs(script, args)...)...)
}

// Detach starts a detached sandbox and returns its id.
func (p *Project) Detach(command ...string) string {
	p.User.t.Helper()
	return p.With("--detach").Start(command...).OK().Out()
}

// SetSecret stores a secret on the user's backend.
func (p *Project) SetSecret(name, value string) {
	p.User.t.Helper()
	args := slices.Concat([]string{"secret", "set"}, p.backendFlag(), []string{p.Name, name})
	cmd := p.User.Command("sbxctl", args...)
	cmd.Stdin = strings.NewReader(value)
	Run(p.User.t, cmd).OK()
}

// Path returns the absolute path of a file in the project.
func (p *Project) Path(path string) string { return filepath.Join(p.Dir, path) }

// Write is User.Write in the project.
func (p *Project) Write(path, text string) string {
	p.User.t.Helper()
	return p.User.Write(p.Path(path), text)
}

// Read is User.Read in the project.
func (p *Project) Read(path string) string {
	p.User.t.Helper()
	return p.User.Read(p.Path(path))
}

// Outside runs a script in the project's folder without a sandbox, as a control or as the user's own work.
func (p *Project) Outside(script string, args ...string) Result {
	p.User.t.Helper()
	cmd := p.User.Command("bash", shellArgs(script, args)...)
	cmd.Dir = p.Dir
	return Run(p.User.t, cmd)
}
