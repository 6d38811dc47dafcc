preset "python" {
  detect = ["pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "Pipfile"]

  filesystem {
    # The interpreters that a venv in the project links to. sbx does not follow symlinks out of a project.
    read = ["~/.local/share/uv/python", "~/.pyenv/versions"]
  }

  network {
    allow = ["pypi.org", "files.pythonhosted.org"]
  }

  env {
    # The default locations may belong to the host and be read-only.
    set = {
      UV_TOOL_DIR     = "~/.sbx/uv-tools"
      UV_TOOL_BIN_DIR = "~/.sbx/bin"
      PIPX_HOME       = "~/.sbx/pipx"
      PIPX_BIN_DIR    = "~/.sbx/bin"
    }
  }
}
