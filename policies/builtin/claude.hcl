# Claude Code
agent "claude" {
  command = ["claude"]

  filesystem {
    read = [
      "/etc/claude-code",
      "~/.claude/CLAUDE.md", "~/.claude/rules", "~/.claude/commands", "~/.claude/agents", "~/.claude/skills",
      "~/.claude/output-styles", "~/.claude/hooks", "~/.claude/keybindings.json",
      "~/.claude/statusline.sh", "~/.claude/statusline-command.sh",
    ]
  }

  settings "~/.claude/settings.json" {
    omit = [
      "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "otelHeadersHelper", "mcpServers", "enabledPlugins",
    ]
  }

  network {
    allow = ["api.anthropic.com", "platform.claude.com", "claude.ai", "claude.com"]
    quiet = [
      "downloads.claude.ai", "mcp-proxy.anthropic.com", "*.datadoghq.com", "*.sentry.io",
      "raw.githubusercontent.com",
    ]
  }

  env {
    set = {
      DISABLE_AUTOUPDATER                                  = "1"
      CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL = "1"
    }
  }

  secret "ANTHROPIC_API_KEY" {
    hosts  = ["api.anthropic.com"]
    header = "x-api-key"
  }

  secret "CLAUDE_CODE_OAUTH_TOKEN" {
    hosts = ["api.anthropic.com"]
  }

  login {
    files = ["~/.claude/.credentials.json"]
    hint  = <<-EOT
      store a key with `sbxctl secret set PROJECT ANTHROPIC_API_KEY`; or for a subscription run `claude setup-token`
        and then `sbxctl secret set --default CLAUDE_CODE_OAUTH_TOKEN`; or log in here with /login
    EOT
  }

  # If there is a key, skip the onboarding screens and mark the key as approved.
  setup = <<-EOT
    [ -n "$ANTHROPIC_API_KEY$CLAUDE_CODE_OAUTH_TOKEN" ] || exit 0
    umask 077
    grep -qs '"' .claude.json || echo '{"numStartups": 0}' > .claude.json
    add() { grep -q "\"$1\"" .claude.json || sed -i "0,/{/s//{\"$1\": $2, /" .claude.json; }
    add hasCompletedOnboarding true
    ending=$(printf %s "$ANTHROPIC_API_KEY" | tail -c 20 | tr -cd 'A-Za-z0-9_-')
    [ -z "$ending" ] || add customApiKeyResponses "{\"approved\": [\"$ending\"], \"rejected\": []}"
  EOT
}
