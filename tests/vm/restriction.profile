# Imitates Ubuntu's restriction, which Debian's kernel lacks: everything except user
# namespaces is allowed, until a program that has its own profile is run.
# It attaches by pattern, so sbx's profiles, which use exact paths, take precedence.

abi <abi/4.0>,

profile restriction /usr/{bin/restricted-,libexec/sbx/sbx-ini}* flags=(attach_disconnected, mediate_deleted) {
  capability,
  network,
  unix,
  dbus,
  signal,
  ptrace,
  mqueue,
  mount,
  remount,
  umount,
  pivot_root,
  /{,**} rwlkm,
  /** pix,
}
