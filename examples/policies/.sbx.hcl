# A repository's own policy, to commit in its root directory as .sbx.hcl.
project {
  # These restrict the sandbox, so they apply as soon as the repository is cloned.
  filesystem {
    hide    = ["fixtures/customers"]
    protect = ["scripts/release.sh"]
  }

  # These widen it, so they apply only after each developer has run `sbxctl trust`.
  use = ["python"]

  network {
    allow = ["download.pytorch.org"]
  }
}
