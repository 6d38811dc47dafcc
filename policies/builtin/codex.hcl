# OpenAI Codex
agent "codex" {
  # Codex's background server would copy the entire program into each project's home.
  command = ["codex", "-c", "features.daemon_auto_start=false"]
  nested  = true # for Codex's own sandbox

  filesystem {
    read = ["/etc/codex", "~/.codex/AGENTS.md", "~/.codex/AGENTS.override.md", "~/.codex/prompts", "~/.agents/skills"]
    copy = ["~/.codex/rules", "~/.codex/skills"] # Codex writes to both
  }

  settings "~/.codex/config.toml" {
    omit = ["mcp_servers", "projects", "notice", "cli_auth_credentials_store", "mcp_oauth_credentials_store"]
  }

  network {
    allow = ["api.openai.com", "auth.openai.com", "chatgpt.com"]
    quiet = ["ab.chatgpt.com", "github.com", "api.github.com", "raw.githubusercontent.com"]
  }

  secret "OPENAI_API_KEY" {
    hosts = ["api.openai.com"]
  }

  secret "CODEX_API_KEY" {
    hosts = ["api.openai.com"]
  }

  login {
    files = ["~/.codex/auth.json"]
    hint  = <<-EOT
      store a key with `sbxctl secret set PROJECT OPENAI_API_KEY` (or as CODEX_API_KEY); or for a subscription run
        `sbxctl start PROJECT codex login --device-auth`
    EOT
  }

  # Codex reads its key from auth.json, not from OPENAI_API_KEY. Never write anything but a placeholder there.
  setup = <<-EOT
    mkdir -p .codex
    for key in "$OPENAI_API_KEY" "$CODEX_API_KEY"; do
      case $key in sk-sbx-placeholder-*)
        [ -s .codex/auth.json ] || echo "$key" | codex login --with-api-key > /dev/null 2>&1
      esac
    done
  EOT
}
