# The flat apt repository that holds the package, and its armoured public key as a file on the controller.
# Leave both empty if the hosts' apt already knows where to get sbx.
sbx_apt_url: ""
sbx_apt_key: ""

# "sbx=VERSION" selects a version, and upgrades the hosts to it.
sbx_package: sbx

# Files on the controller, named *.hcl. They replace all policy files in /etc/sbx/policy.d.
sbx_policy_files: "{{ query('ansible.builtin.fileglob', playbook_dir + '/policy/*.hcl') }}"

# The value of each managed secret by its name, or null to remove it. Keep the values in a vault.
sbx_managed_secrets: {}

# The escape test runs as this user, in a temporary project below a folder that the user's ceilings allow.
sbx_verify: true
sbx_verify_user: root
sbx_verify_parent: "~"
