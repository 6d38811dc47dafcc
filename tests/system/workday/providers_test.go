//go:build system

package workday_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"

	"sbx/tests/bed"
)

// The mock providers answer a prompt that contains "RUN: command" with a call of the
// agent's shell tool, and that call's output with "RESULT output".

type object = map[string]any

var runPrompt = regexp.MustCompile(`RUN: ([^"\\]*)`)

func encode(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

func sendEvents(w http.ResponseWriter, events ...object) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		fmt.Fprintf(w, "data: %s\n\n", encode(event))
	}
}

// openAI is as much of the Responses API as Codex needs.
func openAI(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") != "" {
		w.WriteHeader(http.StatusUpgradeRequired)
		return
	}
	if r.URL.Path != "/v1/responses" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	body, _ := io.ReadAll(r.Body)
	var request struct{ Input []object }
	_ = json.Unmarshal(body, &request)
	say := func(text string) object {
		return object{
			"type": "message", "role": "assistant", "id": "msg_1",
			"content": []object{{"type": "output_text", "text": text}},
		}
	}
	item := say("ok")
	if asked := runPrompt.FindSubmatch(body); asked != nil {
		item = object{
			"type": "function_call", "call_id": "call_1", "name": "exec_command",
			"arguments": encode(object{"cmd": string(asked[1])}),
		}
	}
	for _, input := range request.Input {
		if input["type"] == "function_call_output" {
			item = say(fmt.Sprint("RESULT ", input["output"]))
		}
	}
	sendEvents(w,
		object{"type": "response.created", "response": object{"id": "resp_1"}},
		object{"type": "response.output_item.done", "item": item},
		object{"type": "response.completed", "response": object{"id": "resp_1"}})
}

// gemini is as much of the Gemini API as Gemini CLI needs.
func gemini(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var request struct{ Contents []struct{ Parts []object } }
	_ = json.Unmarshal(body, &request)
	part := object{"text": "ok"}
	if asked := runPrompt.FindSubmatch(body); asked != nil {
		part = object{"functionCall": object{"name": "run_shell_command", "args": object{"command": string(asked[1])}}}
	}
	for _, content := range request.Contents {
		for _, said := range content.Parts {
			if result := said["functionResponse"]; result != nil {
				part = object{"text": "RESULT " + encode(result)}
			}
		}
	}
	candidate := object{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}
	reply := object{"candidates": []object{candidate}}
	if strings.HasSuffix(r.URL.Path, ":streamGenerateContent") {
		sendEvents(w, reply)
	} else {
		fmt.Fprint(w, encode(reply))
	}
}

// anthropicForOpenCode renames the shell tool, which OpenCode spells in lower case.
func anthropicForOpenCode(w http.ResponseWriter, r *http.Request) {
	reply := httptest.NewRecorder()
	bed.AnthropicAPI(reply, r)
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	fmt.Fprint(w, strings.ReplaceAll(reply.Body.String(), `"Bash"`, `"bash"`))
}
