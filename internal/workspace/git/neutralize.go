package git

import (
	"slices"
	"strings"
)

// The state of an unfinished rebase, cherry-pick or revert, which --continue acts on.
const (
	rebaseTodo       = "rebase-merge/git-rebase-todo"
	rebaseStrategy   = "rebase-merge/strategy"
	sequencerOptions = "sequencer/opts"
)

// builtinStrategies are git's own merge strategies. For any other NAME, git runs the program git-merge-NAME.
var builtinStrategies = []string{"ort", "recursive", "resolve", "octopus", "ours", "subtree"}

// Neutralize returns text without whatever would make git run a program and is not in base, the user's version of the
// file. name is relative to gitDir. ok is false if text cannot be parsed, or the file has no harmless part to keep.
func Neutralize(gitDir, name, base, text string) (clean string, ok bool) {
	switch name {
	case "config", "config.worktree":
		return restoreKeys(base, text, func(s Setting) bool { return !s.inert(gitDir, name) })
	case rebaseTodo:
		return withoutExec(base, text), true
	case rebaseStrategy:
		// The file is empty while git writes it.
		if text == base || text == "" || slices.Contains(builtinStrategies, strings.TrimSuffix(text, "\n")) {
			return text, true
		}
		return "ort\n", true
	case sequencerOptions:
		return withBuiltinStrategy(base, text)
	}
	return "", false
}

// parseBase treats a version that git could not read either as empty.
func parseBase(text string) *Config {
	config, err := ParseConfig(text)
	if err != nil {
		return &Config{}
	}
	return config
}

// restoreKeys also restores a key that was removed: without core.hooksPath, for example, git runs other hooks.
func restoreKeys(baseText, text string, offends func(Setting) bool) (string, bool) {
	config, err := ParseConfig(text)
	if err != nil {
		return "", false
	}
	base := parseBase(baseText)
	var keys []Key
	for _, setting := range slices.Concat(config.Settings, base.Settings) {
		if offends(setting) {
			keys = append(keys, setting.Key)
		}
	}
	return config.Take(base, keys), true
}

func withBuiltinStrategy(base, text string) (string, bool) {
	config, err := ParseConfig(text)
	if err != nil {
		return "", false
	}
	key := Key{Section: "options", Name: "strategy"}
	allowed := slices.Concat(builtinStrategies, parseBase(base).byKey()[key])
	for _, strategy := range config.byKey()[key] {
		if !slices.Contains(allowed, strategy) {
			return config.Take(&Config{Settings: []Setting{{Key: key, Value: "ort"}}}, []Key{key}), true
		}
	}
	return text, true
}

func withoutExec(base, text string) string {
	allowed := map[string]bool{}
	for line := range strings.Lines(base) {
		if command, isExec := execCommand(line); isExec {
			allowed[command] = true
		}
	}
	var clean strings.Builder
	for line := range strings.Lines(text) {
		if command, isExec := execCommand(line); !isExec || allowed[command] {
			clean.WriteString(line)
		}
	}
	return clean.String()
}

// execCommand returns the command in a line of a todo list. git may rewrite "x" as "exec", and the reverse.
func execCommand(line string) (command string, isExec bool) {
	line = strings.TrimLeft(strings.TrimSuffix(line, "\n"), whitespace)
	end := strings.IndexAny(line+" ", whitespace)
	return strings.TrimLeft(line[end:], " \t"), line[:end] == "exec" || line[:end] == "x"
}
