package gateway

import (
	"bytes"
	"io"
	"net/http"
	"sync"

	"sbx/internal/gateway/gitpush"
	"sbx/internal/gateway/verdict"
)

// maxHeldBodies limits the requests of which up to gitpush.MaxHead is in memory. Others wait their turn.
const maxHeldBodies = 8

// push is a request under git rules.
type push struct {
	server  *httpServer
	request *http.Request
	rules   verdict.Pushes
	// repository is "" if the request names none.
	repository string
	// body is nil unless a part of it was read.
	body *heldBody
	// commands is nil unless they were read. complete says whether all of them were.
	commands *gitpush.Commands
	complete bool
}

// check returns v unless the git rules forbid the request. The caller must call release afterwards.
func (p *push) check(v verdict.Verdict) verdict.Verdict {
	var found bool
	if p.rules, found = p.server.rules.current().Pushes(p.server.target); !found {
		return v
	}
	var kind gitpush.Kind
	kind, p.repository = gitpush.Classify(p.request)
	switch kind {
	case gitpush.Irregular:
		return p.rules.Unreadable("a push with an unusual method, path or query", v)
	case gitpush.WebDAV:
		return p.rules.Unreadable("WebDAV, or any other write to a repository's files,", v)
	case gitpush.Discovery, gitpush.LFSWrite:
		return p.rules.Repository(p.repository, v)
	case gitpush.LFSBatch:
		upload := p.rules.Repository(p.repository, v)
		if upload != v && !p.isEncoded() && p.request.URL.RawQuery == "" && gitpush.OnlyDownloads(p.hold()) {
			return v
		}
		return upload
	case gitpush.Push:
		return p.checkCommands(p.rules.Repository(p.repository, v))
	case gitpush.Unrelated:
	}
	return v
}

func (p *push) checkCommands(v verdict.Verdict) verdict.Verdict {
	switch {
	case !v.Allowed():
		return v
	case p.isEncoded(): // git compresses only the requests of a fetch
		return p.rules.Unreadable("a push with a compressed body", v)
	case !p.rules.LimitsRefs(p.repository):
		return v
	}
	var err error
	p.commands, err = gitpush.ReadCommands(p.hold())
	p.complete = err == nil
	if err != nil {
		return p.rules.AnyRef(p.repository, "a push with "+err.Error(), v)
	}
	for _, ref := range p.commands.Refs {
		if v = p.rules.Ref(p.repository, ref, v); !v.Allowed() {
			return v
		}
	}
	if p.commands.Merges() {
		return p.rules.AnyRef(p.repository, "a push option that merges into another branch", v)
	}
	return v
}

// isEncoded also finds Content_Encoding, which is the same variable to a CGI program such as git-http-backend.
func (p *push) isEncoded() bool {
	for name := range p.request.Header {
		if foldHeader(name) == "content-encoding" {
			return true
		}
	}
	return false
}

// hold returns the request's body for reading. What is read is still sent to the server.
func (p *push) hold() io.Reader {
	turns := p.server.heldBodies
	select {
	case turns <- struct{}{}:
	case <-p.server.ctx.Done():
		return http.NoBody
	}
	p.body = &heldBody{ReadCloser: p.request.Body, release: sync.OnceFunc(func() { <-turns })}
	p.request.Body = p.body
	return io.TeeReader(p.body.ReadCloser, &p.body.head)
}

func (p *push) release() {
	if p.body != nil {
		p.body.release()
	}
}

// refuse answers in git's protocol, and reports whether it could. git does not print the body of an error status.
func (p *push) refuse(w http.ResponseWriter, v verdict.Verdict) bool {
	if p.commands == nil {
		return false
	}
	refused := func(ref string) bool { return p.rules.Ref(p.repository, ref, verdict.Verdict{}).Denied() }
	response := p.commands.Refusal(forbidden(p.server.target, v).text, p.complete, refused)
	if response == nil {
		return false
	}
	// git reads the response only once it has sent the whole pack.
	_, _ = io.Copy(io.Discard, p.body.ReadCloser)
	w.Header().Set("Content-Type", gitpush.ResultType)
	_, _ = w.Write(response)
	return true
}

// heldBody is a request's body whose start has been read already.
type heldBody struct {
	io.ReadCloser
	head bytes.Buffer
	// release gives up the body's place among maxHeldBodies.
	release func()
}

func (b *heldBody) Read(into []byte) (int, error) {
	if b.head.Len() == 0 {
		return b.ReadCloser.Read(into)
	}
	n, err := b.head.Read(into)
	if b.head.Len() == 0 {
		b.head = bytes.Buffer{}
		b.release()
	}
	return n, err
}
