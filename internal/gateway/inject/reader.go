package inject

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"time"
)

// holdTimeout is how long the last word is held back when a stream pauses. It is much longer
// than a round trip, so that a client cannot force such a pause by reading slowly.
const holdTimeout = time.Second

// holdSteps divides holdTimeout. The user can stop the gateway for as long as they like, which then ends only one step.
const holdSteps = 20

// Reader masks a stream, even where a secret is split across reads.
//
// It holds back the last word of each read, which might be the start of a secret. It must not check whether the word
// really is one: a client could make the server echo guesses, and learn from the delay which guess was right.
func (s Secrets) Reader(source io.Reader) io.Reader {
	r := &maskingReader{source: source, inWord: inToken}
	for _, secret := range s {
		r.secrets = append(r.secrets, []byte(secret))
		r.overlap = max(r.overlap, len(secret)-1)
		if strings.ContainsFunc(secret, func(c rune) bool { return c > '~' || !inToken(byte(c)) }) {
			r.inWord = func(b byte) bool { return b >= ' ' }
		}
	}
	return r
}

func inToken(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || strings.IndexByte("+/=_.~-", b) >= 0
}

type maskingReader struct {
	source  io.Reader
	secrets [][]byte
	inWord  func(byte) bool
	// overlap is the length of the longest incomplete secret that a read can end with.
	overlap int

	// window[:sent] has been returned, and is kept to find a secret that began in it.
	// window[sent:safe] may be returned. The rest is held back.
	window     []byte
	sent, safe int
	err        error

	buffer []byte
	// reading is not nil while a background read is in progress.
	reading chan readResult
}

type readResult struct {
	size int
	err  error
}

func (r *maskingReader) Read(p []byte) (int, error) {
	if len(r.buffer) == 0 {
		r.buffer = make([]byte, min(len(p), 16<<10))
	}
	for r.sent == r.safe && r.err == nil && len(p) > 0 {
		next, ok := r.next()
		if ok {
			r.add(next)
		} else {
			r.safe = len(r.window)
		}
	}
	n := copy(p, r.window[r.sent:r.safe])
	r.sent += n
	if r.sent < r.safe {
		return n, nil
	}
	return n, r.err
}

// next reads into the buffer. If data is being held back, it returns false after holdTimeout,
// and the read continues in the background.
func (r *maskingReader) next() (readResult, bool) {
	holding := r.safe < len(r.window)
	if !holding && r.reading == nil {
		return r.readSource(), true
	}
	if r.reading == nil {
		reading := make(chan readResult, 1)
		r.reading = reading
		go func() { reading <- r.readSource() }()
	}
	for range holdSteps {
		var expired <-chan time.Time
		if holding {
			expired = time.After(holdTimeout / holdSteps)
		}
		select {
		case next := <-r.reading:
			r.reading = nil
			return next, true
		case <-expired:
		}
	}
	return readResult{}, false
}

func (r *maskingReader) readSource() readResult {
	size, err := r.source.Read(r.buffer)
	return readResult{size, err}
}

// add appends new data to the window, masks it, and decides how much of it is safe to return.
func (r *maskingReader) add(next readResult) {
	drop := min(r.sent, max(0, len(r.window)-r.overlap))
	r.window = append(append(r.window[:0], r.window[drop:]...), r.buffer[:next.size]...)
	r.sent -= drop
	r.err = next.err
	for _, secret := range r.secrets {
		if bytes.Contains(r.window, secret) {
			r.window = bytes.ReplaceAll(r.window, secret, bytes.Repeat([]byte("*"), len(secret)))
		}
	}
	r.safe = len(r.window)
	for !errors.Is(r.err, io.EOF) && r.safe > max(r.sent, len(r.window)-r.overlap) && r.inWord(r.window[r.safe-1]) {
		r.safe--
	}
}
