//! Puts a variant's WGSL together: the shared constants and records, its switches, and the files
//! that it names in `// import` lines, each once.
//!
//! A block under a switch that is off is left out, since naga would pass it on to the driver, with
//! all that it calls. A loop that ends its first line with `// unrolled` is written out. wgpu bounds every loop with a
//! counter of its own, which keeps a driver from doing that.

use std::fmt::Write;

use super::constants::{CONSTANTS, DTYPE_ANY, action_kind};
use super::variants::Reads;
use super::{Kernel, Loader, Variant, records};
use crate::api::{Dtype, Stage};

macro_rules! files {
    ($($folder:literal: [$($name:literal),*],)*) => {
        &[$($((concat!($folder, "/", $name), include_str!(concat!("../../shaders/", $folder, "/", $name, ".wgsl"))),)*)*]
    };
}

const FILES: &[(&str, &str)] = files! {
    "shared": ["arithmetic", "bindings", "floats", "keys", "outcome", "prefix", "ranks", "scratch_quads", "scratch_words", "tally", "tiles", "weights", "wide"],
    "source": [
        "formats", "guidance", "load_16", "load_16_aligned", "load_32", "load_32_aligned", "load_any", "one_model", "registers",
        "row", "two_models"
    ],
    "edits": ["amounts", "bias", "early_stops", "edit", "mask", "overlay", "past", "patterns", "penalties", "positions", "repeats"],
    "rules": ["chunks", "forced", "overrule", "thinking", "timestamps"],
    "filters": [
        "draw", "dynamic", "finish", "first", "gather", "gates", "listed", "scan", "select", "shortlist", "sigma", "spread",
        "actions", "summaries", "survey", "thresholds", "conclusion", "careful", "top_h", "bound", "chunk_sort", "redraw", "reweigh"
    ],
    "adaptive": ["adapt", "reshape", "urn"],
    "bracket": ["bracket", "edges", "histogram", "probe", "ties"],
    "cut": ["contenders", "cut", "order", "undecided", "window"],
    "report": ["dense", "logprobs", "probability", "rank", "report", "score", "scored", "sorted"],
    "speculation": ["accept", "follow", "residual", "settle", "urn", "vet"],
    "search": ["advance", "candidates", "members", "penalize", "ranking"],
    "history": ["commit", "history", "matches", "recall", "sequence", "stops", "trie"],
};

impl Variant {
    pub fn source(self) -> String {
        let mut wgsl = String::new();
        for (name, value) in CONSTANTS {
            let _ = writeln!(wgsl, "const {name} = {value}u;");
        }
        for &stage in Stage::ALL {
            let _ = writeln!(wgsl, "const ACTION_{} = {}u;", stage.name().to_ascii_uppercase(), action_kind(stage));
        }
        for (name, on) in self.switches.named() {
            let _ = writeln!(wgsl, "const {name} = {on};");
        }
        let _ = writeln!(wgsl, "const LANES = {}u;", self.lanes());
        let _ =
            writeln!(wgsl, "const STORED_DTYPE = {}u;", self.loader.map_or(DTYPE_ANY, |loader| loader.dtype as u32));
        wgsl.push_str(records::WGSL);
        self.append(self.kernel.file(), &mut Vec::new(), &mut wgsl);
        wgsl
    }

    fn append(self, name: &'static str, appended: &mut Vec<&'static str>, wgsl: &mut String) {
        let name = match name {
            "loader" => self.loader_file(),
            "scratch" if matches!(self.kernel, Kernel::Overrule | Kernel::Penalize) => "shared/scratch_words",
            "scratch" => "shared/scratch_quads",
            file => file,
        };
        if appended.contains(&name) {
            return;
        }
        appended.push(name);
        let (_, source) = FILES.iter().find(|(file, _)| *file == name).expect("a file that is listed");
        for import in source.lines().filter_map(|line| line.strip_prefix("// import ")) {
            self.append(import, appended, wgsl);
        }
        wgsl.push('\n');
        unroll(&self.without_switched_off(source), wgsl);
    }

    /// Such a block starts `if A {`, `if !A {`, `if A || B {` or any of them with `&& ...`, and has no `else`.
    fn without_switched_off(self, source: &str) -> String {
        let is_off = |term: &str| {
            self.switches.named().any(|(own, on)| if on { term.strip_prefix('!') == Some(own) } else { term == own })
        };
        let mut kept = String::new();
        let mut lines = source.lines();
        while let Some(line) = lines.next() {
            let condition = line.trim_start().strip_prefix("if ").and_then(|rest| rest.strip_suffix(" {"));
            let first_term = condition.and_then(|condition| condition.split(" && ").next());
            if first_term.is_some_and(|term| term.trim_matches(['(', ')']).split(" || ").all(is_off)) {
                body_of(line, &mut lines);
            } else {
                let _ = writeln!(kept, "{line}");
            }
        }
        kept
    }

    fn loader_file(self) -> &'static str {
        match self.loader {
            Some(Loader { dtype: Dtype::F32, aligned: true }) => "source/load_32_aligned",
            Some(Loader { dtype: Dtype::F32, aligned: false }) => "source/load_32",
            Some(Loader { aligned: true, .. }) => "source/load_16_aligned",
            Some(Loader { aligned: false, .. }) => "source/load_16",
            None if self.kernel.reads() == Reads::TwoModels => "source/two_models",
            None => "source/one_model",
        }
    }
}

/// Takes the lines of the block that `header` opens, and the brace that closes it.
fn body_of(header: &str, lines: &mut std::str::Lines<'_>) -> String {
    let end = format!("{}}}", &header[..header.len() - header.trim_start().len()]);
    let body = lines.take_while(|line| *line != end).collect::<Vec<_>>();
    assert!(!body.iter().any(|line| line.starts_with(&end)), "an `else` after {header:?}");
    body.join("\n")
}

/// Such a loop reads `for (var i = 0u; i < 16u; i++) {`, and holds no other like it.
fn unroll(source: &str, wgsl: &mut String) {
    let mut lines = source.lines();
    while let Some(line) = lines.next() {
        let Some(header) = line.strip_suffix("// unrolled") else {
            let _ = writeln!(wgsl, "{line}");
            continue;
        };
        let words: Vec<&str> = header.split_whitespace().collect();
        let bound = |word: &str| word.trim_end_matches("u;").parse::<u32>().expect("a literal bound");
        let body = body_of(line, &mut lines);
        for value in bound(words[4])..bound(words[7]) {
            let _ = writeln!(wgsl, "{{ const {} = {value}u;\n{body}\n}}", words[2]);
        }
    }
}
