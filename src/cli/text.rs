//! Small pieces of terminal and JSON output.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

pub fn read(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Escapes control characters, so that the user's text cannot break a line or steer the terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// A bar that is 30 columns long at a share of 1.
pub fn bar(share: f64) -> String {
    const PARTS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (share * 240.0).round() as usize;
    "█".repeat(eighths / 8) + PARTS[eighths % 8]
}

/// The first `left` columns are aligned to the left, and so is the last if it has no heading.
pub fn table(out: &mut dyn Write, left: usize, headings: &[&str], rows: &[Vec<String>]) -> Result<()> {
    let headings: Vec<String> = headings.iter().map(ToString::to_string).collect();
    let lines = || [&headings].into_iter().chain(rows);
    let widths: Vec<usize> =
        (0..headings.len()).map(|column| lines().map(|line| line[column].chars().count()).max().unwrap_or(0)).collect();
    for line in lines() {
        let cells = line.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
            match column < left || headings[column].is_empty() {
                true => format!("{cell:<width$}"),
                false => format!("{cell:>width$}"),
            }
        });
        writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

pub fn json_line(out: &mut dyn Write, value: &impl Serialize) -> Result<()> {
    Ok(writeln!(out, "{}", serde_json::to_string(value)?)?)
}

/// Drawn on standard error, and only if that is a terminal.
pub fn progress(length: usize) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}")?;
    Ok(ProgressBar::new(length as u64).with_style(style).with_finish(indicatif::ProgressFinish::AndClear))
}
