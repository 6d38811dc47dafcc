# Written by `sbxctl apparmor install`, and removed by `sbxctl apparmor remove`.
# It confines nothing. It lets the program, and its child processes, create user
# namespaces on a host that denies them to programs without a profile.

abi <abi/4.0>,

profile %NAME% "%PROGRAM%" flags=(unconfined) {
  userns,

  include if exists <local/%NAME%>
}
