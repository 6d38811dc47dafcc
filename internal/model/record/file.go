package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// A record's file is lines of JSON. The first is a whole Record, and each later
// one sets some of its fields, so nothing that was written is ever rewritten.

// Begin writes the first line.
func Begin(file io.Writer, r Record) error {
	r.Version, r.State = Version, Running
	return appendLine(file, r)
}

// AppendStart adds what the keeper sees of the sandbox from outside.
func AppendStart(file io.Writer, pid int, namespaces map[string]string) error {
	return appendLine(file, map[string]any{"pid": pid, "namespaces": namespaces})
}

// AppendEnd adds how the sandbox ended.
func AppendEnd(file io.Writer, status int, reason string) error {
	return appendLine(file, map[string]any{"state": Exited, "ended": Now(), "exit_status": status, "reason": reason})
}

// Now is the time as records hold it.
func Now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

func appendLine(file io.Writer, fields any) error {
	line, err := json.Marshal(fields)
	if err == nil {
		_, err = file.Write(append(line, '\n'))
	}
	if err != nil {
		return fmt.Errorf("cannot write the run's record: %w", err)
	}
	return nil
}

// Parse reads a record's file over r. If the file is damaged, r has the lines before that.
func Parse(data []byte, r *Record) error {
	for line := range bytes.Lines(data) {
		if json.Unmarshal(line, r) != nil {
			return errors.New("is cut short or damaged")
		}
	}
	switch {
	case r.Version == 0:
		return errors.New("is empty")
	case r.Version > Version:
		return fmt.Errorf("has format %d, from a later release", r.Version)
	}
	return nil
}
