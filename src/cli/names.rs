//! Statuses and tokens, as they are printed.

use logit_sampler::Status;

use crate::text;

pub fn status_name(status: Status) -> &'static str {
    match status {
        Status::Ok => "ok",
        Status::Nan => "nan",
        Status::Empty => "empty",
        _ => unreachable!("only sequences and stop rules give {status:?}"),
    }
}

pub fn token_name(token: u32, labels: &[String]) -> String {
    labels.get(token as usize).map_or_else(|| token.to_string(), |label| format!("{token} {}", text::printable(label)))
}
