//! `[[policies]]`: commands that may refuse a plan.

use std::path::PathBuf;

use sqlload_api::settings::{Context, FromSetting, Node, Schema, Section, Value};
use sqlload_api::{Error, Result, Span};

#[derive(Debug, Clone)]
pub struct Policy {
    pub name: String,
    pub program: String,
    pub arguments: Vec<String>,
    /// Where it runs.
    pub dir: PathBuf,
    pub span: Span,
}

/// Always a list, since one string would need a shell to split it.
struct Command(String, Vec<String>);

impl FromSetting for Command {
    fn from_setting(node: &Node, context: &Context) -> Result<Self> {
        let words = if let Value::List(_) = node.value { Vec::from_setting(node, context)? } else { Vec::new() };
        let (program, arguments): (&String, _) = words.split_first().ok_or_else(|| {
            Error::config("invalid_value", "a command is a list of a program and its arguments")
                .help("write it as [\"conftest\", \"test\", \"-\"]; it runs with no shell")
        })?;
        Ok(Self(program.clone(), arguments.to_vec()))
    }

    fn schema() -> Schema {
        serde_json::json!({ "type": "array", "items": String::schema(), "minItems": 1 })
    }
}

pub(super) fn read_policies(root: &mut Section) -> Vec<Policy> {
    let read = |mut section: Section| {
        let name = section.require::<String>("name", "\"no rebuilds\"");
        let command = section.require::<Command>("command", "[\"conftest\", \"test\", \"-\"]");
        let dir = section.context.dir.clone();
        section.finish();
        let (name, command) = name.zip(command)?;
        let Command(program, arguments) = command.value;
        Some(Policy { name: name.value, program, arguments, dir, span: name.span })
    };
    root.list("policies").into_iter().filter_map(read).collect()
}
