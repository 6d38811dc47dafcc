// Package audit writes sbx's entries to the systemd journal. The message ids are stable, and packaging/sbx.catalog
// explains each one. No entry contains a secret's value.
package audit

import (
	"fmt"
	"maps"
	"strconv"

	"github.com/coreos/go-systemd/v22/journal"

	"sbx/internal/model/record"
	"sbx/internal/model/text"
)

// Event is the MESSAGE_ID of one kind of entry.
type Event string

// The events.
const (
	Started Event = "5b8c0e7d41f34a6c9d27a1e0f3b96c01"
	Stopped Event = "5b8c0e7d41f34a6c9d27a1e0f3b96c02"
	Refused Event = "5b8c0e7d41f34a6c9d27a1e0f3b96c03"
	// WouldRefuse comes from a ceiling with enforce = false.
	WouldRefuse    Event = "5b8c0e7d41f34a6c9d27a1e0f3b96c04"
	SecretChanged  Event = "5b8c0e7d41f34a6c9d27a1e0f3b96c05"
	NetworkAllowed Event = "5b8c0e7d41f34a6c9d27a1e0f3b96c06"
	NetworkDenied  Event = "5b8c0e7d41f34a6c9d27a1e0f3b96c07"
	// RulesChanged says that a running sandbox's network rules were widened or tightened.
	RulesChanged Event = "5b8c0e7d41f34a6c9d27a1e0f3b96c08"
	// Flagged says that a sandbox changed a protected path.
	Flagged Event = "5b8c0e7d41f34a6c9d27a1e0f3b96c09"
	// Changed counts what changed in the writable folders during a run.
	Changed Event = "5b8c0e7d41f34a6c9d27a1e0f3b96c0a"
	// Reloaded has the result of a reload of the administrator's policy.
	Reloaded Event = "5b8c0e7d41f34a6c9d27a1e0f3b96c0b"
	Verified Event = "5b8c0e7d41f34a6c9d27a1e0f3b96c0c"
	Executed Event = "5b8c0e7d41f34a6c9d27a1e0f3b96c0d"
	Attached Event = "5b8c0e7d41f34a6c9d27a1e0f3b96c0e"
	// Forgotten says that a project's secrets and records were removed.
	Forgotten Event = "5b8c0e7d41f34a6c9d27a1e0f3b96c0f"
)

// The values of the field RESULT.
const succeeded, failed = "ok", "failed"

// Fields are an entry's SBX_* fields, named without that prefix: ID, PROJECT, UID and so on.
type Fields map[string]string

// Log writes one entry. On a host without a journal, it does nothing.
func Log(event Event, message string, fields Fields) {
	entry := map[string]string{"MESSAGE_ID": string(event), "SYSLOG_IDENTIFIER": "sbx"}
	for name, value := range fields {
		entry["SBX_"+name] = text.Line(value)
	}
	priority := journal.PriInfo
	if event == Refused || event == WouldRefuse || event == NetworkDenied || event == Flagged ||
		fields["RESULT"] == failed {
		priority = journal.PriNotice
	}
	_ = journal.Send(text.Line(message), priority, entry)
}

// With returns a copy of the fields with one added.
func (f Fields) With(name, value string) Fields {
	more := Fields{}
	maps.Copy(more, f)
	more[name] = value
	return more
}

// Start logs the start of the sandbox that the fields describe.
func Start(sandbox Fields) {
	message := fmt.Sprintf("sandbox %s of %s started for %s", sandbox["ID"], sandbox["USER"], sandbox["PROJECT"])
	Log(Started, message, sandbox)
}

// Stop logs the end of the sandbox that the fields describe.
func Stop(sandbox Fields, status int, reason string) {
	const format = "sandbox %s of %s ended with status %d (%s)"
	message := fmt.Sprintf(format, sandbox["ID"], sandbox["USER"], status, reason)
	Log(Stopped, message, sandbox.With("EXIT_STATUS", strconv.Itoa(status)).With("REASON", reason))
}

// Flag logs that the sandbox that the fields describe has changed a protected path.
func Flag(sandbox Fields, path string) {
	message := fmt.Sprintf("sandbox %s of %s changed the protected path %s", sandbox["ID"], sandbox["USER"], path)
	Log(Flagged, message, sandbox.With("PATH", path))
}

// Change logs the counts of what changed during the run that the fields describe.
func Change(sandbox Fields, changes record.Changes) {
	counts := sandbox.With("FILES", strconv.Itoa(changes.Files)).With("REFS", strconv.Itoa(changes.Refs))
	message := fmt.Sprintf("sandbox %s of %s: %s", sandbox["ID"], sandbox["USER"], changes.Summary)
	Log(Changed, message, counts.With("COMMITS", strconv.Itoa(changes.Commits)))
}

// Exec logs that a client runs another program in the sandbox that the fields describe.
func Exec(sandbox Fields, program string) {
	const format = "uid %s runs %s in the sandbox %s of %s"
	message := fmt.Sprintf(format, sandbox["CALLER_UID"], program, sandbox["ID"], sandbox["USER"])
	Log(Executed, message, sandbox.With("COMMAND", program))
}

// Attach logs that a client asks for the terminal of the sandbox that the fields describe.
func Attach(sandbox Fields) {
	const format = "uid %s attaches to the sandbox %s of %s"
	Log(Attached, fmt.Sprintf(format, sandbox["CALLER_UID"], sandbox["ID"], sandbox["USER"]), sandbox)
}

// Reload logs a reload of the administrator's policy. The digest is empty if that is missing or broken.
func Reload(adminDigest string, err error) {
	fields := Fields{"UID": "0", "ADMIN_DIGEST": adminDigest, "RESULT": succeeded}
	message := "the administrator's policy was reloaded"
	if err != nil {
		fields["RESULT"] = failed
		fields["REASON"] = fmt.Sprintf("%.2048s", err)
		message = "a reload of the administrator's policy failed: " + fields["REASON"]
	}
	Log(Reloaded, message, fields)
}

// Verify logs a result of `sbxctl verify`.
func Verify(v record.Verification) {
	fields := Fields{
		"ID": v.Sandbox, "PROJECT": v.Project, "UID": fmt.Sprint(v.UID), "USER": v.User, "BACKEND": v.Backend,
		"PASSED": strconv.Itoa(v.Passed), "FAILED": strconv.Itoa(v.Failed), "SKIPPED": strconv.Itoa(v.Skipped),
		"ADMIN_DIGEST": v.AdminDigest, "RESULT": succeeded,
	}
	if !v.OK {
		fields["RESULT"] = failed
	}
	const format = "%s verified %s: %d passed, %d failed, %d skipped"
	Log(Verified, fmt.Sprintf(format, v.User, v.Project, v.Passed, v.Failed, v.Skipped), fields)
}
