//! Where files are kept. Nothing here knows what is in them.

mod local;

pub use local::{CONNECTION, Folder, StoredFile};
