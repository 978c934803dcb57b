//! Statuses and tokens, as they are printed.

use logit_sampler::{Finish, Status};

use crate::text;

pub fn status_name(status: Status) -> &'static str {
    match status {
        Status::Ok => "ok",
        Status::Nan => "nan",
        Status::Empty => "empty",
        Status::Finished => "finished",
        _ => unreachable!("only sequences give {status:?}"),
    }
}

pub fn finish_name(finish: Finish) -> &'static str {
    match finish {
        Finish::Stop => "stop",
        Finish::Length => "length",
        _ => unreachable!("only sequences give {finish:?}"),
    }
}

pub fn token_name(token: u32, labels: &[String]) -> String {
    labels.get(token as usize).map_or_else(|| token.to_string(), |label| format!("{token} {}", text::printable(label)))
}
