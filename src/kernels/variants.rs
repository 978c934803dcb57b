//! The kernels, and the forms in which each is compiled.

use std::ops::BitOr;

use super::Family;
use super::constants::FRONT_LANES;
use crate::api::Dtype;

/// How a pass over the row loads its logits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Loader {
    pub dtype: Dtype,
    pub aligned: bool,
}

/// Code that is compiled only when a job needs it. No switch changes what another job gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Switches(u16);

impl Switches {
    pub const NONE: Self = Self(0);
    pub const EDITS: Self = Self(1 << 0);
    pub const WEIGHS: Self = Self(1 << 1);
    pub const MOMENTS: Self = Self(1 << 2);
    /// Summaries of the raw logits, for logprobs.
    pub const RAW: Self = Self(1 << 3);
    pub const LISTS: Self = Self(1 << 4);
    /// Actions that need the row's totals or another pass.
    pub const ROUNDS: Self = Self(1 << 5);
    pub const BRACKETS: Self = Self(1 << 6);
    pub const CUTS: Self = Self(1 << 7);
    /// Edits that match the end of the history.
    pub const MATCHES: Self = Self(1 << 8);
    /// A dynamic temperature.
    pub const DYNAMIC: Self = Self(1 << 9);
    /// Tokens that are banned by position.
    pub const BANS: Self = Self(1 << 10);
    pub const TOP_H: Self = Self(1 << 11);
    pub const MIN_KEEP: Self = Self(1 << 12);
    /// Two rows are read for one. No variant with it stands in for one without.
    pub const GUIDES: Self = Self(1 << 13);
    /// A job's workgroup has twice the lanes, which halves its loops over a long row.
    const LONG: Self = Self(1 << 14);

    /// In the order of their bits.
    const NAMES: [&str; 15] = [
        "EDITS", "WEIGHS", "MOMENTS", "RAW", "LISTS", "ROUNDS", "BRACKETS", "CUTS", "MATCHES", "DYNAMIC", "BANS",
        "TOP_H", "MIN_KEEP", "GUIDES", "LONG",
    ];
    /// But for `GUIDES` and `LONG`.
    const ALL: Self = Self(Self::GUIDES.0 - 1);

    #[cfg(any(test, feature = "bench"))]
    pub(super) fn subsets() -> impl Iterator<Item = Self> {
        (0..1 << Self::NAMES.len()).map(Self)
    }

    /// What a row's length alone turns on.
    pub fn for_vocab(vocab: u32) -> Self {
        Self::LONG.when(vocab > 1 << 16)
    }

