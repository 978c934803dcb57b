//! What the declaration of a request's field says about it, and the code that follows from that.

use std::fmt;

use super::validate::Rules;
use super::{
    Breakers, Draft, EarlyStopping, Error, Feature, Mask, Request, SamplerState, Scored, Search, Sequence, Stage,
};

/// What a field is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Where the logits and the token are.
    Place,
    /// It changes the row before the temperature and the filters.
    Edit,
    /// The temperature, the filters and the way of drawing.
    Filter,
    /// The uniforms.
    Chance,
    /// What earlier steps have left.
    State,
    /// When the output ends.
    Stop,
    /// What the sample says beside its token.
    Report,
    /// Drafts and beams.
    Branch,
}

/// The values that a field, or each entry of its list, may have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Range {
    Any,
    Between(f32, f32),
    /// Above zero, and at most this.
    Positive(f32),
    /// From zero to this.
    Count(u32),
    Row,
    /// In the vocabulary.
    Token,
}

impl Range {
    pub const SHARE: Self = Self::Between(0.0, 1.0);
    pub const FINITE: Self = Self::Between(f32::MIN, f32::MAX);
    pub const NOT_NEGATIVE: Self = Self::Between(0.0, f32::MAX);

    #[inline]
    fn holds(self, value: f64, vocab: u32) -> bool {
        match self {
            Self::Any | Self::Row => true,
            Self::Between(least, most) => (least.into()..=most.into()).contains(&value),
            Self::Positive(most) => value > 0.0 && value <= most.into(),
            Self::Count(most) => value <= most.into(),
            Self::Token => value < vocab.into(),
        }
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Any | Self::Row => f.write_str("any"),
            Self::Between(f32::MIN, f32::MAX) => f.write_str("finite"),
            Self::Between(least, f32::MAX) => write!(f, "finite and at least {least}"),
            Self::Between(least, most @ 1e7..) => write!(f, "from {least:e} to {most:e}"),
            Self::Between(least, most) => write!(f, "from {least} to {most}"),
            Self::Positive(f32::MAX) => f.write_str("finite and above 0"),
            Self::Positive(most) => write!(f, "above 0 and at most {most}"),
            Self::Count(most) => write!(f, "from 0 to {most}"),
            Self::Token => f.write_str("below the vocabulary"),
        }
    }
}

/// What `#[field(..)]` says: the class, and then any of the others by name.
#[derive(Clone, Copy, Debug)]
pub struct Traits {
    pub class: Class,
    pub range: Range,
    /// What a reservation needs once the field is not at its default.
    pub feature: Option<Feature>,
    /// The step of `explain` in which it takes effect. Without one it only tunes other fields.
    pub step: Option<&'static str>,
    /// Whether requests may differ in it, and still share a plan.
    pub varies: bool,
    /// Whether -1 in a file means its default.
    pub minus_one_is_off: bool,
    /// Whether a file gives it under its own name.
    pub has_key: bool,
}

impl Traits {
    pub const fn new(class: Class) -> Self {
        Self {
            class,
            range: Range::Any,
            feature: None,
            step: None,
            varies: false,
            minus_one_is_off: false,
            has_key: true,
        }
    }

    setters!(range: Range, varies: bool, minus_one_is_off: bool, has_key: bool);

    pub const fn feature(self, feature: Feature) -> Self {
        Self { feature: Some(feature), ..self }
    }

    pub const fn step(self, step: &'static str) -> Self {
        Self { step: Some(step), ..self }
    }

    /// The field turns this stage on.
    pub const fn stage(self, stage: Stage) -> Self {
        self.feature(Feature::Filter(stage)).step(stage.name())
    }
}

/// One of `Request::FIELDS`.
#[derive(Debug)]
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
pub struct Field {
    pub name: &'static str,
    /// The lines of its documentation.
    #[cfg(feature = "cli")]
    pub doc: &'static [&'static str],
    /// As the source spells it.
    #[cfg(feature = "cli")]
    pub default: &'static str,
    pub traits: Traits,
    pub place: fn(&mut Request) -> Place<'_>,
    pub is_default: fn(&Request) -> bool,
    /// To the first from the second.
    pub copy: fn(&mut Request, &Request),
}

impl Field {
    /// The first paragraph of its documentation.
    #[cfg(feature = "cli")]
    pub fn summary(&self) -> String {
        Vec::from_iter(self.doc.iter().map(|line| line.trim()).take_while(|line| !line.is_empty())).join(" ")
    }

    pub fn reset(&self, request: &mut Request) {
        (self.copy)(request, Request::default_ref());
    }
}

macro_rules! places {
    ($($variant:ident($type:ty),)*) => {
        /// A field of some request, by its type.
        #[derive(Debug)]
        #[cfg_attr(not(feature = "serde"), allow(dead_code))]
        pub enum Place<'a> { $($variant(&'a mut $type),)* }

        $(impl<'a> From<&'a mut $type> for Place<'a> {
            fn from(field: &'a mut $type) -> Self {
                Self::$variant(field)
            }
        })*
    };
}

