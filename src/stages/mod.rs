//! Turns a request into what the kernels run: its edits into a job's fields, and its filters into
//! a list of actions. A job's actions depend on its own request alone, so that its neighbours cannot
//! change its result.

pub mod edits;
mod filters;
pub mod repeats;
mod route;
pub mod rules;
mod trie;
mod upload;

pub use filters::{adaptive, below_one, carried, dynamic_temperature, mirostat};
pub use route::Route;
pub use upload::{Loan, LongList, Upload};
