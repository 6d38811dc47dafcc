preset "node" {
  detect = ["package.json"]

  network {
    allow = ["registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com", "nodejs.org"]
  }

  env {
    set = {
      NPM_CONFIG_PREFIX = "~/.sbx" # npm's default prefix belongs to the host and is read-only
      PNPM_HOME         = "~/.sbx/bin"
    }
  }
}
