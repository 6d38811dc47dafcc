# GitHub Copilot CLI
agent "copilot" {
  command = ["copilot"]

  filesystem {
    read = [
      "/etc/github-copilot",
      "~/.copilot/copilot-instructions.md", "~/.copilot/instructions", "~/.copilot/agents",
      "~/.copilot/skills", "~/.agents/skills",
    ]
  }

  settings "~/.copilot/settings.json" { omit = ["mcpServers", "trustedFolders"] }

  network {
    allow = ["*.githubcopilot.com", "api.github.com", "github.com"]
    quiet = [
      "copilot-telemetry.githubusercontent.com", "collector.github.com", "default.exp-tas.com",
      "registry.npmjs.org",
    ]
  }

  env {
    set = { COPILOT_AUTO_UPDATE = "false" }
  }

  secret "COPILOT_GITHUB_TOKEN" {
    hosts = ["api.github.com", "*.githubcopilot.com"]
  }

  login {
    files = ["~/.copilot/config.json"]
    hint  = <<-EOT
      store a fine-grained token that has the permission Copilot Requests with
        `sbxctl secret set --default COPILOT_GITHUB_TOKEN`, or log in here with /login
    EOT
  }
}
