# Changes to the files that your tools run automatically never reach the host, even if they are staged or committed.
# git inside the sandbox may then refuse to check out or remove them.
preset "strict" {
  filesystem {
    protect = [
      ".husky", ".githooks", "lefthook.yml", "lefthook.yaml", ".lefthook.yml", ".lefthook.yaml", "lefthook-local.yml",
      ".lefthook", ".pre-commit-config.yaml", ".envrc", ".vscode", ".idea", ".claude", ".mcp.json", ".codex", ".gemini",
      ".opencode", "opencode.json", "opencode.jsonc", ".aider.conf.yml", ".cursor", ".agents",
    ]
  }
}
