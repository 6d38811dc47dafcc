preset "go" {
  detect = ["go.mod", "go.work"]

  network {
    allow = ["proxy.golang.org", "sum.golang.org", "vuln.go.dev"]
    quiet = ["telemetry.go.dev"]

    # The proxy redirects large modules here. Allowing the entire host would allow every bucket.
    http "storage.googleapis.com" {
      methods = ["GET", "HEAD"]
      paths   = ["/proxy-golang-org-prod/**"]
    }
  }

  env {
    pass = ["GOFLAGS", "GOPRIVATE", "GONOSUMDB", "GONOPROXY", "GOTOOLCHAIN", "CGO_ENABLED"]
    set  = { GOBIN = "~/.sbx/bin" } # ~/go/bin belongs to the host and is read-only
  }
}
