package rules

import (
	"path/filepath"
	"slices"
	"strings"
)

// DefaultHide is how `sbxctl explain` shows the names that IsSecretName matches.
var DefaultHide = []string{"**/.env", "**/.env.*", "**/.npmrc", "**/.pypirc", "**/.netrc"}

// Templates are the extensions of example files, which are not hidden.
var Templates = []string{".example", ".sample", ".template", ".tmpl", ".tpl", ".dist"}

// dependencyFolders hold other people's code. They are large, and are neither searched for secrets nor watched.
var dependencyFolders = []string{"node_modules", "bower_components", "site-packages", ".venv"}

// DefaultProtect lists what the user's tools run automatically. It applies at the top of each writable folder. The
// hooks and configuration of every repository are protected too.
var DefaultProtect = []string{
	// Managers of git's hooks.
	".husky", ".githooks", ".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml", ".lefthook",
	".lefthook-local", "{,.}lefthook{,-local}.{yml,yaml,toml,json,jsonc}",
	".config/lefthook{,-local}.{yml,yaml,toml,json,jsonc}",
	// What a shell loads on entering the folder.
	".envrc", ".envrc.{local,private}", "{,.}mise{,.*}.toml", ".miserc{,.*}.toml", ".mise", "mise/config{,.*}.toml",
	"mise/conf.d", ".config/mise", ".config/mise{,.*}.toml",
	// Editors.
	".vscode", ".idea", ".cursor",
	// Agents.
	".claude", ".mcp.json", ".codex", ".agents", ".gemini", ".opencode", "opencode.json", "opencode.jsonc", "tui.json",
	"tui.jsonc", ".aider.conf.yml", ".github/hooks", ".github/copilot", ".github/agents", ".github/extensions",
	".github/mcp.json", ".github/lsp.json",
}

// Worktrees is the folder in which Claude Code keeps checkouts of the project. Nothing runs what is in it, so each
// checkout is protected like the project itself, and not as a whole.
const Worktrees = ".claude/worktrees"

// policyDepth is how many levels below a writable folder a plan.RepoFile is protected strictly.
const policyDepth = 2

// IsSecretName reports whether a file with this name is hidden by default. A folder is not: one named .env is a
// Python virtual environment.
func IsSecretName(name string) bool {
	if name == ".env" || name == ".npmrc" || name == ".pypirc" || name == ".netrc" {
		return true
	}
	return strings.HasPrefix(name, ".env.") && !slices.Contains(Templates, strings.ToLower(filepath.Ext(name)))
}

// InDependencies reports whether a relative path is, or lies in, a folder of dependencies.
func InDependencies(rel string) bool {
	for name := range strings.SplitSeq(rel, "/") {
		if slices.Contains(dependencyFolders, name) {
			return true
		}
	}
	return false
}
