package planner

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/planner/settings"
	"sbx/internal/workspace/safefs"
	"sbx/policies"
)

// agentSettings is what the user has set up for one agent.
type agentSettings struct {
	*policies.Agent
	// files are those that exist, in the order in which they override each other.
	files     []*settingsFile
	providers []*Provider
}

// settingsFile is one of an agent's settings files on the host.
type settingsFile struct {
	policies.SettingsFile
	resolved
	format  settings.Format
	content *settings.Value
	// direct is true if the sandbox sees the host's file, and so needs no copy.
	direct bool
}

// readAgentSettings reads the settings of each agent. A file that cannot be read stops the start, because the agent
// would run without the rules in it.
func (b *builder) readAgentSettings() error {
	for i := range b.policy.Agents {
		agent := &agentSettings{Agent: &b.policy.Agents[i]}
		for _, move := range agent.MovedBy {
			if dir := b.onHost(move.Value); b.req.DryRun && dir != move.Value {
				const format = "because of $%s, %s's files in %s are taken from %s"
				b.note(format, move.Name, agent.Name, b.short(move.Value), dir)
			}
		}
		for _, block := range agent.SettingsFiles {
			file, err := b.readSettings(block)
			switch {
			case err != nil && !file.direct:
				const format = "%s would run without your settings, because sbx cannot read %s: %v"
				return fail.New(fail.InvalidPolicy, format, agent.Name, b.short(b.onHost(block.Path)), err).
					WithHint("correct that file, or move it away")
			case err == nil && file.exists:
				agent.files = append(agent.files, file)
			}
		}
		b.agents = append(b.agents, agent)
	}
	return nil
}

func (b *builder) readSettings(block policies.SettingsFile) (file *settingsFile, err error) {
	file = &settingsFile{SettingsFile: block, direct: b.visible(b.inRealHome(block.Path))}
	if file.resolved, err = b.resolveMoved(block.Path); err != nil || !file.exists {
		return file, err
	}
	if file.isDir() { // such as a virtual environment named .env, which the agent does not read either
		file.exists = false
		return file, nil
	}
	if err := b.checkSource(plan.Read, file.resolved, plan.Origin{}); err != nil {
		return file, err
	}
	if !file.isFile() || b.host.attackerControlled(file.resolved) {
		return file, errors.New("it is not a plain file, or lies behind a symlink that a sandbox could have made")
	}
	data, err := file.read()
	if err != nil {
		return file, err
	}
	if file.format, err = settings.FormatOf(block.Path); err != nil {
		return file, err
	}
	file.content, err = file.format.Parse(data)
	return file, err
}

// cleanSettings takes the credentials out of a file's content, names what it took, and mounts what the rest needs.
func (b *builder) cleanSettings(agent *agentSettings, file *settingsFile) {
	cleaner := settings.Cleaner{
		Places: settings.Places{
			Omit: file.Omit, Env: file.Env, Credentials: file.Credentials, Remembered: file.Remembered, Scan: file.Scan,
		},
		Safe:       func(name string) bool { return b.isSafeVariable(agent, name) },
		Substitute: func(path settings.Path) string { return b.substituteKey(agent, path) },
	}
	cleaner.Clean(file.content)
	if !file.direct {
		b.nameChanges(file, cleaner.Changes)
	}
	if b.host.sandboxWritable(file.real) {
		if !b.writable(file.real) && len(cleaner.Texts) > 0 {
			b.leaveOut("any files that %s refers to, because a sandbox could have written it", b.short(file.real))
		}
		return
	}
	for _, setting := range cleaner.Texts {
		for _, path := range b.showReferences(setting, filepath.Dir(file.Path), plan.Origin{File: b.short(file.Path)}) {
			if plan.Under(path, b.home.real) && !b.holdsCredentials(b.host.find(path)) {
				b.leaveOut("%s, which a command in %s names; `--read` gives it to the sandbox",
					b.short(path), b.short(file.Path))
			}
		}
	}
}

// isSafeVariable reports whether a variable may stay in copied settings. One that is a secret goes in any case, so
// that it does not override the secret.
func (b *builder) isSafeVariable(agent *agentSettings, name string) bool {
	return !b.deliversSecret(name) &&
		matchesAnyName(slices.Concat(agent.SafeEnv, policies.Values(b.policy.Env.Pass)), name)
}

func (b *builder) deliversSecret(name string) bool {
	return slices.ContainsFunc(b.plan.AllSecrets(), func(s plan.Secret) bool { return s.Name == name })
}

func (b *builder) nameChanges(file *settingsFile, changes []settings.Change) {
	reasons := [...]string{
		settings.Omitted:    "each project has its own; `sbxctl import` brings in MCP servers and plugins",
		settings.Variable:   "not known to be safe; name it in env.pass to keep it",
		settings.Credential: "a credential",
		settings.Permission: "a permission that may hold a credential",
		settings.PartOfText: "only the credential in it",
	}
	// A variable for which the sandbox gets a secret is not missing, and env.pass would not bring it back.
	changes = slices.DeleteFunc(slices.Clone(changes), func(c settings.Change) bool {
		return c.Why == settings.Variable && b.deliversSecret(c.Path[len(c.Path)-1])
	})
	for why, reason := range reasons {
		var keys []string
		for _, change := range changes {
			if int(change.Why) == why {
				keys = append(keys, change.Path.String())
			}
		}
		if len(keys) > 0 {
			b.leaveOut("%s in %s (%s)", strings.Join(keys, ", "), b.short(b.onHost(file.Path)), reason)
		}
	}
}

