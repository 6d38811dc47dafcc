preset "rust" {
  detect = ["Cargo.toml"]

  filesystem {
    read = ["~/.rustup/toolchains", "~/.rustup/settings.toml"]
  }

  network {
    allow = ["index.crates.io", "static.crates.io", "crates.io"]
  }

  env {
    pass = ["RUSTFLAGS", "RUSTUP_TOOLCHAIN", "RUST_BACKTRACE"]
    set  = { CARGO_INSTALL_ROOT = "~/.sbx" } # ~/.cargo/bin belongs to the host and is read-only
  }
}
