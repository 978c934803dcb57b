//! Text generation on burn's wgpu back end, with logits that never leave the GPU.
//!
//! [`glue`] is the part to copy, and [`Engine::generate`] is the decode loop around it.

mod engine;
mod files;
pub mod glue;
mod grammar;
mod model;
mod sampling;
mod search;
mod spellings;
mod text;
pub mod whisper;

pub use engine::{Completion, Engine, Generation, Options, Prompt};
pub use files::{DEFAULT_MODEL, ModelFiles, parse_file};
pub use sampling::SampleOn;
pub use text::{Text, chat};