places! {
    Flag(bool),
    Real(f32),
    OptionalReal(Option<f32>),
    Whole(u32),
    OptionalWhole(Option<u32>),
    Step(u64),
    Seed(Option<u64>),
    Uniform(Option<f64>),
    Uniforms(Vec<f64>),
    Ids(Vec<u32>),
    IdLists(Vec<Vec<u32>>),
    Biases(Vec<(u32, f32)>),
    SequenceBiases(Vec<(Vec<u32>, f32)>),
    ByPosition(Vec<(u32, Vec<u32>)>),
    Order(Option<Vec<Stage>>),
    EarlyStopping(EarlyStopping),
    State(Option<SamplerState>),
    Breakers(Option<Breakers>),
    Scored(Option<Scored>),
    Mask(Option<Mask>),
    Masks(Vec<Mask>),
    Draft(Option<Draft>),
    Sequence(Option<Sequence>),
    Search(Option<Search>),
}

impl Rules {
    /// Lists have rules of their own, since a batch may lend them.
    #[inline(always)]
    pub(super) fn in_range(
        self,
        name: &'static str,
        field: &dyn std::any::Any,
        range: Range,
        vocab: u32,
    ) -> Result<(), Error> {
        #[inline(always)]
        fn given<T: Copy + 'static>(field: &dyn std::any::Any) -> Option<T> {
            field.downcast_ref().copied().or_else(|| *field.downcast_ref()?)
        }
        match (given::<f32>(field), given::<u32>(field)) {
            (Some(real), _) => self.require(range.holds(real.into(), vocab), name, real, range),
            (_, Some(token)) if range == Range::Token => self.tokens(name, [token].into_iter(), vocab),
            (_, Some(whole)) => self.require(range.holds(whole.into(), vocab), name, whole, range),
            _ => Ok(()),
        }
    }
}

/// Declares `Request`, whose fields have their defaults and their [`Traits`], with all that must name every field.
macro_rules! request {
    ($(#[$meta:meta])* pub struct Request {$(
        $(#[doc = $doc:literal])+
        #[field($class:ident $(, $key:ident = $value:expr)*)]
        pub $name:ident: $type:ident $(<$item:ty>)? = $default:expr,
    )*}) => {
        $(#[$meta])*
        pub struct Request {$(
            $(#[doc = $doc])+
            #[doc = concat!("\n\nThe default is `", stringify!($default), "`.")]
            pub $name: $type $(<$item>)?,
        )*}

        #[allow(non_upper_case_globals)]
        mod traits {
            use super::*;
            $(pub const $name: Traits = Traits::new(Class::$class)$(.$key($value))*;)*
        }

        impl Request {
            /// A draw from the plain softmax of `row`.
            pub const fn new(row: u32) -> Self {
                Self { $($name: $default),* }.row(row)
            }

            $(request!(@setter $name: $type $(<$item>)?);)*

            pub(crate) const FIELDS: &[Field] = &[$(Field {
                name: stringify!($name),
                #[cfg(feature = "cli")]
                doc: &[$($doc),+],
                #[cfg(feature = "cli")]
                default: stringify!($default),
                traits: traits::$name,
                place: |request| (&mut request.$name).into(),
                is_default: |request| request!(@equal $type: request.$name, Self::default_ref().$name),
                copy: |to, from| to.$name.clone_from(&from.$name),
            }),*];

            // These two run for every request of a batch, and so are written out.

            pub(super) fn agrees_with(&self, other: &Self) -> bool {
                $((traits::$name.varies || request!(@equal $type: self.$name, other.$name)))&&*
            }

            pub(super) fn check_ranges(&self, rules: Rules, vocab: u32) -> Result<(), Error> {
                $(if const { !matches!(traits::$name.range, Range::Any) } {
                    rules.in_range(stringify!($name), &self.$name, traits::$name.range, vocab)?;
                })*
                Ok(())
            }
        }
    };
    // With AVX-512, glibc's `memcmp` takes hundreds of cycles over the dangling pointer of an empty list.
    (@equal Vec: $own:expr, $other:expr) => { ($own.is_empty() && $other.is_empty()) || $own == $other };
    (@equal $type:ident: $own:expr, $other:expr) => { $own == $other };
    // These have setters of their own.
    (@setter step: $($type:tt)*) => {};
    (@setter auto_step: $($type:tt)*) => {};
    (@setter order: $($type:tt)*) => {};
    (@setter search: $($type:tt)*) => {};
    (@setter $name:ident: Option<$item:ty>) => { setters!(optional $name: $item); };
    (@setter $name:ident: Vec<$item:ty>) => { setters!(lists $name: $item); };
    (@setter $name:ident: $type:ty) => { setters!($name: $type); };
}

pub(super) use request;