// copySettings gives the sandbox a file's cleaned content. In the own home, it merges the host's changes since the
// last copy with what the agent has saved there.
func (b *builder) copySettings(file *settingsFile) error {
	fresh, err := file.format.Encode(file.content)
	if err != nil {
		return err
	}
	target := b.inRealHome(file.Path)
	name, inHome := strings.CutPrefix(target, b.home.real+"/")
	switch {
	case !inHome:
		b.generate(target, b.short(file.Path), fresh)
		return nil
	case b.req.DryRun || !b.inOwnHome(target):
		return nil
	}
	// lastCopy holds the settings as they were last copied. It is outside the own home, where no sandbox can change it.
	lastCopy := fmt.Sprintf("%s/settings.v1/%x", filepath.Dir(b.ownHome), sha256.Sum256([]byte(name)))
	ownCopy := filepath.Join(b.ownHome, name)
	last, _ := safefs.Plain.Read(lastCopy, 2*maxFileSize)
	saved, err := safefs.Plain.Read(ownCopy, 2*maxFileSize)
	if err == nil && slices.Equal(last, fresh) {
		return nil
	}
	merged := fresh
	if own, _ := file.format.Parse(saved); own != nil && len(saved) > 0 {
		base, _ := file.format.Parse(last)
		for _, key := range settings.Replaced(base, file.content, own) {
			b.note("%s in %s has changed on the host, and replaces what was saved inside",
				text.Line(cmp.Or(key.String(), "everything")), b.short(file.Path))
		}
		merged, err = file.format.Encode(settings.Merge(base, file.content, own))
		if err != nil {
			return err
		}
	}
	if err := writePrivate(ownCopy, merged); err != nil {
		top, _, _ := strings.Cut(name, "/")
		return fail.New(fail.Failed, "cannot copy %s into the project's home: %v", b.short(file.Path), err).
			WithHint("if a sandbox has put a symlink in the way, remove it: look at %s",
				text.Shell(filepath.Join(b.ownHome, top)))
	}
	return writePrivate(lastCopy, fresh)
}

// inRealHome rewrites a path below $HOME as one below the home's real path.
func (b *builder) inRealHome(path string) string {
	if name, inHome := strings.CutPrefix(path, b.env["HOME"]+"/"); inHome {
		return filepath.Join(b.home.real, name)
	}
	return path
}

// setting is the value of one of an agent's settings or variables.
type setting struct {
	text string
	// from says where the user has set it.
	from string
	// untrusted is true if a sandbox or a repository could have chosen it.
	untrusted bool
	// onlyOnHost is true for a variable that does not reach the sandbox.
	onlyOnHost bool
}

// lookup returns the first of the named settings that has a value. A name is $VARIABLE, or a pattern for a key.
func (b *builder) lookup(agent *agentSettings, files []*settingsFile, names ...string) setting {
	for _, name := range names {
		variable, isVariable := strings.CutPrefix(name, "$")
		for _, file := range slices.Backward(files) {
			if value := file.find(name); value != "" {
				return setting{
					text: value, from: variable + " in " + b.short(b.onHost(file.Path)),
					untrusted:  b.host.sandboxWritable(file.real),
					onlyOnHost: isVariable && !file.direct && !b.isSafeVariable(agent, variable),
				}
			}
		}
		if value := cmp.Or(b.env[variable], b.req.getenv(variable)); isVariable && value != "" {
			inside, passed := b.env[variable]
			if passed && inside == "" {
				continue
			}
			byRepository := func(v policies.Variable) bool {
				return v.Name == variable && v.Layer == policies.LayerRepo
			}
			return setting{value, name, slices.ContainsFunc(b.policy.Env.Set, byRepository), !passed}
		}
	}
	return setting{}
}

func (file *settingsFile) find(name string) (text string) {
	variable, isVariable := strings.CutPrefix(name, "$")
	if !isVariable {
		for _, value := range file.content.Find(name) {
			text = cmp.Or(value.Text, "true") // a table switches something on, too
		}
		return text
	}
	for _, pattern := range file.Env {
		for _, table := range file.content.Find(pattern) {
			if value := table.Get(variable); value != nil {
				text = value.Text
			}
			for _, entry := range append(slices.Clip(table.Children), table) {
				if value, found := strings.CutPrefix(entry.Text, variable+"="); found && table.Kind != settings.Table {
					text = value
				}
			}
		}
	}
	return text
}

func (s setting) isTrue() bool {
	return !slices.Contains([]string{"", "0", "false", "no", "off", "null"}, strings.ToLower(s.text))
}
