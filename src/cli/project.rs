//! Finds and reads `sqlload.toml`.

use std::path::{Path, PathBuf};

use sqlload_api::settings::SystemEnvironment;
use sqlload_api::{Error, Registry, Result};

use crate::config::{Config, Surroundings};
use crate::report::ConfigFile;

pub const FILE_NAME: &str = "sqlload.toml";

/// Fills in `file` first, so that problems can point into it.
pub fn read(
    given: Option<&Path>,
    target: Option<&str>,
    registry: &Registry,
    file: &mut ConfigFile,
) -> Result<Config, Vec<Error>> {
    let here = std::env::current_dir().map_err(|cause| vec![Error::io("find the current folder", &cause)])?;
    let path = given.map_or_else(|| nearest(&here), |given| Ok(here.join(given))).map_err(|error| vec![error])?;
    let name = path.strip_prefix(&here).unwrap_or(&path).display().to_string();
    let text = decode(&path, &name).map_err(|error| vec![error])?;
    *file = ConfigFile::new(name, &text);
    let dir = path.parent().unwrap_or(&here);
    Config::parse(&text, &Surroundings { dir, registry, environment: &SystemEnvironment, target })
}

fn nearest(here: &Path) -> Result<PathBuf> {
    here.ancestors().map(|dir| dir.join(FILE_NAME)).find(|path| path.is_file()).ok_or_else(|| {
        Error::config("no_config", format!("there is no {FILE_NAME} in this folder or above it"))
            .help("start a project with `sqlload init`, or name a file with --config")
    })
}

fn decode(path: &Path, name: &str) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|cause| Error::io(format!("read {name}"), &cause))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, ..) => {
            let line = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER)).unwrap_or(0) + 1;
            Err(Error::config("invalid_encoding", format!("{name}, line {line}: these bytes are not UTF-8"))
                .help("save the file as UTF-8"))
        }
    }
}
