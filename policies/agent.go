package policies

import (
	"cmp"
	"slices"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
)

// Agent holds the attributes that an agent block has and a preset lacks.
type Agent struct {
	Name string `json:"name"`
	// Command is the program and its first arguments. It is Name if the block gives none.
	Command []string `json:"command"`
	Setup   string   `json:"setup"`
	// SettingsFiles are files on the host to copy into the project's own home.
	SettingsFiles []SettingsFile `json:"settings"`
	Login         Login          `json:"login"`
	// Providers are the APIs that the agent's settings or variables can point it to.
	Providers  []Provider `json:"-"`
	OwnSandbox OwnSandbox `json:"-"`
	Note       Note       `json:"-"`
	// MovedBy lists the variables that tell the agent to look for a folder elsewhere. Each value is the usual path.
	MovedBy []Variable `json:"-"`
	// SafeEnv is the agent's env.pass before any ceiling. Its copied settings keep these variables.
	SafeEnv []string    `json:"-"`
	Origin  plan.Origin `json:"origin"`
}

// SettingsFile is a settings block. One that a ceiling denies is left out.
type SettingsFile struct {
	// Path is clean and absolute.
	Path string `json:"path"`
	// These are patterns for the file's keys, as described for settings.Places.
	Omit        []string `json:"omit"`
	Env         []string `json:"env"`
	Credentials []string `json:"credentials"`
	Remembered  []string `json:"remembered"`
	Scan        []string `json:"scan"`
	Source
}

// Provider is a provider block. A setting that it names is either $VARIABLE or a pattern for a key of the settings.
type Provider struct {
	Name string
	// When lists settings. If there are any, the block applies only while the first one that is set is true.
	When []string
	// At matches the tables that each define one provider. URL and Key are relative to those.
	At string
	// ChosenBy is the setting that names the provider in use, up to a slash.
	ChosenBy string
	// URL lists the settings that can hold the base URL, or URLs with variables in them. The first that is set counts.
	URL []string
	// SecondURL is like URL, for another API that takes the same key and that the agent can do without.
	SecondURL []string
	// Key lists the settings that hold the key, or refer to its variable. KeyVariable holds only a variable's name.
	Key         []string
	KeyVariable string
	// Reference is how Key refers to the variable NAME, if it can.
	Reference string
	// Secrets are sent to the URL's host instead of their usual hosts.
	Secrets []string
	// Usual gives the secret for each of the tables in At that the agent knows by name.
	Usual []Variable
	// Hint says how to get a key.
	Hint string
	Source
}

// Note is a note block, which says how the agent is told about its sandbox. In a value, NOTE_TEXT stands for the note,
// and NOTE_PATH for a file that holds it.
type Note struct {
	// Append lists files of instructions. The note is added to the first that sbx can cover or create.
	Append []string
	// Replaces is a file that the agent no longer reads once that one exists.
	Replaces string
	// Files are more files to create. Each name is a path.
	Files []Variable
	Env   []Variable
	// Unless lists settings, as in Provider, that the note would take the place of.
	Unless []string
}

// OwnSandbox is an own_sandbox block.
type OwnSandbox struct {
	// When is as in Provider, and says that the agent's own sandbox is on.
	When []string
	// Hint says what to do then. If it is empty, nested = true makes it work.
	Hint string
}

// Login is a login block.
type Login struct {
	// Files are clean, absolute paths in the sandbox. The agent is logged in if any of them exists.
	Files []string `json:"files"`
	// Private are more files and folders on the host that hold tokens or other projects' data.
	Private []string `json:"-"`
	// Hint says how to get a key or a login.
	Hint string `json:"hint"`
}

// Private lists the agent's paths on the host that sbx must never mount by itself.
func (a *Agent) Private() []string {
	paths := slices.Concat(a.Login.Files, a.Login.Private)
	for _, file := range a.SettingsFiles {
		paths = append(paths, file.Path)
	}
	return paths
}

// CheckAgent refuses a name that does not belong to an agent.
func (c *Catalog) CheckAgent(name string) error {
	found, problems := c.lookup(definitionKey{name: name})
	if len(problems) > 0 {
		return invalidPolicy(problems...)
	}
	if len(found) == 0 || found[0].block != blockAgent {
		agents := c.Agents()
		return fail.New(fail.NotFound, "there is no agent %.80q%s", name, didYouMean(name, agents)).
			WithHint("the agents are %s; for any other command, leave it out", strings.Join(agents, ", "))
	}
	return nil
}

