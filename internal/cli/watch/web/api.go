package web

import (
	"encoding/json"
	"net/http"
	"time"

	"sbx/internal/cli/watch"
	"sbx/internal/model/fail"
	"sbx/internal/model/text"
)

const maxBody = 4 << 10

// actionRequest is the body of a POST.
type actionRequest struct {
	Question string      `json:"question"`
	Host     string      `json:"host"`
	Reply    watch.Reply `json:"reply"`
}

func (s *Server) view(w http.ResponseWriter, _ *http.Request) {
	respond(w, s.board.Refresh(time.Now()), nil)
}

// views streams one view per line. The page cannot poll instead, since a hidden tab's timers fire only once a minute.
func (s *Server) views(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	for {
		if err := json.NewEncoder(w).Encode(s.board.Refresh(time.Now())); err != nil {
			return
		}
		if err := http.NewResponseController(w).Flush(); err != nil {
			return
		}
		select {
		case <-r.Context().Done():
			return
		case <-time.After(watch.Interval):
		}
	}
}

func (s *Server) answer(id string, request actionRequest) (string, error) {
	host, err := s.board.Answer(id, request.Question, request.Reply)
	return request.Reply.Done(host), err
}

func (s *Server) allow(id string, request actionRequest) (string, error) {
	return request.Reply.Done(request.Host), s.board.Allow(id, request.Host, request.Reply)
}

func (s *Server) stop(id string, _ actionRequest) (string, error) {
	return "Stopped.", s.board.Stop(id)
}

func getHandler[T any](read func(id string) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		value, err := read(r.PathValue("id"))
		respond(w, value, err)
	}
}

func postHandler(act func(id string, request actionRequest) (done string, err error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request actionRequest
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&request); err != nil {
			http.Error(w, "cannot read the request: "+err.Error(), http.StatusBadRequest)
			return
		}
		done, err := act(r.PathValue("id"), request)
		respond(w, map[string]string{"done": text.Line(done)}, err)
	}
}

// respond sends value as JSON, or an error as the text that sbxctl would print.
func respond(w http.ResponseWriter, value any, err error) {
	failure := fail.From(err)
	if failure == nil {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value)
		return
	}
	message := failure.Cause
	if failure.Hint != "" {
		message += "\nhint: " + failure.Hint
	}
	status := http.StatusConflict
	if failure.Kind == fail.NotFound {
		status = http.StatusNotFound
	}
	http.Error(w, text.Block(message), status)
}
