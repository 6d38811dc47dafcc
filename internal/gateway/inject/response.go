package inject

import (
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"
)

var errCompressed = errors.New("the response is compressed in a way that cannot be checked for the key")

// LimitCompression changes a request's header so that it offers no compression that MaskResponse cannot undo.
func (s Secrets) LimitCompression(header http.Header) {
	if len(s) == 0 {
		return
	}
	header.Del("Sec-Websocket-Extensions")
	accepted, ok := header["Accept-Encoding"]
	if !ok {
		return
	}
	// A range of a gzip stream cannot be decompressed.
	if httpguts.HeaderValuesContainsToken(accepted, "gzip") && header.Get("Range") == "" {
		header.Set("Accept-Encoding", "gzip")
	} else {
		header.Set("Accept-Encoding", "identity")
	}
}

// MaskResponse masks a response's header and body. It decompresses gzip, and fails for any other compression.
func (s Secrets) MaskResponse(response *http.Response) error {
	if len(s) == 0 {
		return nil
	}
	s.MaskHeader(response.Header)
	encoding := strings.ToLower(strings.Join(response.Header["Content-Encoding"], ","))
	if response.Request.Method == http.MethodHead || response.StatusCode == http.StatusNotModified {
		encoding = "" // the header describes a body that is not sent
	}
	var content io.Reader = response.Body
	switch encoding {
	case "", "identity":
	case "gzip":
		content = gunzip(response.Body)
		response.Header.Del("Content-Encoding")
		response.Header.Del("Content-Length")
		response.ContentLength = -1
	default:
		return errCompressed
	}
	response.Body = maskedBody{Reader: s.Reader(content), body: response.Body}
	return nil
}

// gzipReader reads the gzip header at its first Read, so that the response's header need not wait for the body.
type gzipReader struct {
	open func() (*gzip.Reader, error)
}

func gunzip(compressed io.Reader) io.Reader {
	return gzipReader{sync.OnceValues(func() (*gzip.Reader, error) { return gzip.NewReader(compressed) })}
}

func (g gzipReader) Read(p []byte) (int, error) {
	reader, err := g.open()
	if err != nil {
		return 0, err
	}
	return reader.Read(p)
}

// maskedBody is writable if the original body is, as it is after a WebSocket upgrade.
type maskedBody struct {
	io.Reader
	body io.ReadCloser
}

func (m maskedBody) Close() error { return m.body.Close() }

func (m maskedBody) Write(p []byte) (int, error) {
	if writer, ok := m.body.(io.Writer); ok {
		return writer.Write(p)
	}
	return 0, errors.ErrUnsupported
}

func (m maskedBody) CloseWrite() error {
	if half, ok := m.body.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
