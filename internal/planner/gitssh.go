package planner

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sbx/internal/host/sshconfig"
	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/policies"
)

// sshWrapper runs ssh for git. If ssh itself fails, it prints a hint in which $host is the server and its port. git
// recognizes the wrapper by its name, and passes it the options of OpenSSH.
const sshWrapper = `#!/bin/sh
"${GIT_SSH:-ssh}" "$@" && exit
status=$?
if [ $status = 255 ]; then
  host=$(ssh -G "$@" 2> /dev/null | sed -n 's/^hostname \(.*:.*\)/[\1]/p; s/^hostname //p; s/^port /:/p' | tr -d '\n')
%s  printf 'sbx: cannot log in to %%s from the sandbox\nhint: %%s\n' "$host" %s >&2
fi
exit $status
`

const (
	worksOnHost     = "check that it works on the host, with a key that `ssh-add -l` lists"
	sshConfigInside = "/etc/ssh/ssh_config"
	maxSSHServers   = 16
)

// sshOptions are the options of ssh that say which server is meant and how it is recognized.
var sshOptions = []string{"hostname", "port", "user", "hostkeyalias", "stricthostkeychecking"}

// sshCommand makes a failed fetch or push over ssh name the command that lets it work.
func (b *builder) sshCommand(values []gitValue) []git.Setting {
	if b.plan.Network.Mode == plan.ModeNone {
		return nil
	}
	b.generateSSHConfig(values)
	withHost := func(hint string) string {
		if b.plan.Network.Mode == plan.ModeHost {
			return text.Shell(hint)
		}
		return text.Shell(hint+" ") + `"$host"`
	}
	hint := withHost("run this on the host, and start again: " + b.allowCommand("--use", "ssh-agent"))
	switch {
	case b.hasSSHAgent() && b.plan.Network.Mode == plan.ModeHost:
		hint = text.Shell(worksOnHost)
	case b.hasSSHAgent():
		hint = withHost(worksOnHost + "; if the network policy denied it, run this there: " + b.allowCommand())
	case b.uses("ssh-agent"):
		hint = text.Shell(b.sshAgentRemedy())
	}
	const path = generatedDir + "/git/ssh"
	b.generate(path, fromGitConfig, fmt.Appendf(nil, sshWrapper, b.httpsOnlyCase(), hint))
	return []git.Setting{gitSetting("core", "sshcommand", path)}
}

// httpsOnlyCase returns the wrapper's lines for the hosts with a git block, where no grant would make ssh work.
func (b *builder) httpsOnlyCase() string {
	var names []string
	for _, r := range b.policy.GitRules() {
		rule, _ := hostrule.Parse(r.Host)
		names = append(names, rule.Name) // a name or *.name, which is also a pattern for the shell
	}
	if len(names) == 0 || b.plan.Network.Mode != plan.ModeAllowlist {
		return ""
	}
	return `  case ${host%:*} in ` + strings.Join(names, "|") + `)
    echo "hint: a git rule allows only HTTPS to this host; replace the remote's URL with https://${host%:*}/..." >&2
    exit $status
  esac
`
}

// sshAgentRemedy says how to give an ssh agent to a sandbox that has none.
func (b *builder) sshAgentRemedy() string {
	if b.uses("ssh-agent") {
		return "run `eval \"$(ssh-agent)\"; ssh-add` on the host, and start again from that shell"
	}
	return "run `" + b.allowCommand("--use", "ssh-agent") + "` on the host, and start again"
}

// generateSSHConfig passes on what ~/.ssh/config says about the servers of the repository's remotes, and of no others.
func (b *builder) generateSSHConfig(values []gitValue) {
	var settings []git.Setting
	for _, v := range everyGitValue(values) {
		settings = append(settings, v.Setting)
	}
	read := func(path string) []byte { return b.load(b.host.find(path)) }
	var config string
	seen := map[string]bool{}
	for _, server := range git.SSHServers(settings) {
		if seen[server.Host] || len(seen) == maxSSHServers {
			continue
		}
		seen[server.Host] = true
		if options := b.sshOptionsOf(server.Host, sshconfig.Lookup(b.home.real, server.Host, read)); options != "" {
			config += sshLine("Host", server.Host) + options
		}
	}
	copied := func(path policies.Text) bool { return plan.Under(sshConfigInside, path.Value) }
	if config != "" && !b.visible(sshConfigInside) && !slices.ContainsFunc(b.policy.Filesystem.Copy, copied) {
		b.generate(sshConfigInside, fromGitConfig, []byte(config))
	}
}

func (b *builder) sshOptionsOf(alias string, host sshconfig.Host) (lines string) {
	for _, option := range sshOptions {
		if value := host.Get(option, ""); value != "" {
			lines += sshLine(option, value)
		}
	}
	if !b.hasSSHAgent() {
		return lines
	}
	// A public key tells ssh which of the agent's keys to try first, and so which account to use.
	keys := ""
	for _, path := range host["identityfile"] {
		if key := b.publicKey(path); key != "" {
			keys += sshLine("identityfile", b.gitFile([]byte(key+"\n")))
		}
	}
	if keys != "" {
		lines += keys + sshLine("identitiesonly", host.Get("identitiesonly", "no"))
	}
	if host.Get("proxyjump", host.Get("proxycommand", "none")) != "none" {
		b.note("ssh connects to %s directly inside, without the proxy in ~/.ssh/config", text.Line(alias))
	}
	return lines
}

func sshLine(option, value string) string { return option + " " + strconv.Quote(value) + "\n" }

// publicKey returns the public key that belongs to an ssh key file, or "". It never opens a private key file.
func (b *builder) publicKey(path string) string {
	line, _, _ := strings.Cut(string(b.load(b.host.find(strings.TrimSuffix(b.inHome(path), ".pub")+".pub"))), "\n")
	if strings.HasPrefix(line, "ssh-") || strings.HasPrefix(line, "ecdsa-") || strings.HasPrefix(line, "sk-") {
		return strings.TrimSpace(line)
	}
	return ""
}
