package policies

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
	"sbx/internal/model/text"
	"sbx/policies/ceiling"
)

// From says where a secret's value is read at each start. One of Env, File and Command is set.
type From struct {
	Env string `json:"env,omitempty"`
	// File is a dotenv file. In a Policy it is clean and absolute.
	File string `json:"file,omitempty"`
	// Command starts with a bare name or, in a Policy, an absolute path.
	Command []string `json:"command,omitempty"`
	Source
}

// String leaves out a command's arguments, because messages are logged.
func (f *From) String() string {
	switch {
	case f.Env != "":
		return "$" + f.Env
	case f.File != "":
		return text.Line(f.File)
	}
	return "the command " + text.Shell(f.Command[0])
}

func (f *From) describe() string {
	if len(f.Command) > 0 {
		return "the command " + text.Shell(f.Command...)
	}
	return f.String()
}

// addFromFields adds the from_* attributes of a secret block.
func (d decoder) addFromFields(into **From, known fields) {
	field := func(decode func(node) From) func(node) {
		return func(n node) {
			if d.layer == LayerRepo {
				d.add(n.line, "a repository's %s cannot use %s: put this secret in your own policy", RepoFile, n.name)
				return
			}
			if *into != nil {
				d.add(n.line, "a secret takes one of from_env, from_file and from_command, and line %d has one",
					(*into).Origin.Line)
			}
			from := decode(n)
			from.Source = d.source(n)
			*into = &from
		}
	}
	known["from_env"] = field(func(n node) From {
		name, _ := stringOf(parseVariable).decode(d, n.name, n)
		return From{Env: name.Value}
	})
	known["from_file"] = field(func(n node) From {
		path, _ := stringOf(parsePath).decode(d, n.name, n)
		return From{File: path.Value}
	})
	known["from_command"] = field(func(n node) From {
		var words []Text
		plainText().list(d, &words)(n)
		if err := checkHostCommand(Values(words)); err != nil && n.kind == kindList && len(words) == len(n.items) {
			d.add(n.line, "%v", err)
		}
		return From{Command: Values(words)}
	})
}

func checkHostCommand(words []string) error {
	if len(words) == 0 || words[0] == "" {
		return errors.New(`from_command needs a program: write one such as ["gh", "auth", "token"]`)
	}
	program := words[0]
	switch {
	case strings.HasPrefix(program, "/") || strings.HasPrefix(program, "~/"):
	case strings.ContainsAny(program, " \t"):
		return errors.New(`from_command runs no shell: write each word by itself, as in ["gh", "auth", "token"]`)
	case strings.Contains(program, "/"):
		return fmt.Errorf("%.100q is relative, but from_command runs in /: start it with / or ~/", program)
	}
	return nil
}

// expand returns a copy in which the file is absolute, and so is each word of the command that starts with ~/.
func (f From) expand(e setting.Expander) (_ *From, err error) {
	if f.File != "" {
		e.Top = "" // a file of secrets is not in git, so only the project's own directory has it
		f.File, err = e.Path(f.File)
	}
	f.Command = slices.Clone(f.Command)
	for i, word := range f.Command {
		if strings.HasPrefix(word, "~/") {
			f.Command[i] = e.Home + word[1:]
		}
	}
	return &f, err
}

// permitted checks a From, which may be nil, against the ceilings' env.pass and filesystem.deny.
func (f *From) permitted(checker *ceiling.Checker) bool {
	switch {
	case f == nil:
		return true
	case f.Env != "":
		return checker.SecretVariable(setting.New(f.Env, f.Source))
	case f.File != "":
		return checker.SecretFile("from_file", setting.New(f.File, f.Source))
	}
	return !slices.ContainsFunc(f.Command[1:], func(word string) bool {
		return strings.HasPrefix(word, "/") && !checker.SecretFile("from_command", setting.New(word, f.Source))
	})
}

// combineSecrets returns the secret blocks of a layer as they apply after the earlier ones. A block normally replaces
// one of the same name, but where a value comes from and how it is delivered may be written in different layers.
func (m *merger) combineSecrets(blocks []Secret) (combined []Secret) {
	for _, block := range blocks {
		earlier, known := m.secrets[block.Name]
		switch {
		case !block.From.permitted(m.checker):
			continue
		case block.onlyFrom && known:
			block = m.withFromOf(earlier, block)
		case earlier.Exclusive && (block.Layer == LayerPreset || block.Layer == LayerAgent):
			continue
		case block.From != nil || earlier.From == nil || !block.Layer.Optional():
		case earlier.onlyFrom:
			block.From, block.onlyFrom = earlier.From, true
		default:
			continue // a preset or an agent must not send the value anywhere but where the user said
		}
		combined = append(combined, block)
	}
	return combined
}

// withFromOf returns the earlier block with the later one's From. It stays its own layer's, so that an agent's key
// still follows a provider's base URL. If a ceiling has left it out, the later block is what asks for it again.
func (m *merger) withFromOf(earlier, later Secret) Secret {
	if !slices.ContainsFunc(m.policy.Secrets, func(s Secret) bool { return s.Source == earlier.Source }) {
		earlier.Source = later.Source
	}
	earlier.onlyFrom = earlier.From == nil || earlier.onlyFrom
	earlier.From = later.From
	return earlier
}

// rememberSecrets keeps blocks for combineSecrets.
func (m *merger) rememberSecrets(blocks []Secret) {
	for _, block := range blocks {
		m.secrets[block.Name] = block
	}
}

// repositorySecrets is combineSecrets for the blocks of a repository's file, and of the presets and agents that only
// it uses. They can neither bring in a From nor say what becomes of one, and no later block builds on them.
func (m *merger) repositorySecrets(blocks []Secret) (kept []Secret) {
	for _, block := range blocks {
		m.policy.repositorySecrets = append(m.policy.repositorySecrets, block.Name)
		if block.From != nil {
			const format = "the secret %s is read from %s, so a repository's %s cannot use this preset or agent: " +
				"add it to `use` in your own policy"
			message := fmt.Sprintf(format, block.Name, block.From, RepoFile)
			m.problems = append(m.problems, Problem{block.From.Origin, message})
		} else if earlier := m.secrets[block.Name]; earlier.Exclusive {
			m.policy.keptExclusive = append(m.policy.keptExclusive, block.Name)
		} else if earlier.From == nil {
			kept = append(kept, block)
		}
	}
	return kept
}

func (p *Policy) secretNotes() (notes []string) {
	for _, secret := range p.Secrets {
		if secret.From != nil && slices.Contains(p.repositorySecrets, secret.Name) {
			const format = "left out what %s says about the secret %s, because %s reads it from %s"
			notes = append(notes, fmt.Sprintf(format, RepoFile, secret.Name, secret.From.Origin, secret.From))
		} else if secret.Layer != LayerProject && slices.Contains(p.keptExclusive, secret.Name) {
			const format = "left out what %s says about the secret %s, because %s makes it exclusive"
			notes = append(notes, fmt.Sprintf(format, RepoFile, secret.Name, secret.Origin))
		}
	}
	return notes
}

// HasOnlySource reports whether the secret's block says where the value comes from, and not how to deliver it.
func (s Secret) HasOnlySource() bool { return s.onlyFrom && s.As == plan.AsEnv }