// addAgent merges the attributes that an agent has and a preset lacks. If the agent extends a built-in one, that one
// has been added first.
func (m *merger) addAgent(def *definition) {
	agent := m.agent(def.name)
	agent.Origin = def.origin
	if len(def.agent.command) > 0 {
		agent.Command = Values(def.agent.command)
	}
	if def.agent.setup.IsSet() {
		agent.Setup = def.agent.setup.Value
	}
	agent.Login.Hint = cmp.Or(def.agent.loginHint.Value, agent.Login.Hint)
	if len(def.agent.ownSandbox.When) > 0 {
		agent.OwnSandbox = def.agent.ownSandbox
	}
	if note := def.agent.note; note != nil {
		agent.Note = m.expandNote(*note)
	}
	agent.SafeEnv = append(agent.SafeEnv, Values(def.settings.Env.Pass)...)
	agent.Providers = append(agent.Providers, def.agent.providers...)
	agent.Providers = lastOfEach(agent.Providers, func(p Provider) string { return p.Name })
	agent.Login.Files = append(agent.Login.Files, m.agentPaths(def.agent.loginFiles...)...)
	agent.Login.Private = append(agent.Login.Private, m.agentPaths(def.agent.private...)...)
	for _, v := range def.agent.movedBy {
		for _, path := range m.agentPaths(Text{Value: v.Value}) {
			agent.MovedBy = append(agent.MovedBy, Variable{v.Name, path, v.Source})
		}
	}
	for _, file := range def.agent.files {
		for _, path := range m.agentPaths(Text{Value: file.Path}) {
			file.Path = path
			if m.checker.AgentSettings(setting.New(path, file.Source)) {
				agent.addSettingsFile(file)
			}
		}
	}
}

func (m *merger) expandNote(written Note) Note {
	note := Note{Env: written.Env, Unless: written.Unless}
	for _, path := range written.Append {
		note.Append = append(note.Append, m.agentPaths(Text{Value: path})...)
	}
	if written.Replaces != "" {
		note.Replaces = strings.Join(m.agentPaths(Text{Value: written.Replaces}), "")
	}
	for _, file := range written.Files {
		for _, path := range m.agentPaths(Text{Value: file.Name}) {
			note.Files = append(note.Files, Variable{path, file.Value, file.Source})
		}
	}
	return note
}

// agentPaths expands paths, and skips those with a variable that is not set.
func (m *merger) agentPaths(list ...Text) (paths []string) {
	for _, entry := range list {
		if path, err := m.catalog.expanderFor(m.policy.Project).Path(entry.Value); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// addSettingsFile adds a block, or replaces the one for the same path. A block that does not say where credentials can
// be takes that from the block that it replaces, or else looks for them everywhere.
func (a *Agent) addSettingsFile(file SettingsFile) {
	at := slices.IndexFunc(a.SettingsFiles, func(f SettingsFile) bool { return f.Path == file.Path })
	if at < 0 {
		at = len(a.SettingsFiles)
		a.SettingsFiles = append(a.SettingsFiles, SettingsFile{
			Env: []string{"**.{env,environment}"},
			Credentials: []string{
				"**.{key,*[_-]key,*apikey,*token,*secret,*password,*passwd,*credential,*credentials,*_pat}",
				"**.{authorization,cookie}", "**.{*headers,*keys,credentials}.**",
			},
			Scan: []string{"**"},
		})
	}
	if old := a.SettingsFiles[at]; len(file.Env)+len(file.Credentials)+len(file.Remembered)+len(file.Scan) == 0 {
		file.Env, file.Credentials, file.Remembered, file.Scan = old.Env, old.Credentials, old.Remembered, old.Scan
	}
	a.SettingsFiles[at] = file
}

// agent returns the policy's entry for an agent, and creates it if necessary.
func (m *merger) agent(name string) *Agent {
	at := slices.IndexFunc(m.policy.Agents, func(a Agent) bool { return a.Name == name })
	if at < 0 {
		at = len(m.policy.Agents)
		agent := Agent{Name: name, Command: []string{name}, Login: Login{Files: []string{}}}
		m.policy.Agents = append(m.policy.Agents, agent)
	}
	return &m.policy.Agents[at]
}
