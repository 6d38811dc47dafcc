package planner

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
)

// generateAccounts generates /etc/passwd and /etc/group. They name only the caller and the standard accounts. The
// caller may not be in the host's own files at all.
func (b *builder) generateAccounts() error {
	caller, err := b.req.User()
	if err != nil {
		return err
	}
	shell := b.shell(caller.Shell)
	b.setDefault("USER", caller.Name)
	b.setDefault("LOGNAME", caller.Name)
	b.setDefault("SHELL", shell)
	field := strings.NewReplacer(":", "_", "\n", "_").Replace
	passwd := fmt.Appendf(nil, "%s:x:%d:%d:%s:%s:%s\n",
		caller.Name, caller.UID, b.plan.GID, field(caller.FullName), field(b.env["HOME"]), field(shell))
	passwd = append(passwd, "root:x:0:0:root:/root:/bin/sh\n"...)
	passwd = append(passwd, "nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n"...)
	b.generate("/etc/passwd", fromSystem, passwd)
	b.generate("/etc/group", fromSystem, b.groups(caller.Name))
	return nil
}

// groups returns the content of /etc/group. A group that is not in the host's file, such as one from a directory
// service, gets a made-up name.
func (b *builder) groups(userName string) []byte {
	fallbacks := map[int]string{int(b.plan.GID): userName, 0: "root", 65534: "nogroup"}
	mine, _ := os.Getgroups()
	all := append([]int{0, int(b.plan.GID), 65534}, mine...)
	slices.Sort(all)
	var out []byte
	for _, gid := range slices.Compact(all) {
		name := cmp.Or(fallbacks[gid], fmt.Sprint("g", gid))
		if group, err := user.LookupGroupId(strconv.Itoa(gid)); err == nil {
			name = group.Name
		}
		members := ""
		if slices.Contains(mine, gid) {
			members = userName
		}
		out = fmt.Appendf(out, "%s:x:%d:%s\n", name, gid, members)
	}
	return out
}
