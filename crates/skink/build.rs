//! Has the linker put the functions in `hot-functions.txt` side by side.
//!
//! Left alone, they are strewn among 40 MB of others. The system maps a program in large pieces, so an idle server would
//! hold much of that in memory, and a request would run through several times as many pages of it.
//!
//! Invariant: the list is only advice. A name that no longer exists matches nothing.

use std::path::PathBuf;
use std::{env, fs, io};

const LIST: &str = "hot-functions.txt";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={LIST}");
    let setting = |name| env::var(name).unwrap_or_default();
    // GNU's linker and LLVM's take such a script. One that the user has chosen may not.
    let has_own_linker = !setting("RUSTC_LINKER").is_empty()
        || ["-fuse-ld", "--ld-path", "linker"].iter().any(|flag| setting("CARGO_ENCODED_RUSTFLAGS").contains(flag));
    if setting("PROFILE") != "release" || has_own_linker {
        return Ok(());
    }
    let list = fs::read_to_string(LIST)?;
    let names = list.lines().filter(|line| !line.starts_with('#'));
    let sections: String = names.map(|name| format!("*(.text.{name} .text.unlikely.{name})\n")).collect();
    let script = PathBuf::from(setting("OUT_DIR")).join("hot-functions.ld");
    fs::write(&script, format!("SECTIONS {{ .text.hot : {{\n{sections}}} }} INSERT BEFORE .text;\n"))?;
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    Ok(())
}
