# Gemini CLI
agent "gemini" {
  command = ["gemini"]

  filesystem {
    read = [
      "/etc/gemini-cli", "~/.gemini/GEMINI.md", "~/.gemini/commands", "~/.gemini/skills", "~/.gemini/agents",
      "~/.agents/skills",
    ]
    copy = ["~/.gemini/policies"] # Gemini writes there
  }

  settings "~/.gemini/settings.json" {
    omit = ["mcpServers", "security.auth", "selectedAuthType"]
  }

  network {
    allow = ["generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com"]
    quiet = ["play.googleapis.com", "www.googleapis.com", "registry.npmjs.org", "github.com", "api.github.com"]
  }

  env {
    pass = ["GOOGLE_CLOUD_PROJECT"]
    set  = { NO_BROWSER = "true" } # log in by pasting a code, which needs no open port
  }

  secret "GEMINI_API_KEY" {
    hosts  = ["generativelanguage.googleapis.com"]
    header = "x-goog-api-key"
  }

  login {
    files = ["~/.gemini/oauth_creds.json", "~/.gemini/gemini-credentials.json"]
    hint  = "store a key with `sbxctl secret set PROJECT GEMINI_API_KEY`, or sign in here with Google"
  }

  setup = <<-EOT
    [ -n "$GEMINI_API_KEY" ] || exit 0
    mkdir -p .gemini
    node -e '
      const fs = require("fs"), file = ".gemini/settings.json";
      const settings = JSON.parse(fs.existsSync(file) && fs.readFileSync(file, "utf8") || "{}");
      ((settings.security ??= {}).auth ??= {}).selectedType ??= "gemini-api-key";
      fs.writeFileSync(file, JSON.stringify(settings, null, 2));
    ' || true # it then asks which way to log in
  EOT
}
