package planner

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/policies"
)

const standInDir = generatedDir + "/agents"

// standIn takes the place of an agent that the sandbox is not set up for. A person gets the hint instead of an agent
// that cannot connect. A script may know better, so it gets the hint and then the real program.
const standIn = `#!/bin/sh
printf '%%s\n' %s >&2
[ ! -t 0 ] || exit 126
PATH=$(printf %%s ":$PATH" | sed 's|:` + standInDir + `||g; s|^:||') exec %s "$@"
`

// standInForAgents makes an agent's name print a hint in a shell whose policy does not use that agent.
func (b *builder) standInForAgents() error {
	shells := []string{"sh", "bash", "dash", "zsh", "fish", "tmux", filepath.Base(b.env["SHELL"])}
	if len(b.req.Command) > 0 && !slices.Contains(shells, filepath.Base(b.req.Command[0])) ||
		b.plan.Network.Mode == plan.ModeHost {
		return nil
	}
	path := b.env["PATH"]
	for _, name := range b.Catalog.Agents() {
		used := slices.ContainsFunc(b.agents, func(agent *agentSettings) bool { return agent.Name == name })
		if used || !b.lookPath(name).exists || b.isSetUpByHand(name) {
			continue
		}
		project := b.Defined.Argument()
		message := text.Shell(
			fmt.Sprintf("sbx: this sandbox has none of the settings, hosts and keys that %s needs", name),
			fmt.Sprintf("hint: on the host, run `sbxctl start %s %s`", project, name),
			fmt.Sprintf("  or, to start it from this shell, `sbxctl allow %s --use %s` and start the shell again",
				project, name))
		b.generate(standInDir+"/"+name, fromSystem, fmt.Appendf(nil, standIn, message, name))
		b.env["PATH"] = standInDir + ":" + path
	}
	return nil
}

// isSetUpByHand reports whether the policy gives an agent that it does not use one of its secrets or its first host.
func (b *builder) isSetUpByHand(name string) bool {
	with, err := b.Catalog.Merge(b.Defined, policies.Run{Command: name})
	if err != nil || with.Agent == nil {
		return true
	}
	own := func(source policies.Source) bool { return source.Origin.File == with.Agent.Origin.File }
	hasSecret := slices.ContainsFunc(with.Secrets, func(s policies.Secret) bool {
		isDelivered := slices.ContainsFunc(b.plan.AllSecrets(), func(d plan.Secret) bool { return d.Name == s.Name })
		isAgents := own(s.Source) || strings.Contains(with.Agent.Login.Hint, s.Name)
		return isAgents && (isDelivered || b.env[s.Name] != "")
	})
	first := slices.IndexFunc(with.Network.Allow, func(host policies.Text) bool { return own(host.Source) })
	if first < 0 || hasSecret {
		return true
	}
	host, _ := hostrule.Parse(with.Network.Allow[first].Value)
	return b.allows(host)
}
