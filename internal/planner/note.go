package planner

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/host/containers"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/safefs"
	"sbx/policies"
)

// FromNote is the origin of the files that tell an agent about its sandbox.
const FromNote = "note for the agent"

const (
	notePath = generatedDir + "/note.md"
	// maxListed keeps the note short, since it is part of every request to the model.
	maxListed = 20
)

//go:embed note.md
var noteTemplate string

// tellAgents gives each agent a note about the sandbox, in the way that the agent's definition describes.
func (b *builder) tellAgents() error {
	if off := b.policy.AgentNote; len(b.agents) == 0 || (off.IsSet() && !off.Value) {
		return nil
	}
	note := b.describeSandbox()
	b.generate(notePath, FromNote, []byte(note))
	fill := strings.NewReplacer("NOTE_PATH", notePath, "NOTE_TEXT", note)
	for _, agent := range b.agents {
		if b.lookup(agent, agent.files, agent.Note.Unless...).text != "" {
			b.leaveOut("the note that tells %s about its sandbox, which would replace a setting of yours", agent.Name)
			continue
		}
		for _, v := range agent.Note.Env {
			b.setDefault(v.Name, fill.Replace(v.Value))
		}
		for _, file := range agent.Note.Files {
			if target := b.inRealHome(file.Name); b.canCreate(target) {
				b.generate(target, FromNote, []byte(fill.Replace(file.Value)))
			}
		}
		appended := slices.ContainsFunc(agent.Note.Append, func(path string) bool {
			return b.appendNote(path, agent.Note.Replaces, note)
		})
		if len(agent.Note.Append) > 0 && !appended {
			b.leaveOut("the note that tells %s about its sandbox, for which its folders have no place", agent.Name)
		}
	}
	return nil
}

// canCreate reports whether a new file at this path would be in the sandbox's own memory or home.
func (b *builder) canCreate(path string) bool {
	linked := func(m plan.Mount) bool { return m.Kind == plan.Link && plan.Under(path, m.Target) }
	above := plan.MountAt(b.plan.Mounts, path)
	return (above.Kind == "" || above.Source == b.ownHome) && !slices.ContainsFunc(b.plan.Mounts, linked)
}

// appendNote covers a file of instructions with a copy that ends in the note, and reports whether it could. If that
// file would be empty, the copy starts with the one that it replaces.
func (b *builder) appendNote(path, replaces, note string) bool {
	target := b.inRealHome(path)
	if f := b.findMoved(path); f.isFile() && b.visible(f.real) && !b.writable(f.real) {
		target = f.real
	} else if !b.canCreate(target) {
		return false
	}
	own := b.instructions(path)
	if len(own) == 0 && replaces != "" {
		own = b.instructions(replaces)
	}
	if len(own) > 0 {
		own = append(own, "\n\n"...)
	}
	b.generate(target, FromNote, append(own, note...))
	return true
}

// instructions returns what the sandbox would read at a path: the host's file, or else the one in its own home.
func (b *builder) instructions(path string) []byte {
	if f := b.findMoved(path); f.isFile() && b.visible(f.real) {
		return b.load(f)
	}
	name, inHome := strings.CutPrefix(b.inRealHome(path), b.home.real+"/")
	if !inHome {
		return nil
	}
	data, _ := safefs.Plain.Read(filepath.Join(b.ownHome, name), maxFileSize)
	return data
}

func (b *builder) describeSandbox() string {
	files, network := b.policy.Filesystem, b.plan.Network
	var readable []string
	for _, path := range files.Read {
		if !path.Layer.Optional() {
			readable = append(readable, path.Value)
		}
	}
	reach := map[plan.Mode]string{
		plan.ModeNone: "There is no network.",
		plan.ModeHost: "The network is the host's.",
		plan.ModeAllowlist: "Only allowed hosts resolve and connect" + listed(": ", b.hostsToName()) + "." +
			b.describeRequestRules(),
	}[network.Mode]
	if network.Mode != plan.ModeHost {
		reach += " localhost is the sandbox's own: the user cannot open a server here unless its port is published."
	}
	held := "Changes to files that the user's tools run automatically (git hooks, .vscode, .envrc, .mcp.json and the " +
		"like" + listed(", and ", policies.Values(files.Protect)) +
		") work here, but may be held for the user to review."
	if b.plan.Review {
		held = "All your changes are held until the user applies them."
	}
	return fmt.Sprintf(noteTemplate,
		listed("", append([]string{b.dir.real}, policies.Values(files.Write)...)), listed(", ", readable), reach,
		listed(", and ", policies.Values(slices.Concat(files.Hide, b.policy.AlwaysHide))), held, b.describeDocker())
}

// hostsToName puts the hosts of presets and agents last. The list is cut short, and those are the easiest to guess.
func (b *builder) hostsToName() []string {
	var own, usual []string
	for _, host := range b.policy.Network.Allow {
		if host.Layer.Optional() {
			usual = append(usual, host.Value)
		} else {
			own = append(own, host.Value)
		}
	}
	for _, rule := range b.plan.Network.HTTP {
		own = append(own, rule.Host)
	}
	return append(own, usual...)
}

// describeRequestRules names what would otherwise look like a fault of the server's.
func (b *builder) describeRequestRules() (description string) {
	var pushes, requests, exclusive []string
	for _, rule := range b.policy.GitRules() {
		pushes = append(pushes, rule.String())
	}
	for _, rule := range b.policy.CeilingsHTTP() {
		requests = append(requests, rule.Host)
	}
	for _, secret := range b.plan.Injected() {
		if secret.Exclusive {
			exclusive = append(exclusive, secret.Hosts...)
		}
	}
	add := func(start string, names []string) {
		if len(names) > 0 {
			description += listed(start, names) + "."
		}
	}
	add(" git reaches these hosts only over HTTPS, and may push only these repositories and branches: ", pushes)
	add(" Only some methods and paths are allowed on ", slices.Compact(requests))
	add(" No cookie and no credential but the given one may be sent to ", exclusive)
	return description
}

func (b *builder) describeDocker() string {
	switch {
	case b.plan.Containers:
		return "\n- Docker and Compose work, on an engine of the sandbox's own. Containers reach only the files and " +
			"hosts that you do, and their published ports are on localhost. If a hidden file appears or is " +
			"replaced, running containers are stopped: start them again. Changes to volumes " +
			"are never held, and the user cannot undo them."
	case containers.ComposeFile(b.dir.real) != "":
		return "\n- There is no Docker engine. If you need one, tell the user: " + b.howToGetContainers() + "."
	}
	return ""
}

// listed returns the names as Markdown code after a prefix, or "" if there are none.
func listed(prefix string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	var quoted []string
	for _, name := range names[:min(len(names), maxListed)] {
		quoted = append(quoted, "`"+strings.ReplaceAll(text.Line(name), "`", "'")+"`")
	}
	if len(names) > maxListed {
		quoted = append(quoted, "more")
	}
	return prefix + strings.Join(quoted, ", ")
}