    pub fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }

    pub fn has(self, all: Self) -> bool {
        self.0 & all.0 == all.0
    }

    pub(super) fn named(self) -> impl Iterator<Item = (&'static str, bool)> {
        (0..).zip(Self::NAMES).map(move |(bit, name)| (name, self.has(Self(1 << bit))))
    }

    /// Rare mixtures share the fullest form of a kernel, which keeps the variants few.
    fn completed(self, kernel: Kernel) -> Self {
        let is_within = |most: Self| (most | Self::GUIDES).has(self);
        let more = match kernel {
            Kernel::Scan if self == Self::GUIDES => Self::NONE,
            Kernel::Select if self.has(Self::GUIDES) && is_within(Self::LISTS | Self::WEIGHS) => {
                return Self::LISTS | Self::GUIDES;
            }
            _ if self.has(Self::GUIDES) || self.has(Self::MIN_KEEP) => Self::ALL,
            Kernel::Select if self.has(Self::TOP_H) && is_within(Self::TOP_H | Self::LISTS | Self::EDITS) => {
                Self::LISTS | Self::EDITS
            }
            Kernel::Select if self.has(Self::TOP_H) => Self::ALL,
            Kernel::Scan if self.has(Self::WEIGHS | Self::RAW) || self.has(Self::MOMENTS | Self::EDITS) => Self::ALL,
            Kernel::Scan if self.has(Self::MOMENTS | Self::RAW) => Self::ALL,
            Kernel::Scan => Self::WEIGHS.when(self.has(Self::MOMENTS)),
            Kernel::Select => return self.completed_for_select(),
            Kernel::Score => Self::RAW,
            Kernel::Spread | Kernel::Report | Kernel::Dense | Kernel::Sorted => Self::EDITS,
            Kernel::Overrule | Kernel::Accept | Kernel::Residual | Kernel::Settle => Self::EDITS,
            Kernel::Penalize | Kernel::Candidates | Kernel::Reshape | Kernel::Adapt => Self::EDITS,
            _ => Self::NONE,
        };
        self | more
    }

    /// Beside its edits, `select` has a form for shortlists alone, and a ladder of forms for rounds.
    fn completed_for_select(self) -> Self {
        if self.has(Self::DYNAMIC) && !self.has(Self::ROUNDS | Self::MOMENTS) {
            return (self | Self::ROUNDS | Self::MOMENTS).completed_for_select();
        }
        if !self.has(Self::ROUNDS) && !self.has(Self::BRACKETS) {
            // A plain draw weighs the row, but needs no `select`.
            return Self::LISTS.when(self.has(Self::LISTS)) | Self::EDITS.when(self.has(Self::EDITS));
        }
        let has_all_ways = self.has(Self::LISTS) || self.has(Self::BRACKETS | Self::MOMENTS);
        let weighs = has_all_ways || self.has(Self::BRACKETS) || self.has(Self::MOMENTS);
        self | Self::ROUNDS | Self::WEIGHS.when(weighs) | (Self::LISTS | Self::BRACKETS).when(has_all_ways)
    }
}

impl BitOr for Switches {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Which logits a kernel reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reads {
    Nothing,
    /// So many that each [`Loader`] is worth a variant.
    Rows,
    Few,
    TwoModels,
}

macro_rules! kernels {
    ($($kernel:ident: $file:literal, $family:ident, $reads:ident, [$($switch:ident),*];)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Kernel { $($kernel),* }

        impl Kernel {
            pub const ALL: &[Self] = &[$(Self::$kernel),*];

            pub(super) fn file(self) -> &'static str {
                match self { $(Self::$kernel => $file),* }
            }

            pub fn family(self) -> Family {
                match self { $(Self::$kernel => Family::$family),* }
            }

            pub(super) fn reads(self) -> Reads {
                match self { $(Self::$kernel => Reads::$reads),* }
            }

            fn switches(self) -> Switches {
                match self { $(Self::$kernel => Switches::NONE $(| Switches::$switch)*),* }
            }
        }
    };
}

kernels! {
    Recall: "history/recall", Recall, Nothing, [];
    Matches: "history/matches", Matches, Nothing, [];
    Edit: "edits/edit", Edit, Few, [MATCHES, BANS, GUIDES];
    Scan: "filters/scan", Filters, Rows, [EDITS, WEIGHS, MOMENTS, RAW, GUIDES];
    Overrule: "rules/overrule", Overrule, Few, [EDITS, GUIDES];
    Spread: "filters/spread", Filters, Rows, [EDITS, GUIDES];
    Sigma: "filters/sigma", Filters, Nothing, [];
    Select: "filters/select", Filters, Few, [EDITS, WEIGHS, MOMENTS, LISTS, ROUNDS, BRACKETS, DYNAMIC, TOP_H, MIN_KEEP, GUIDES, LONG];
    Gather: "filters/gather", Filters, Rows, [EDITS, GUIDES];
    Finish: "filters/finish", Filters, Few, [EDITS, CUTS, MIN_KEEP, GUIDES, LONG];
    Reshape: "adaptive/reshape", Filters, Few, [EDITS, GUIDES];
    Adapt: "adaptive/adapt", Filters, Few, [EDITS, GUIDES];
    Vet: "speculation/vet", Filters, Few, [];
    Accept: "speculation/accept", Accept, TwoModels, [EDITS, GUIDES];
    Residual: "speculation/residual", Redraw, TwoModels, [EDITS, GUIDES];
    Settle: "speculation/settle", Redraw, TwoModels, [EDITS, GUIDES];
    Follow: "speculation/follow", Follow, Nothing, [];
    Penalize: "search/penalize", Beam, Few, [EDITS];
    Candidates: "search/candidates", Beam, Few, [EDITS];
    Advance: "search/advance", Advance, Nothing, [];
    Report: "report/report", Filters, Few, [EDITS, GUIDES];
    Score: "report/score", Score, Rows, [RAW];
    Rank: "report/rank", Rank, Few, [];
    Dense: "report/dense", Filters, Few, [EDITS, GUIDES];
    Sorted: "report/sorted", Filters, Few, [EDITS, GUIDES];
    Commit: "history/commit", Commit, Nothing, [];
    Sequence: "history/sequence", Sequence, Nothing, [];
}

