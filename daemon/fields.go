package daemon

import (
	"strings"
	"time"

	"github.com/godbus/dbus/v5"

	"sbx/internal/model/record"
)

type fields = map[string]dbus.Variant

// clean makes a string that the bus accepts: UTF-8, with no zero byte.
func clean(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\ufffd"), "\x00", "\ufffd")
}

func toFields(values map[string]any) fields {
	converted := fields{}
	for name, value := range values {
		switch v := value.(type) {
		case string:
			value = clean(v)
		case []string:
			cleaned := make([]string, len(v))
			for i, s := range v {
				cleaned[i] = clean(s)
			}
			value = cleaned
		case time.Time:
			value = v.Format(time.RFC3339Nano)
		case int:
			value = int32(v)
		}
		converted[name] = dbus.MakeVariant(value)
	}
	return converted
}

// recordFields uses the names of `show --json`. D-Bus has no null, so null fields are left out.
func recordFields(r record.Record) fields {
	values := map[string]any{
		"version": r.Version, "id": r.ID, "project": r.Project, "project_key": r.ProjectKey, "dir": r.Dir,
		"command": r.Command, "user": r.User, "uid": r.UID, "state": r.State, "backend": r.Backend, "unit": r.Unit,
		"network": r.Network, "detached": r.Detached, "review": r.Review, "ask": r.Ask, "started": r.Started,
		"reason": r.Reason, "pid": r.PID, "namespaces": r.Namespaces,
		"policy_digest": r.PolicyDigest, "admin_digest": r.AdminDigest,
		"memory": r.Memory, "cpu_usec": r.CPUUsec, "denials": r.Denials, "outdated": r.Outdated,
		"flagged": r.Flagged, "notes": r.Notes, "release": r.Release, "ports": portFields(r.Ports),
	}
	values["main_dir"] = r.MainDir
	values["grants"] = grantFields(r.Grants)
	if r.Ended != nil {
		values["ended"] = *r.Ended
	}
	if r.ExitStatus != nil {
		values["exit_status"] = *r.ExitStatus
	}
	if c := r.Changes; c != nil {
		counts := map[string]any{"files": c.Files, "refs": c.Refs, "commits": c.Commits, "summary": c.Summary}
		values["changes"] = toFields(counts)
	}
	if r.Problem != "" {
		values["problem"] = r.Problem
	}
	return toFields(values)
}

func portFields(ports []record.Port) []fields {
	list := make([]fields, len(ports))
	for i, port := range ports {
		list[i] = fields{"port": dbus.MakeVariant(port.Port)}
		if port.HostPort != nil {
			list[i]["host_port"] = dbus.MakeVariant(*port.HostPort)
		}
	}
	return list
}

func grantFields(grants []record.Grant) []fields {
	list := make([]fields, len(grants))
	for i, grant := range grants {
		list[i] = toFields(map[string]any{"time": grant.Time, "changes": grant.Changes})
	}
	return list
}
