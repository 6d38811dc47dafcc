package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// A record's file is append-only, with one JSON object on each line. The first line
// is a complete Record, and each later line sets some of its fields.

// Begin writes the first line.
func Begin(file io.Writer, r Record) error {
	r.Version = Version
	r.State = Running
	return appendLine(file, r)
}

// AppendStart adds the sandbox's first process and its namespaces, as the supervisor sees them.
func AppendStart(file io.Writer, pid int, namespaces map[string]string) error {
	return appendLine(file, map[string]any{"pid": pid, "namespaces": namespaces})
}

// AppendEnd adds how the sandbox ended.
func AppendEnd(file io.Writer, status int, reason string) error {
	return appendLine(file, map[string]any{"state": Exited, "ended": Now(), "exit_status": status, "reason": reason})
}

// Now returns the current time with the zone and precision that records use.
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

// Parse applies the lines of a record's file to r. If a line is damaged, r has the lines before it.
// The error is worded to follow the file's name.
func Parse(data []byte, r *Record) error {
	for line := range bytes.Lines(data) {
		if err := json.Unmarshal(line, r); err != nil {
			return errors.New("is truncated or damaged")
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
