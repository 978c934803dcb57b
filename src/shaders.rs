//! Assembles a kernel's WGSL: shared constants, the variant's switches, and the files that the
//! kernel names in `// import` lines, each once.

use std::fmt::Write;

use crate::Dtype;
use crate::records::{CONSTANTS, LOG2_ZERO};

macro_rules! files {
    ($folder:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!("../shaders/", $folder, $name, ".wgsl")))),*]
    };
}

const COMMON: &[(&str, &str)] = files!("common/":
    "arithmetic", "cut", "drafts", "draw", "history", "keys", "load_16", "load_16_aligned", "load_32",
    "load_32_aligned", "outcome", "probability", "raw", "records", "rounds", "row", "scratch",
    "shortlist", "survey", "tally", "tiles", "weights", "wide", "widen"
);

/// A bind group's slots. The discriminant is the binding number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Params,
    Jobs,
    Logits,
    States,
    Scratch,
    Counters,
    Results,
    Output,
    Words,
    Masks,
    Drafts,
    Sequences,
}

impl Binding {
    pub const COUNT: usize = Self::Sequences as usize + 1;

    pub fn is_written(self) -> bool {
        use Binding::*;
        matches!(self, States | Scratch | Counters | Results | Output | Sequences)
    }
}

/// Kernels of one family share a bind group. Each family fits the default of 8 storage buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Core,
    Edits,
    Commit,
    Sequence,
}

impl Family {
    pub fn bindings(self) -> &'static [Binding] {
        use Binding::*;
        match self {
            Self::Core => &[Params, Jobs, Logits, States, Scratch, Counters, Results, Output],
            Self::Edits => &[Params, Jobs, Logits, States, Scratch, Words, Masks, Drafts, Sequences],
            Self::Commit => &[Params, Jobs, Results, Output, Words, Sequences],
            Self::Sequence => &[Params, Results, Words, Sequences],
        }
    }
}

/// How a kernel reads logits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Loader {
    pub dtype: Dtype,
    pub aligned: bool,
}

/// Code that is compiled only when a job needs it. No switch changes what another job gets.
pub mod switch {
    pub const EDITS: u8 = 1 << 0;
    pub const WEIGHS: u8 = 1 << 1;
    pub const SHORTLISTS: u8 = 1 << 2;
    pub const ROUNDS: u8 = 1 << 3;
    /// Rounds that leave tokens undecided.
    pub const CUTS: u8 = 1 << 4;
    /// Top-n-sigma, and the filters after min-p.
    pub const BANDS: u8 = 1 << 5;
    /// Logprobs from the final distribution.
    pub const FINAL: u8 = 1 << 6;
    /// Reads the row that logprobs come from.
    pub const REPORT: u8 = 1 << 7;

    /// In the order of their bits.
    pub const NAMES: [&str; 8] = ["EDITS", "WEIGHS", "SHORTLISTS", "ROUNDS", "CUTS", "BANDS", "FINAL", "REPORT"];

    /// Some switches bring others with them, which keeps the variants few.
    pub const fn completed(switches: u8) -> u8 {
        let switches = if switches & BANDS != 0 { switches | CUTS | WEIGHS } else { switches };
        let switches = if switches & CUTS != 0 { switches | ROUNDS } else { switches };
        if switches & ROUNDS != 0 { switches | SHORTLISTS } else { switches }
    }
}
use switch::*;

struct Description {
    name: &'static str,
    source: &'static str,
    family: Family,
    reads_logits: bool,
    /// The switches that follow the batch, and those that are always on.
    optional: u8,
    fixed: u8,
}

