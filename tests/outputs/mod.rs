//! Files that are committed as the code must give them. `UPDATE_GOLDEN=1 cargo test` rewrites them.

use std::path::PathBuf;
use std::{fs, io};

/// An output that is empty has no file.
pub fn check(outputs: impl IntoIterator<Item = (PathBuf, String)>) -> io::Result<()> {
    let mut differences = Vec::new();
    for (path, found) in outputs {
        let expected = fs::read_to_string(&path).unwrap_or_default();
        if expected == found {
            continue;
        }
        if std::env::var_os("UPDATE_GOLDEN").is_none() {
            let diff = similar::TextDiff::from_lines(&expected, &found);
            differences.push(diff.unified_diff().header(&path.to_string_lossy(), "found").to_string());
        } else if found.is_empty() {
            fs::remove_file(path)?;
        } else {
            fs::write(path, found)?;
        }
    }
    assert!(differences.is_empty(), "{}\nIf that is right, run again with UPDATE_GOLDEN=1.", differences.join("\n"));
    Ok(())
}
