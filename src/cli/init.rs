//! `init`: a small project that works as it stands.

use std::fs;
use std::path::Path;

use sqlload_api::{Error, Result};

use super::console::{Console, Exit};
use super::project::FILE_NAME;
use crate::plan::SCHEMA_VERSION;

const FILES: [(&str, &str); 4] = [
    (FILE_NAME, include_str!("sample/project.toml")),
    ("data/customers.csv", include_str!("sample/customers.csv")),
    ("data/orders/2025-03-01.ndjson", include_str!("sample/orders-1.ndjson")),
    ("data/orders/2025-03-02.ndjson", include_str!("sample/orders-2.ndjson")),
];

pub fn init(dir: &Path, console: &Console) -> Exit {
    if let Err(error) = write(dir) {
        return console.could_not_start(vec![error]);
    }
    let files = FILES.map(|(name, _)| dir.join(name).display().to_string());
    let document = serde_json::json!({ "schema_version": SCHEMA_VERSION, "ok": true, "files": files });
    let listed: String = files.iter().map(|file| format!("  {file}\n")).collect();
    console.report(
        &document,
        || format!("Wrote:\n{listed}\nIn that folder, run `sqlload plan`, then `sqlload load`.\n"),
        &[],
    )
}

fn write(dir: &Path) -> Result<()> {
    if let Some(taken) = FILES.iter().map(|(name, _)| dir.join(name)).find(|path| path.exists()) {
        return Err(Error::config("already_exists", format!("{} already exists", taken.display()))
            .help("name a new folder: `sqlload init demo`"));
    }
    for (name, content) in FILES {
        let path = dir.join(name);
        let written = fs::create_dir_all(path.parent().unwrap_or(dir)).and_then(|()| fs::write(&path, content));
        written.map_err(|cause| Error::io(format!("write {}", path.display()), &cause))?;
    }
    Ok(())
}
