package git

import "strings"

const backupPrefix = "refs/sbx/backup/"

// IsBackup reports whether a ref comes from Backup.
func IsBackup(name string) bool { return strings.HasPrefix(name, backupPrefix) }

// Backup returns the update that keeps a ref's commits reachable after the ref has been moved off them.
func Backup(name, object string) RefUpdate {
	return RefUpdate{Name: backupPrefix + strings.TrimPrefix(name, "refs/") + "-" + object[:12], New: object}
}
