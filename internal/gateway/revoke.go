package gateway

import (
	"errors"
	"io"
)

// A server checks a key only at the start of a request. So a user could keep the use of a managed key that root has
// taken away, through a WebSocket or a body that never ends. This file lets nothing more be sent on those.

var errRevoked = errors.New("the managed secret was removed or replaced during the request")

// checkManaged fails if the request carried a managed key that a new one would not get.
func (e *exchange) checkManaged() error {
	if len(e.managed) > 0 && e.server.transport.keys().Lacks(e.managed) {
		return errRevoked
	}
	return nil
}

// revocable is the server's side of a WebSocket.
type revocable struct {
	io.ReadWriteCloser
	check func() error
}

func (r revocable) Write(p []byte) (int, error) {
	if err := r.check(); err != nil {
		return 0, err
	}
	return r.ReadWriteCloser.Write(p)
}

func (r revocable) CloseWrite() error {
	if half, ok := r.ReadWriteCloser.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
