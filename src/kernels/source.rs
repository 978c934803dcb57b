//! Puts a variant's WGSL together: the shared constants and records, its switches, and the files
//! that it names in `// import` lines, each once.
//!
//! A loop that ends its first line with `// unrolled` is written out. wgpu bounds every loop with a
//! counter of its own, which keeps a driver from doing that.

use std::fmt::Write;

use super::constants::{CONSTANTS, step_kind};
use super::variants::Reads;
use super::{Loader, Variant, records};
use crate::api::{Dtype, Stage};

macro_rules! files {
    ($($folder:literal: [$($name:literal),*],)*) => {
        &[$($((concat!($folder, "/", $name), include_str!(concat!("../../shaders/", $folder, "/", $name, ".wgsl"))),)*)*]
    };
}

const FILES: &[(&str, &str)] = files! {
    "shared": ["arithmetic", "bindings", "keys", "outcome", "prefix", "ranks", "scratch_quads", "scratch_words", "tiles", "weights", "wide"],
    "source": [
        "formats", "load_16", "load_16_aligned", "load_32", "load_32_aligned", "load_any", "one_model", "registers",
        "row", "two_models"
    ],
    "edits": ["bias", "early_stops", "edit", "mask", "overlay", "past", "patterns", "penalties", "repeats"],
    "filters": [
        "bracket", "cut", "draw", "dynamic", "finish", "gather", "limits", "listed", "scan", "select", "shortlist", "sigma", "spread",
        "steps", "summaries", "survey", "thresholds", "verdict"
    ],
    "report": ["dense", "logprobs", "probability", "rank", "report", "score", "scored", "sorted"],
    "speculation": ["accept", "drafts", "residual", "settle", "urn"],
    "history": ["commit", "history", "matches", "recall", "sequence", "stops", "trie"],
};

impl Variant {
    pub fn source(self) -> String {
        let mut wgsl = String::new();
        for (name, value) in CONSTANTS {
            let _ = writeln!(wgsl, "const {name} = {value}u;");
        }
        for &stage in Stage::ALL {
            let _ = writeln!(wgsl, "const STEP_{} = {}u;", stage.name().to_ascii_uppercase(), step_kind(stage));
        }
        for (name, on) in self.switches.named() {
            let _ = writeln!(wgsl, "const {name} = {on};");
        }
        if let Some(loader) = self.loader {
            let _ = writeln!(wgsl, "const DTYPE = {}u;", loader.dtype as u32);
        }
        wgsl.push_str(records::WGSL);
        self.append(self.kernel.file(), &mut Vec::new(), &mut wgsl);
        wgsl
    }

    fn append(self, name: &'static str, appended: &mut Vec<&'static str>, wgsl: &mut String) {
        let name = if name == "loader" { self.loader_file() } else { name };
        if appended.contains(&name) {
            return;
        }
        appended.push(name);
        let (_, source) = FILES.iter().find(|(file, _)| *file == name).expect("a file that is listed");
        for import in source.lines().filter_map(|line| line.strip_prefix("// import ")) {
            self.append(import, appended, wgsl);
        }
        wgsl.push('\n');
        unroll(source, wgsl);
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
        let end = format!("{}}}", &line[..line.len() - line.trim_start().len()]);
        let body = lines.by_ref().take_while(|line| *line != end).collect::<Vec<_>>().join("\n");
        for value in bound(words[4])..bound(words[7]) {
            let _ = writeln!(wgsl, "{{ const {} = {value}u;\n{body}\n}}", words[2]);
        }
    }
}
