# A team that shares its setup, and forbids little.
# Install this as /etc/sbx/policy.d/50-team.hcl, owned by root with mode 644.

# Every project starts from these.
defaults {
  network {
    allow = ["artifacts.team.example"]
  }

  env {
    set = { NPM_CONFIG_REGISTRY = "https://artifacts.team.example/npm/" }
  }
}

# A project opts in with use = ["staging"].
preset "staging" {
  network {
    # A name that resolves to a private address needs its range too.
    allow = ["*.staging.team.example", "10.20.0.0/16:443"]
  }

  # Skipped for users who have not stored a value.
  secret "STAGING_TOKEN" {
    hosts = ["api.staging.team.example"]
  }
}

# The same project on every machine. It takes precedence over a user's project of the same name.
project "platform" {
  dir = "~/src/platform"
  use = ["go", "github", "staging"]
}

# With neither users nor groups, a ceiling applies to everyone.
ceiling "keys" {
  message = "Agents never see our keys. Use the ssh-agent preset, or an injected secret."

  filesystem {
    deny = ["~/.aws", "~/.kube", "~/.gnupg"]
  }
}

# Try a rule before enforcing it: the journal shows what it would do.
ceiling "no-host-network" {
  enforce = false

  network {
    modes = ["none", "allowlist"]
  }
}
