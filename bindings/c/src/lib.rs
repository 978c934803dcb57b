//! The C functions. Their comments become those of `include/logit_sampler.h`.
//!
//! # Safety
//!
//! Each pointer is null, or valid for what the comment says. A handle is used by one thread at a time.

#![allow(clippy::missing_safety_doc, reason = "one rule, above, holds for all")]

mod boundary;
mod generation;
mod rows;
mod settings;