/// One compiled form of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub kernel: Kernel,
    pub(super) loader: Option<Loader>,
    pub(super) switches: Switches,
}

impl Variant {
    /// Forgets whatever the kernel does not depend on, so that equal code is compiled once.
    pub fn new(kernel: Kernel, loader: Option<Loader>, switches: Switches) -> Self {
        let own = |switches: Switches| Switches(switches.0 & kernel.switches().0);
        let loader = loader.filter(|_| kernel.reads() == Reads::Rows);
        let form = own(Switches(own(switches).0 & !Switches::LONG.0).completed(kernel));
        Self { kernel, loader, switches: form | Switches(own(switches).0 & Switches::LONG.0) }
    }

    /// Of a job's workgroup. A long row takes all that the default limits allow.
    pub(super) fn lanes(self) -> u32 {
        if self.switches.has(Switches::LONG) { 2 * FRONT_LANES } else { FRONT_LANES }
    }

    /// The same form, for other logits.
    pub fn with_loader(self, loader: Loader) -> Self {
        Self { loader: self.loader.map(|_| loader), ..self }
    }

    /// Whether it can run in place of `other`, which it does with the same results.
    pub fn covers(self, other: Self) -> bool {
        let reads_alike =
            self.loader == other.loader && self.switches.has(Switches::GUIDES) == other.switches.has(Switches::GUIDES);
        self.kernel == other.kernel && reads_alike && self.switches.has(other.switches)
    }

    /// The one among `reserved` that covers it with the fewest switches, or else itself.
    pub fn or_covering(self, reserved: impl IntoIterator<Item = Self>) -> Self {
        let covering = reserved.into_iter().filter(|other| other.covers(self));
        covering.min_by_key(|other| (other.switches.0.count_ones(), other.switches.0)).unwrap_or(self)
    }

    #[cfg(any(test, feature = "bench"))]
    pub fn all() -> Vec<Self> {
        let mut all = Vec::new();
        for &kernel in Kernel::ALL {
            for dtype in [Dtype::F32, Dtype::F16, Dtype::Bf16] {
                for aligned in [true, false] {
                    let subsets = Switches::subsets().filter(|&subset| kernel.switches().has(subset));
                    all.extend(subsets.map(|subset| Self::new(kernel, Some(Loader { dtype, aligned }), subset)));
                }
            }
        }
        all.sort_by_cached_key(|variant| variant.name());
        all.dedup();
        all
    }

    pub fn name(self) -> String {
        let mut name = format!("{:?}", self.kernel);
        if let Some(Loader { dtype, aligned }) = self.loader {
            name += &format!("-{dtype}{}", if aligned { "" } else { "-unaligned" });
        }
        for (switch, _) in self.switches.named().filter(|&(_, on)| on) {
            name += &format!("-{switch}");
        }
        name.to_ascii_lowercase()
    }
}
