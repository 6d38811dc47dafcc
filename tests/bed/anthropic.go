package bed

import (
	"compress/gzip"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// Anthropic serves AnthropicAPI under the host names that Claude Code connects to.
// Only one test can have those names at a time, so call it once for all of a test's subtests.
func Anthropic(t testing.TB) *Server {
	t.Helper()
	return NewHost(t, "api.anthropic.com", "platform.claude.com").Serve(http.HandlerFunc(AnthropicAPI))
}

// AnthropicAPI implements enough of the Messages API for the real Claude Code to make one tool call.
// A prompt that contains "RUN: command" is answered with a call of the Bash tool, the result of that call with
// "RESULT output", and anything else with "ok".
func AnthropicAPI(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == "/v1/messages" && r.Method == http.MethodPost:
		conv, err := readConversation(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		conv.answer(w)
	case strings.HasPrefix(r.URL.Path, "/api/") && r.URL.Path != "/api/hello":
		// Claude Code accepts that a service is missing, but retries one whose answer it cannot read.
		http.NotFound(w, r)
	default:
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintln(w, "{}")
	}
}

type conversation struct {
	Model    string
	Tools    []json.RawMessage
	Messages []struct{ Content content }
}

type block struct {
	Type, Text string
	Content    content
}

// content is a list of blocks, or a string as shorthand for one text block.
type content []block

func (c *content) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*c = content{{Type: "text", Text: text}}
		return nil
	}
	return json.Unmarshal(data, (*[]block)(c))
}

func readConversation(r *http.Request) (conv conversation, err error) {
	var body io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		body, err = gzip.NewReader(body)
		if err != nil {
			return conv, err
		}
	}
	err = json.NewDecoder(body).Decode(&conv)
	return conv, err
}

// next returns the command that has yet to run, or else the text to reply with.
func (c conversation) next() (command, reply string) {
	reply = "ok"
	for _, message := range c.Messages {
		for _, b := range message.Content {
			if _, rest, asked := strings.Cut(b.Text, "RUN: "); asked && len(c.Tools) > 0 {
				command, _, _ = strings.Cut(rest, "\n")
			}
			if b.Type == "tool_result" {
				command = ""
				reply = "RESULT"
				for _, part := range b.Content {
					reply += " " + part.Text
				}
			}
		}
	}
	return command, reply
}

func (c conversation) answer(w http.ResponseWriter) {
	type object = map[string]any
	send := func(kind string, event object) {
		event["type"] = kind
		data, _ := json.Marshal(event)
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", kind, data)
	}
	command, reply := c.next()
	start := object{"type": "text", "text": ""}
	delta := object{"type": "text_delta", "text": reply}
	reason := "end_turn"
	if command != "" {
		input, _ := json.Marshal(object{"command": command})
		start = object{"type": "tool_use", "id": "toolu_" + rand.Text(), "name": "Bash", "input": object{}}
		delta = object{"type": "input_json_delta", "partial_json": string(input)}
		reason = "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	w.Header().Set("Content-Type", "text/event-stream")
	send("message_start", object{"message": object{
		"id": "msg_" + rand.Text(), "type": "message", "role": "assistant",
		"model": c.Model, "content": []any{}, "usage": usage,
	}})
	send("content_block_start", object{"index": 0, "content_block": start})
	send("content_block_delta", object{"index": 0, "delta": delta})
	send("content_block_stop", object{"index": 0})
	send("message_delta", object{"delta": object{"stop_reason": reason}, "usage": usage})
	send("message_stop", object{})
}
