# The loop is over the names, so that no value is in a task's label. With pipelining, none is written to a temporary
# file either.
- name: Set or remove each managed secret
  ansible.builtin.command:
    argv: [sbxctl, secret, "{{ 'rm' if sbx_managed_secrets[item] is none else 'set' }}", --managed, --json, "{{ item }}"]
    stdin: "{{ omit if sbx_managed_secrets[item] is none else sbx_managed_secrets[item] }}"
  vars:
    ansible_pipelining: true
  loop: "{{ sbx_managed_secrets.keys() | list }}"
  no_log: true
  register: sbx_secrets
  changed_when: sbx_secrets.rc | default(1) == 0 and (sbx_secrets.stdout | from_json).changed
  failed_when: false

# no_log also hides why a task failed. sbxctl never prints a value, so its own message can be shown.
- name: Report the managed secrets that could not be changed
  ansible.builtin.assert:
    that: sbx_failures | length == 0
    fail_msg: "{{ sbx_failures }}"
    quiet: true
  vars:
    sbx_failures: >-
      {{ sbx_secrets.results | selectattr('rc', 'undefined') | map(attribute='item') | list
      + sbx_secrets.results | selectattr('rc', 'defined') | rejectattr('rc', 'eq', 0) | map(attribute='stderr') | list }}
