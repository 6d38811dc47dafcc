- name: Install sbx
  ansible.builtin.import_tasks: package.yml

- name: Roll out the policy
  ansible.builtin.import_tasks: policy.yml

# This is a task rather than a handler, so that the next run completes one that was interrupted.
# Sandboxes outlive sbxd, so it may have to be started first.
- name: Apply the policy to running sandboxes
  ansible.builtin.systemd:
    name: sbxd.service
    state: "{{ item }}"
  loop: [started, reloaded]
  when: not ansible_check_mode
  changed_when: false

- name: Distribute the managed secrets
  ansible.builtin.import_tasks: secrets.yml
  when: sbx_managed_secrets | length > 0 and not ansible_check_mode

- name: Run the escape test
  ansible.builtin.import_tasks: verify.yml
  when: sbx_verify | bool and not ansible_check_mode
