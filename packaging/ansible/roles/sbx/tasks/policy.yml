# A mistyped folder must not remove the ceilings from every host, and a mistyped file name must not drop one.
- name: Require policy files
  ansible.builtin.assert:
    that:
      - sbx_policy_files | length > 0
      - sbx_policy_files | reject('search', '[.]hcl$') | list | length == 0
      - sbx_policy_files | map('basename') | unique | list | length == sbx_policy_files | length
    fail_msg: sbx_policy_files must list one or more *.hcl files, each with a different name
    quiet: true
  any_errors_fatal: true

- name: Check the new policy with each host's own sbxctl
  check_mode: false
  block:
    - name: Make a folder for the check
      ansible.builtin.tempfile:
        state: directory
        prefix: sbx-policy.
      register: sbx_staged
      changed_when: false

    - name: Copy the new policy there
      ansible.builtin.copy:
        src: "{{ item }}"
        dest: "{{ sbx_staged.path }}/{{ item | basename }}"
        mode: "0644"
      loop: "{{ sbx_policy_files }}"
      diff: false
      changed_when: false

    - name: Run sbxctl check
      ansible.builtin.command:
        argv: "{{ ['sbxctl', 'check'] + sbx_policy_files | map('basename') | map('regex_replace', '^', './') | sort }}"
        chdir: "{{ sbx_staged.path }}"
      register: sbx_check
      changed_when: false
      failed_when: false

  always:
    - name: Remove the folder
      ansible.builtin.file:
        path: "{{ sbx_staged.path }}"
        state: absent
      when: sbx_staged.path is defined
      changed_when: false

- name: Stop all hosts if one of them rejects its policy
  ansible.builtin.assert:
    that: sbx_check.rc == 0
    fail_msg: >-
      {{ sbx_check.stdout_lines | default([]) + sbx_check.stderr_lines | default([]) + ['No policy was replaced.'] }}
    quiet: true
  any_errors_fatal: true

# Install new files before removing old ones, so that a ceiling in a renamed file is never absent.
- name: Install the policy
  ansible.builtin.copy:
    src: "{{ item }}"
    dest: /etc/sbx/policy.d/{{ item | basename }}
    owner: root
    group: root
    mode: "0644"
  loop: "{{ sbx_policy_files }}"

- name: Find the installed policy files
  ansible.builtin.find:
    paths: /etc/sbx/policy.d
    patterns: "*.hcl"
    file_type: any
  register: sbx_installed

- name: Remove obsolete policy files
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: "{{ sbx_installed.files | map(attribute='path') | sort }}"
  when: item | basename not in sbx_policy_files | map('basename') | list
