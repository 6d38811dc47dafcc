# A locked-down company. Install this as /etc/sbx/policy.d/50-company.hcl, owned
# by root with mode 644. `sbxctl explain --user NAME` shows what someone gets.

ceiling "everyone" {
  backends = ["systemd"] # sbxd checks and records each start as root
  message  = "Ask in #dev-security."

  filesystem {
    within  = ["~/src", "/srv/work"]
    deny    = ["~/.ssh", "~/.aws", "/srv/hr"]
    hide    = [".env"]
    protect = [".github/workflows"]
  }

  network {
    modes = ["none", "allowlist"]
    # The most that a project may allow. By itself it allows nothing.
    allow        = ["*.anthropic.com", "platform.claude.com", "*.corp.example", "10.0.0.0/8:443"]
    deny         = ["hr.corp.example"]
    host_sockets = []
  }

  env {
    pass = ["EDITOR", "LC_*"]
  }

  # No key enters a sandbox.
  secrets {
    as = ["inject"]
  }

  limits {
    memory  = "16G"
    runtime = "12h"
  }
}

# Ceilings intersect, so contractors get what both allow.
ceiling "contractors" {
  groups   = ["contractors"]
  nested   = false
  snapshot = true # every run can be undone

  network {
    allow = [
      "*.anthropic.com", "platform.claude.com", "git.corp.example", "artifacts.corp.example", "10.8.0.0/24:443",
    ]
    host_ports = []
  }
}

defaults {
  network {
    allow = ["git.corp.example", "artifacts.corp.example", "10.8.0.0/24:443"]
  }
}

gateway {
  proxy    = "http://proxy.corp.example:3128"
  no_proxy = ["*.corp.example"]
}
