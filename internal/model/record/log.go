package record

import (
	"bytes"
	"encoding/json"
	"time"
)

// MaxLogSize limits one sandbox's log. The gateway enforces it.
const MaxLogSize = 4 << 20

// The decisions. Ask opens a question to the user, and a later entry with the same Question closes it.
const (
	Allow = "allow"
	Deny  = "deny"
	Ask   = "ask"
)

// QuestionTime is how long a question stays open.
const QuestionTime = 60 * time.Second

// Entry is one line of a log, which the gateway appends to its standard output as JSON.
type Entry struct {
	Time    time.Time `json:"time"`
	Sandbox string    `json:"sandbox"`
	// Kind is dns, tcp, tls, http, publish, host_port or host_socket.
	Kind     string `json:"kind"`
	Decision string `json:"decision"`
	Host     string `json:"host"`
	Port     uint16 `json:"port"`
	Rule     string `json:"rule"`
	// Origin is the file and line of the rule.
	Origin string `json:"origin,omitempty"`
	Method string `json:"method,omitempty"`
	Path   string `json:"path,omitempty"`
	// Error says why a connection that was allowed failed.
	Error string `json:"error,omitempty"`
	// Count is how many identical decisions the entry stands for.
	Count int `json:"count"`
	// Suggest is the argument with which `sbxctl allow` would lift a denial. It is empty
	// if that would not help, and for a quiet host.
	Suggest  string `json:"suggest,omitempty"`
	Quiet    bool   `json:"quiet,omitempty"`
	Question string `json:"question,omitempty"`
}

// ParseLog parses the complete lines of a log, and skips damaged ones. It also returns how many bytes it consumed.
func ParseLog(data []byte) (entries []Entry, used int) {
	used = bytes.LastIndexByte(data, '\n') + 1
	for line := range bytes.Lines(data[:used]) {
		var entry Entry
		if err := json.Unmarshal(line, &entry); err == nil {
			entries = append(entries, entry)
		}
	}
	return entries, used
}

// OpenQuestions returns the questions that are still waiting for an answer.
func OpenQuestions(entries []Entry, now time.Time) []Entry {
	closed := map[string]bool{}
	for _, entry := range entries {
		if entry.Decision != Ask {
			closed[entry.Question] = true
		}
	}
	var open []Entry
	for _, entry := range entries {
		if entry.Decision == Ask && !closed[entry.Question] && now.Sub(entry.Time) < QuestionTime {
			open = append(open, entry)
		}
	}
	return open
}
