package store

import (
	"fmt"
	"slices"
	"strings"

	"sbx/internal/host/account"
	"sbx/internal/host/audit"
	"sbx/internal/model/fail"
	"sbx/internal/model/record"
)

// Fields describes a sandbox to the journal.
func Fields(r record.Record) audit.Fields {
	return audit.Fields{"ID": r.ID, "PROJECT": r.Project, "UID": number(r.UID), "USER": r.User, "BACKEND": r.Backend}
}

// StartFields describes a sandbox's start. The command's arguments stay out of the journal.
func StartFields(r record.Record) audit.Fields {
	return Fields(r).With("COMMAND", r.Program()).With("DIR", r.Dir).
		With("NETWORK", r.Network).With("POLICY_DIGEST", r.PolicyDigest).
		With("ADMIN_DIGEST", r.AdminDigest).With("RELEASE", r.Release)
}

// AuditRefusal logs that a start was refused.
func AuditRefusal(r record.Record, reason string) {
	reason = reason[:min(len(reason), 2048)]
	message := fmt.Sprintf("a sandbox of %s for %s was refused: %s", r.User, r.Project, reason)
	audit.Log(audit.Refused, message, Fields(r).With("REASON", reason))
}

// AuditHostMode logs that a sandbox keeps running in mode "host", although a ceiling now refuses that mode.
func AuditHostMode(r record.Record, ceiling string) {
	const format = "it keeps the host's network, above the ceiling %q, until it ends; `sbxctl stop %s` ends it"
	auditRulesChanged(r, fmt.Sprintf(format, ceiling, r.ID), reloadFields(r).With("CEILING", ceiling))
}

// AuditNotReloaded logs that a reload could not update a sandbox.
func AuditNotReloaded(r record.Record, problem string) {
	auditRulesChanged(r, problem, reloadFields(r))
}

// reloadFields and grantFields say what has caused a change to a running sandbox.
func reloadFields(r record.Record) audit.Fields { return Fields(r).With("CAUSE", "reload") }
func grantFields(r record.Record) audit.Fields  { return Fields(r).With("CAUSE", "grant") }

// AuditRefusedUpdate logs why a running sandbox did not get its new plan. It ignores nil, and a stale plan.
func AuditRefusedUpdate(r record.Record, err error) {
	if err == nil || fail.Has(err, fail.Stale) {
		return
	}
	reason := fmt.Sprintf("%.2048s", err)
	message := fmt.Sprintf("a change to the sandbox %s of %s was refused: %s", r.ID, r.User, reason)
	audit.Log(audit.Refused, message, Fields(r).With("REASON", reason))
}

// auditUpdate logs every change, in as many entries as that takes.
func auditUpdate(r record.Record, changes []string) {
	const perEntry = 100
	for some := range slices.Chunk(changes, perEntry) {
		auditRulesChanged(r, strings.Join(some, ", "), grantFields(r))
	}
}

func auditRulesChanged(r record.Record, change string, fields audit.Fields) {
	message := fmt.Sprintf("sandbox %s of %s: %s", r.ID, r.User, change)
	audit.Log(audit.RulesChanged, message, fields.With("CHANGE", change))
}

func auditSecret(uid uint32, key, name, change string) {
	audit.Log(audit.SecretChanged, fmt.Sprintf("the secret %s of uid %d for %s was %s", name, uid, key, change),
		audit.Fields{"UID": number(uid), "PROJECT": key, "SECRET": name, "CHANGE": change})
}

func auditForget(uid uint32, key, backend string, records int) {
	user, _ := account.ByID(uid) // the entry matters more than the name
	fields := audit.Fields{"UID": number(uid), "USER": user.Name, "PROJECT": key, "BACKEND": backend}
	message := fmt.Sprintf("uid %d forgot the project %s; records removed: %d", uid, key, records)
	audit.Log(audit.Forgotten, message, fields.With("RECORDS", fmt.Sprint(records)))
}
