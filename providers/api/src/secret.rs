//! Text that must never be shown.

use std::fmt;

use secrecy::{ExposeSecret, SecretString};

/// Prints as `***`, and cannot be serialised.
#[derive(Clone)]
pub struct Secret {
    value: SecretString,
    /// Where it came from, for `debug` and for errors.
    pub origin: String,
}

impl Secret {
    pub fn new(value: impl Into<String>, origin: impl Into<String>) -> Self {
        Self { value: value.into().into(), origin: origin.into() }
    }

    pub fn expose(&self) -> &str {
        self.value.expose_secret()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("***")
    }
}
