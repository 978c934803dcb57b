//! Replies, as a line of JSON. A kernel's source or an error's message follows on the next line.

use std::io;

use serde::{Serialize, Serializer};

use crate::api::Error;

#[derive(Default)]
pub struct Reply {
    pub text: String,
    pub words: Vec<u32>,
}

impl Reply {
    pub fn of(value: impl Serialize) -> Self {
        let mut text = Vec::new();
        value.serialize(&mut serde_json::Serializer::with_formatter(&mut text, Floats)).expect("every key is text");
        Self { text: String::from_utf8(text).expect("JSON is UTF-8"), words: Vec::new() }
    }

    pub fn followed_by(self, line: &str) -> Self {
        Self { text: self.text + "\n" + line, ..self }
    }
}

/// A value that serialises as an object with these keys.
macro_rules! object {
    ($($key:ident: $value:expr),* $(,)?) => {{
        #[derive(serde::Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Object<$($key),*> { $($key: $key),* }
        Object { $($key: $value),* }
    }};
}

pub(crate) use object;

/// Writes floats as the error messages do. serde_json's own way would add its tables to the download.
struct Floats;

impl serde_json::ser::Formatter for Floats {
    fn write_f32<W: ?Sized + io::Write>(&mut self, writer: &mut W, value: f32) -> io::Result<()> {
        write!(writer, "{value}")
    }

    /// JSON has no infinity, but JavaScript reads so large a number as one.
    fn write_f64<W: ?Sized + io::Write>(&mut self, writer: &mut W, value: f64) -> io::Result<()> {
        match value {
            f64::MIN => writer.write_all(b"-1e999"),
            f64::MAX => writer.write_all(b"1e999"),
            _ => write!(writer, "{value}"),
        }
    }
}

/// An f32 that may be infinite, which serde_json would write as null.
pub struct Real(pub f32);

impl Serialize for Real {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.is_finite() {
            true => serializer.serialize_f32(self.0),
            false => serializer.serialize_f64(f64::MAX.copysign(self.0.into())),
        }
    }
}

/// Programs rely on these names, so each is spelled out.
fn code(error: &Error) -> &'static str {
    match error {
        Error::InvalidRequest { .. } => "InvalidRequest",
        Error::InvalidArgument { .. } => "InvalidArgument",
        Error::TooLarge { .. } => "TooLarge",
        Error::Syntax { .. } => "Syntax",
        Error::Unsupported { .. } => "Unsupported",
        Error::BufferTooSmall { .. } => "BufferTooSmall",
        Error::MissingUsage { .. } => "MissingUsage",
        Error::StaleSequence => "StaleSequence",
        Error::NoFreeSequence { .. } => "NoFreeSequence",
        Error::OutOfMemory { .. } => "OutOfMemory",
        Error::NoAdapter | Error::Refused { .. } => "Refused",
        Error::DeviceLost => "DeviceLost",
        Error::Timeout(_) | Error::NeverSubmitted | Error::NeverRan => "NeverRan",
    }
}

pub fn error(error: &Error) -> Reply {
    let (request, field) = match error {
        // Here a draft is several fields, which this one leads.
        Error::InvalidRequest { request, field: "draft", .. } => (Some(request), Some("draft_tokens")),
        Error::InvalidRequest { request, field, .. } => (Some(request), Some(*field)),
        Error::InvalidArgument { name, .. } => (None, Some(*name)),
        Error::Unsupported { key, .. } => (None, Some(key.as_str())),
        _ => (None, None),
    };
    // The crate speaks in words of what is no field.
    let field = field.filter(|name| !name.contains(' '));
    Reply::of(object! { error: code(error), request: request, field: field }).followed_by(&error.to_string())
}
