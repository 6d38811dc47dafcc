# git over ssh and signed commits. The keys stay in ssh-agent, but the sandbox can use all of them.
preset "ssh-agent" {
  filesystem {
    read = ["/etc/ssh/ssh_known_hosts"]
    copy = ["~/.ssh/known_hosts"]
  }

  network {
    allow        = ["github.com:22", "ssh.github.com:443", "gitlab.com:22", "bitbucket.org:22", "codeberg.org:22"]
    host_sockets = ["$SSH_AUTH_SOCK"]
  }

  env {
    pass = ["SSH_AUTH_SOCK"]
  }
}
