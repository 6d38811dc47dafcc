# Changes to the files that your tools run automatically never reach the host, even if they are staged or committed.
# git inside the sandbox may then refuse to check out or remove them.
preset "strict" {
  filesystem {
    protect = [
      ".husky", ".githooks", ".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml", ".lefthook",
      ".lefthook-local", "{,.}lefthook{,-local}.{yml,yaml,toml,json,jsonc}",
      ".config/lefthook{,-local}.{yml,yaml,toml,json,jsonc}", ".envrc", ".envrc.{local,private}",
      "{,.}mise{,.*}.toml", ".miserc{,.*}.toml", ".mise", "mise/config{,.*}.toml", "mise/conf.d", ".config/mise",
      ".config/mise{,.*}.toml", ".vscode", ".idea", ".cursor", ".claude", ".mcp.json", ".codex", ".agents", ".gemini",
      ".opencode", "opencode.json", "opencode.jsonc", "tui.json", "tui.jsonc", ".aider.conf.yml", ".github/hooks",
      ".github/copilot", ".github/agents", ".github/extensions", ".github/mcp.json", ".github/lsp.json",
    ]
  }
}
