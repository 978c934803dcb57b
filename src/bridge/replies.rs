//! Replies, as a line of JSON. A kernel's source or an error's message follows on the next line.

use serde::Serialize;

use crate::api::Error;

#[derive(Default)]
pub struct Reply {
    pub text: String,
    pub words: Vec<u32>,
}

impl Reply {
    pub fn of(value: impl Serialize) -> Self {
        Self { text: serde_json::to_string(&value).expect("it names no buffer or pool"), words: Vec::new() }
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
        Error::NoToken { .. } => unreachable!("only a `Generation` gives it"),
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
