//! Streams a batch to standard output.

use std::io::Write;

use anyhow::Result;
use burn_generate::{Completion, Text};

/// Prints the first unfinished completion as it grows. The others catch up when their turn comes.
pub struct Printer<'a> {
    headings: &'a [String],
    row: usize,
    /// How many bytes of that row's text are out, once its heading is.
    printed: Option<usize>,
}

impl<'a> Printer<'a> {
    pub fn new(headings: &'a [String]) -> Self {
        Self { headings, row: 0, printed: None }
    }

    pub fn update(&mut self, text: &Text, completions: &[Completion]) -> Result<()> {
        let mut out = std::io::stdout().lock();
        while let Some(Completion { tokens, finish }) = completions.get(self.row) {
            // A lone output has no heading, so that it can be piped.
            if self.printed.is_none() && self.headings.len() > 1 {
                writeln!(out, "{}> {}", if self.row > 0 { "\n" } else { "" }, self.headings[self.row])?;
            }
            let (decoded, printed) = (text.decode(tokens)?, self.printed.take().unwrap_or(0));
            if finish.is_none() {
                // A character may be split between this token and the next.
                let settled = decoded.trim_end_matches(char::REPLACEMENT_CHARACTER);
                write!(out, "{}", &settled[printed..])?;
                self.printed = Some(settled.len());
                break;
            }
            writeln!(out, "{}", &decoded[printed..])?;
            self.row += 1;
        }
        Ok(out.flush()?)
    }
}
