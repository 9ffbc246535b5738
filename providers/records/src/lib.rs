//! Records into typed Arrow columns: inference, exact parsing and exact casts.
//!
//! Nothing here knows where records come from.

mod builder;
mod cast;
mod cell;
mod import;
mod infer;
mod mask;
mod spell;

pub use builder::ColumnBuilder;
pub use cast::cast;
pub use cell::Cell;
pub use import::{import, type_of};
pub use infer::Evidence;
pub use mask::Masker;
pub use spell::spell;
