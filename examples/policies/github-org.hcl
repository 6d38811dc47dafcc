# Code may be written only to the GitHub organization acme. Install this in
# /etc/sbx/policy.d. Projects then `use = ["github"]` as usual.
#
# A git block bounds `git push`. The same token can also write files, create
# gists and forks and merge through the API, so the http blocks close that.

ceiling "github" {
  message = "Only the organization acme can be written to."

  network {
    # Without this list, a project could allow any other host and send the code there.
    allow = [
      "github.com", "api.github.com", "codeload.github.com", "lfs.github.com",
      "raw.githubusercontent.com", "objects.githubusercontent.com", "release-assets.githubusercontent.com",
      "github-cloud.githubusercontent.com", "github-cloud.s3.amazonaws.com",
      "api.anthropic.com", "platform.claude.com",
    ]
    host_ports   = []
    host_sockets = []

    git "github.com" {
      push     = ["acme/*"]
      branches = ["agent/**"]
    }

    # The web site's forms can write too. Only git and Git LFS may post.
    http "github.com" { methods = ["GET", "HEAD"] }
    http "github.com" {
      methods = ["POST"]
      paths   = ["/*/*/git-upload-pack", "/*/*/git-receive-pack", "/*/*/info/lfs/**"]
    }
    http "lfs.github.com" { paths = ["/acme/**"] }

    # The REST API can be read, and can open and comment on acme's pull requests:
    #   gh api repos/acme/shop/pulls -f head=agent/fix -f base=main -f title=Fix
    # GraphQL is closed, because a rule cannot tell a query from a mutation. Most
    # of `gh pr` and `gh issue` needs it.
    http "api.github.com" { methods = ["GET", "HEAD"] }
    http "api.github.com" {
      methods = ["POST"]
      paths   = ["/repos/acme/*/pulls", "/repos/acme/*/issues/*/comments"]
    }
  }
}
