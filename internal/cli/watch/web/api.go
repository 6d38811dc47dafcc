package web

import (
	"encoding/json"
	"net/http"
	"time"

	"sbx/internal/cli/watch"
	"sbx/internal/model/fail"
	"sbx/internal/model/text"
)

const maxOrder = 4 << 10

// order is the body of a POST.
type order struct {
	Question string      `json:"question"`
	Host     string      `json:"host"`
	Reply    watch.Reply `json:"reply"`
}

// views streams a view a line. A hidden tab's timers slow down to one a minute, but it still reads a stream.
func (s *Server) views(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	for json.NewEncoder(w).Encode(s.board.Look(time.Now())) == nil && http.NewResponseController(w).Flush() == nil {
		select {
		case <-r.Context().Done():
			return
		case <-time.After(watch.Interval):
		}
	}
}

func (s *Server) answer(id string, o order) (string, error) {
	host, err := s.board.Answer(id, o.Question, o.Reply)
	return o.Reply.Done(host), err
}

func (s *Server) allow(id string, o order) (string, error) {
	return o.Reply.Done(o.Host), s.board.Allow(id, o.Host, o.Reply)
}

func (s *Server) stop(id string, _ order) (string, error) { return "Stopped.", s.board.Stop(id) }

func reader[T any](read func(id string) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		value, err := read(r.PathValue("id"))
		respond(w, value, err)
	}
}

func actor(act func(id string, o order) (done string, err error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var o order
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxOrder)).Decode(&o); err != nil {
			http.Error(w, "cannot read the request: "+err.Error(), http.StatusBadRequest)
			return
		}
		done, err := act(r.PathValue("id"), o)
		respond(w, map[string]string{"done": text.Line(done)}, err)
	}
}

// respond sends a failure as the text that sbxctl would print.
func respond(w http.ResponseWriter, value any, err error) {
	failure := fail.From(err)
	if failure == nil {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value)
		return
	}
	message, status := failure.Cause, http.StatusConflict
	if failure.Hint != "" {
		message += "\nhint: " + failure.Hint
	}
	if failure.Kind == fail.NotFound {
		status = http.StatusNotFound
	}
	http.Error(w, text.Block(message), status)
}
