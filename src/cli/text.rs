//! Text in and out: files, warnings, tables and JSON lines.

use std::fmt::Display;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

pub fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() }
}

/// `-` is standard input.
pub fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let outcome = match path == Path::new("-") {
        true => io::stdin().read_to_end(&mut bytes),
        false => std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    outcome.with_context(|| format!("cannot read {}", name_of(path)))?;
    must_be_no_pointer(&bytes).with_context(|| format!("cannot read {}", name_of(path)))?;
    let (text, _, had_errors) = encoding_rs::UTF_8.decode(&bytes);
    if had_errors {
        warn(format_args!("{} is not UTF-8, so some of its characters are lost", name_of(path)));
    }
    Ok(text.into_owned())
}

pub fn must_be_no_pointer(file: &[u8]) -> Result<()> {
    ensure!(!file.starts_with(b"version https://git-lfs"), "it is a Git LFS pointer: `git lfs pull` fetches the file");
    Ok(())
}

pub fn warn(message: impl Display) {
    let _ = writeln!(io::stderr(), "warning: {}", printable(&message.to_string()));
}

/// Whether it could break a line, turn it around, steer the terminal, or not stand in XML.
fn is_unruly(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

fn escaped(text: &str, is_escaped: impl Fn(char) -> bool) -> String {
    text.chars().map(|c| if is_escaped(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

pub fn printable(text: &str) -> String {
    escaped(text, is_unruly)
}

/// Also escapes what has no width, unless it is a mark on something that has.
pub fn visible(text: &str) -> String {
    let is_format = |c: char| matches!(c, '\u{ad}' | '\u{200b}'..='\u{200d}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}');
    let has_no_width = text.width() == 0;
    escaped(text, |c| is_unruly(c) || is_format(c) || has_no_width)
}

/// Bytes that are no whole character become `\xe2`, and `show` does the rest.
pub fn with_bytes_escaped(bytes: &[u8], show: impl Fn(&str) -> String) -> String {
    bytes.utf8_chunks().map(|chunk| show(chunk.valid()) + &chunk.invalid().escape_ascii().to_string()).collect()
}

pub fn probability(value: f64) -> String {
    if value > 0.0 && value < 1e-3 { format!("{value:.2e}") } else { format!("{value:.4}") }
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
        (0..headings.len()).map(|column| lines().map(|line| line[column].width()).max().unwrap_or(0)).collect();
    for line in lines() {
        let cells = line.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
            let padding = " ".repeat(width - cell.width());
            if column < left || headings[column].is_empty() { format!("{cell}{padding}") } else { padding + cell }
        });
        writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

pub fn json_line(out: &mut dyn Write, value: &impl Serialize) -> Result<()> {
    // Such characters can only be inside strings.
    let mut line = String::new();
    for c in serde_json::to_string(value)?.chars() {
        if is_unruly(c) { line += &format!("\\u{:04x}", u32::from(c)) } else { line.push(c) }
    }
    Ok(writeln!(out, "{line}")?)
}

/// Drawn on standard error, and only if that is a terminal.
pub fn progress(length: usize) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}")?;
    Ok(ProgressBar::new(length as u64).with_style(style).with_finish(indicatif::ProgressFinish::AndClear))
}
