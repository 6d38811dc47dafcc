package gateway

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"sbx/internal/gateway/verdict"
)

// checkRequest decides on one request, and removes the headers that could bypass that decision.
// It also returns the target to log.
func (s *session) checkRequest(r *http.Request) (verdict.Target, verdict.Verdict) {
	policy := s.rules.current()
	v := s.currentVerdict(policy)
	if !v.Allowed() {
		return s.target, v
	}
	if claimed, claim := s.checkHostHeader(r.Host); !claim.Allowed() {
		if !s.openedForTrial {
			return claimed, claim
		}
		v = policy.IfGuarded(s.target, v, claim)
	}
	// A tunnel can lead anywhere, and a trace would echo the headers that the gateway adds.
	switch strings.ToUpper(r.Method) {
	case http.MethodConnect, http.MethodTrace, "TRACK":
		return s.target, verdict.Deny("CONNECT, TRACE and TRACK are not allowed")
	}
	if r.URL.Opaque != "" {
		return s.target, verdict.Deny("the request's target is not a path")
	}
	// After any other upgrade, such as to HTTP/2, further requests would pass unchecked.
	if !isWebSocket(r.Header) {
		r.Header.Del("Upgrade")
	}
	if policy.HasHTTPRules(s.target) || policy.Guarded(s.target) || s.keys.under(policy).For(s.target).HasManaged() {
		removeOverrides(r.Header)
	}
	if policy.HasHTTPRules(s.target) {
		v = policy.Request(s.target, r.Method, pathOf(r))
	}
	return s.target, policy.CeilingsRequest(s.target, r.Method, pathOf(r), v)
}

func (s *session) checkHostHeader(header string) (verdict.Target, verdict.Verdict) {
	if header == "" {
		return s.target, s.initial // HTTP/1.0; the server gets the target as the Host header
	}
	authority := url.URL{Host: header}
	if port := authority.Port(); port != "" && port != strconv.Itoa(int(s.target.Port)) {
		return s.target, verdict.Deny("the Host header names another port")
	}
	return s.checkClaimedHost(authority.Hostname())
}

func isWebSocket(header http.Header) bool {
	upgrades := header["Upgrade"]
	return len(upgrades) == 1 && strings.EqualFold(upgrades[0], "websocket")
}

// foldHeader returns the same for the names that a CGI program cannot tell apart.
func foldHeader(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

// isOverride is true for the headers with which web frameworks let a client replace the method, path or host.
func isOverride(name string) bool {
	switch foldHeader(name) {
	case "x-http-method-override", "x-http-method", "x-method-override",
		"x-original-url", "x-rewrite-url", "x-forwarded-host":
		return true
	}
	return false
}

func removeOverrides(header http.Header) {
	maps.DeleteFunc(header, func(name string, _ []string) bool { return isOverride(name) })
}

// changesMeaning is true for the headers that could turn a request that was checked into another.
func changesMeaning(name string) bool {
	name = foldHeader(name)
	framing := []string{"forwarded", "host", "connection", "upgrade", "transfer-encoding"}
	return isOverride(name) || strings.HasPrefix(name, "content-") || slices.Contains(framing, name)
}

func pathOf(r *http.Request) string { return cmp.Or(r.URL.EscapedPath(), "/") }

// recordRequest logs the method and the path. It never logs the query, a header or the body.
func (s *session) recordRequest(r *http.Request, t verdict.Target, v verdict.Verdict, err error) {
	d := s.entry(kindHTTP, t, v, err)
	d.Method = r.Method
	d.Path = pathOf(r)
	s.book.Record(d)
}
