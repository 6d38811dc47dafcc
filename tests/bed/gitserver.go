package bed

import (
	"net/http"
	"net/http/cgi"
)

// GitServer serves the repositories below root with git's own server, and lets anyone push to them.
func GitServer(root string) http.Handler {
	backend := &cgi.Handler{
		Path: "/usr/lib/git-core/git-http-backend",
		Env:  []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=ada"},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.TransferEncoding = nil // package cgi refuses a chunked body, which git's server reads to its end
		backend.ServeHTTP(w, r)
	})
}