macro_rules! kernels {
    ($($kernel:ident: $file:literal, $family:ident, $reads_logits:literal, $optional:expr, $fixed:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Kernel { $($kernel),* }

        impl Kernel {
            #[cfg(test)]
            pub const ALL: &[Self] = &[$(Self::$kernel),*];

            fn description(self) -> Description {
                match self {
                    $(Self::$kernel => Description {
                        name: stringify!($kernel),
                        source: include_str!(concat!("../shaders/", $file, ".wgsl")),
                        family: Family::$family,
                        reads_logits: $reads_logits,
                        optional: $optional,
                        fixed: $fixed,
                    }),*
                }
            }
        }
    };
}

kernels! {
    // Kernel: file, family, reads logits, optional switches, fixed switches
    Mask: "mask", Edits, false, 0, 0;
    Penalize: "penalize", Edits, true, 0, 0;
    Scan: "scan", Core, true, EDITS | WEIGHS | BANDS, 0;
    Moments: "moments", Core, true, EDITS, 0;
    Sigma: "sigma", Core, false, 0, 0;
    Select: "select", Core, true, EDITS | SHORTLISTS | ROUNDS | BANDS, 0;
    Histogram: "histogram", Core, true, EDITS, 0;
    Locate: "locate", Core, false, 0, 0;
    Gather: "gather", Core, true, EDITS | BANDS, 0;
    Finish: "finish", Core, true, EDITS | CUTS | BANDS, 0;
    Propose: "propose", Edits, true, EDITS, 0;
    Accept: "accept", Core, false, 0, 0;
    Residual: "residual", Core, true, EDITS, 0;
    Settle: "settle", Core, true, EDITS, 0;
    ReportScan: "scan", Core, true, EDITS | FINAL, REPORT | WEIGHS;
    Report: "report", Core, true, EDITS | FINAL, REPORT;
    Commit: "commit", Commit, false, 0, 0;
    Dense: "dense", Core, true, EDITS, 0;
    Sorted: "sorted", Core, true, EDITS, 0;
    Sequence: "sequence", Sequence, false, 0, 0;
}

/// One compiled form of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub kernel: Kernel,
    loader: Option<Loader>,
    switches: u8,
}

impl Variant {
    /// Forgets whatever the kernel does not depend on, so that equal code is compiled once.
    pub fn new(kernel: Kernel, loader: Option<Loader>, switches: u8) -> Self {
        let description = kernel.description();
        // Raw logprobs are from before the edits.
        let unedited = if description.fixed & REPORT != 0 && switches & FINAL == 0 { EDITS } else { 0 };
        let switches = (completed(switches) & description.optional & !unedited) | description.fixed;
        Self { kernel, loader: loader.filter(|_| description.reads_logits), switches }
    }

    #[cfg(test)]
    pub fn all() -> Vec<Self> {
        let mut all = Vec::new();
        for &kernel in Kernel::ALL {
            for dtype in [Dtype::F32, Dtype::F16, Dtype::Bf16] {
                for aligned in [true, false] {
                    for variant in Self::new(kernel, Some(Loader { dtype, aligned }), u8::MAX).and_plainer() {
                        if !all.contains(&variant) {
                            all.push(variant);
                        }
                    }
                }
            }
        }
        all
    }

    /// This variant, and each that a batch with only some of the same requests could use.
    pub fn and_plainer(self) -> impl Iterator<Item = Self> {
        (0..REPORT).map(move |subset| Self::new(self.kernel, self.loader, self.switches & subset))
    }

    pub fn family(self) -> Family {
        self.kernel.description().family
    }

    pub fn name(self) -> String {
        let mut name = self.kernel.description().name.to_lowercase();
        if let Some(Loader { dtype, aligned }) = self.loader {
            name += &format!("-{dtype}{}", if aligned { "" } else { "-unaligned" });
        }
        for (bit, switch) in NAMES.iter().enumerate() {
            if self.switches & self.kernel.description().optional & (1 << bit) != 0 {
                name += &format!("-{}", switch.to_lowercase());
            }
        }
        name
    }

    pub fn source(self) -> String {
        let mut wgsl = format!("const LOG2_ZERO = {LOG2_ZERO:?};\n");
        for (name, value) in CONSTANTS {
            let _ = writeln!(wgsl, "const {name} = {value}u;");
        }
        for (bit, name) in NAMES.iter().enumerate() {
            let _ = writeln!(wgsl, "const {name} = {};", self.switches & (1 << bit) != 0);
        }
        let _ = writeln!(wgsl, "const BF16 = {};", self.loader.is_some_and(|loader| loader.dtype == Dtype::Bf16));
        self.append(self.kernel.description().source, &mut Vec::new(), &mut wgsl);
        wgsl
    }

    fn append(self, source: &'static str, imported: &mut Vec<&'static str>, wgsl: &mut String) {
        for name in source.lines().filter_map(|line| line.strip_prefix("// import ")) {
            let name = if name == "load" { self.loader_file() } else { name };
            if !imported.contains(&name) {
                imported.push(name);
                let (_, file) = COMMON.iter().find(|(file, _)| *file == name).expect("a file of shaders/common");
                self.append(file, imported, wgsl);
            }
        }
        wgsl.push('\n');
        wgsl.push_str(source);
    }

    fn loader_file(self) -> &'static str {
        let loader = self.loader.expect("a kernel that reads logits has a loader");
        match (loader.dtype, loader.aligned) {
            (Dtype::F32, true) => "load_32_aligned",
            (Dtype::F32, false) => "load_32",
            (_, true) => "load_16_aligned",
            (_, false) => "load_16",
        }
    }
}

#[cfg(test)]
mod tests;
