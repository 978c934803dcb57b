//! For tests: kernels whose arithmetic is as bad as WGSL allows. A software driver's is nearly exact.
//!
//! `exp2`, `log2`, `log`, `sqrt` and division err by the most that they may. `fma` is not fused, and
//! its zero is negative. In half of the variants, the sums and products within an expression are
//! taken in the opposite order, and a product is fused with what is added to it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{BinaryOperator, Expression, MathFunction, ScalarKind, TypeInner};

/// Which way each operation errs. The kernels read it from the stamp's spare bits, so that one
/// compiled kernel serves for all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lean {
    Up,
    Down,
    /// As a hash of the result has it, so that no operation is monotone.
    Either,
}

impl Lean {
    /// For the powers, the logarithms and the quotients.
    pub fn stamp_bits(leans: [Self; 3]) -> u32 {
        leans.into_iter().rev().fold(0, |bits, lean| bits << 2 | lean as u32) << 24
    }
}

const OPERATIONS: &str = "
fn sloppy_signs(kind: u32, results: vec4f) -> vec4f {
    let lean = (params.stamp >> (24u + 2u * kind)) & 3u;
    let coins = (bitcast<vec4u>(results) * 0x9e3779b1u) >> vec4(31u);
    return 1.0 - 2.0 * vec4f(vec4i(select(vec4(lean), coins, lean == 2u)));
}
fn sloppy_by_ulps(kind: u32, results: vec4f, ulps: vec4f) -> vec4f {
    let bits = bitcast<vec4i>(results);
    let steps = (bitcast<vec4i>(floor(min(ulps, vec4(999.0))) + 0x1p23f) & vec4(1023)) * vec4i(sloppy_signs(kind, results));
    return bitcast<vec4f>(select(bits + steps, bits, (abs(results) < vec4(0x1p-120f)) | (abs(results) > vec4(0x1p126f))));
}
fn sloppy_exp2(x: vec4f) -> vec4f {
    return sloppy_by_ulps(0u, exp2(x), 3.0 + 2.0 * abs(x));
}
fn sloppy_logarithm(x: vec4f, results: vec4f) -> vec4f {
    let is_near_one = (x >= vec4(0.5)) & (x <= vec4(2.0));
    return select(sloppy_by_ulps(1u, results, vec4(3.0)), results + 0x1p-21f * sloppy_signs(1u, x), is_near_one);
}
fn sloppy_log2(x: vec4f) -> vec4f { return sloppy_logarithm(x, log2(x)); }
fn sloppy_log(x: vec4f) -> vec4f { return sloppy_logarithm(x, log(x)); }
fn sloppy_sqrt(x: vec4f) -> vec4f { return sloppy_by_ulps(2u, sqrt(x), vec4(4.0)); }
fn sloppy_quotient(x: vec4f) -> vec4f { return sloppy_by_ulps(2u, x, vec4(2.0)); }
fn sloppy_kept_apart(x: vec4f) -> vec4f { return bitcast<vec4f>(bitcast<vec4u>(x) | vec4(params.zero)); }
fn sloppy_zero(x: vec4f) -> vec4f {
    return bitcast<vec4f>(select(bitcast<vec4u>(x), vec4(0x80000000u | params.zero), x == vec4(0.0)));
}";

#[derive(Clone, Copy)]
enum Operation {
    Function(&'static str),
    Quotient,
    Sum,
    Product,
    Fma,
}

/// An operation on floats, by its place in the source.
struct Site {
    text: Range<usize>,
    operation: Operation,
    width: u8,
}

fn is_balanced(text: &str) -> bool {
    text.matches('(').count() == text.matches(')').count()
}

fn sites(source: &str) -> Vec<Site> {
    let module = naga::front::wgsl::parse_str(source).unwrap();
    let info = Validator::new(ValidationFlags::empty(), Capabilities::empty()).validate(&module).unwrap();
    let helpers = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
    let mut sites = Vec::new();
    for (function, info) in helpers.chain([(&module.entry_points[0].function, info.get_entry_point(0))]) {
        for (handle, expression) in function.expressions.iter() {
            let operation = match *expression {
                Expression::Math { fun: MathFunction::Exp2, .. } => Operation::Function("exp2"),
                Expression::Math { fun: MathFunction::Log2, .. } => Operation::Function("log2"),
                Expression::Math { fun: MathFunction::Log, .. } => Operation::Function("log"),
                Expression::Math { fun: MathFunction::Sqrt, .. } => Operation::Function("sqrt"),
                Expression::Math { fun: MathFunction::Fma, .. } => Operation::Fma,
                Expression::Binary { op: BinaryOperator::Divide, .. } => Operation::Quotient,
                Expression::Binary { op: BinaryOperator::Add | BinaryOperator::Subtract, .. } => Operation::Sum,
                Expression::Binary { op: BinaryOperator::Multiply, .. } => Operation::Product,
                _ => continue,
            };
            let width = match *info[handle].ty.inner_with(&module.types) {
                TypeInner::Scalar(scalar) if scalar.kind == ScalarKind::Float => 1,
                TypeInner::Vector { size, scalar } if scalar.kind == ScalarKind::Float => size as u8,
                _ => continue,
            };
            let mut text = function.expressions.get_span(handle).to_range().unwrap();
            // A call's span is only its name.
            while source[text.end..].starts_with('(') || !is_balanced(&source[text.clone()]) {
                text.end += 1;
            }
            // A compound assignment has no expression of its own in the source.
            if split(&source[text.clone()], &[" += ", " -= ", " *= "]).len() == 1 {
                sites.push(Site { text, operation, width });
            }
        }
    }
    sites.sort_by_key(|site| (site.text.start, usize::MAX - site.text.end));
    sites
}

/// The parts of an expression between those separators that stand in no bracket, each with the one before it.
fn split<'a>(text: &'a str, separators: &[&'static str]) -> Vec<(&'static str, &'a str)> {
    let (mut parts, mut depth, mut start, mut before) = (Vec::new(), 0, 0, separators[0]);
    for (at, character) in text.char_indices() {
        depth += i32::from("([".contains(character)) - i32::from(")]".contains(character));
        if let Some(separator) = separators.iter().find(|&separator| depth == 0 && text[at..].starts_with(separator)) {
            parts.push((before, &text[start..at]));
            (start, before) = (at + separator.len(), separator);
        }
    }
    parts.push((before, &text[start..]));
    parts
}

impl Site {
    /// Calls one of the `OPERATIONS`, which all take four floats.
    fn call(&self, name: &str, argument: &str) -> String {
        match self.width {
            1 => format!("sloppy_{name}(vec4f({argument})).x"),
            width => {
                let (spread, taken) = (["xyxy", "xyzz", "xyzw"][width as usize - 2], &"xyzw"[..width as usize]);
                format!("sloppy_{name}(({argument}).{spread}).{taken}")
            }
        }
    }

    fn widened(&self, text: &str) -> String {
        if self.width == 1 { format!("f32({text})") } else { format!("vec{}f({text})", self.width) }
    }

    /// `text` is the site's own, with the sites inside it rewritten already. A chain of sums or of
    /// products is a site for each of its links, and only the last link has them all.
    fn rewritten(&self, text: &str, reorders: bool, is_whole_chain: bool) -> String {
        let arguments = || &text[text.find('(').unwrap() + 1..text.len() - 1];
        match self.operation {
            Operation::Function(name) => self.call(name, arguments()),
            Operation::Quotient => self.call("quotient", text),
            Operation::Fma => {
                let [a, b, c] = <[_; 3]>::try_from(split(arguments(), &[", "])).unwrap().map(|(_, part)| part);
                self.call("zero", &format!("{} + ({c})", self.call("kept_apart", &format!("({a}) * ({b})"))))
            }
            Operation::Sum if reorders && is_whole_chain => {
                let mut terms = split(text, &[" + ", " - "]);
                terms.reverse();
                // Only a term that is added to something can be fused.
                if split(terms[0].1, &[" * "]).len() > 1 {
                    terms.swap(0, 1);
                }
                let first = self.widened(&format!("{}({})", if terms[0].0 == " - " { "-" } else { "" }, terms[0].1));
                terms[1..].iter().fold(first, |sum, (sign, term)| self.fused(sign, term, &sum))
            }
            Operation::Product if reorders && is_whole_chain && split(text, &[" / "]).len() == 1 => {
                Vec::from_iter(split(text, &[" * "]).into_iter().rev().map(|(_, factor)| factor)).join(" * ")
            }
            Operation::Sum | Operation::Product => text.to_owned(),
        }
    }

    /// The sum with a term added or taken away, in one rounding if the term is a product.
    fn fused(&self, sign: &str, term: &str, sum: &str) -> String {
        match split(term, &[" * "]).split_last() {
            Some(((_, last), [_, ..])) => {
                let others = &term[..term.len() - last.len() - " * ".len()];
                let last = format!("{}({last})", if sign == " - " { "-" } else { "" });
                format!("fma({}, {}, {sum})", self.widened(others), self.widened(&last))
            }
            _ => format!("({sum}{sign}({term}))"),
        }
    }
}

/// The text in `range`, with the sites that lie in it rewritten. `sites` starts with those.
fn rewrite(source: &str, range: Range<usize>, sites: &mut &[Site], outer: Option<&Site>, reorders: bool) -> String {
    let (mut text, mut at) = (String::new(), range.start);
    while let Some((site, rest)) = sites.split_first().filter(|(site, _)| site.text.start < range.end) {
        *sites = rest;
        let inside = rewrite(source, site.text.clone(), sites, Some(site), reorders);
        let kind = |site: &Site| std::mem::discriminant(&site.operation);
        let is_link = outer.is_some_and(|outer| kind(outer) == kind(site) && outer.text.start == site.text.start);
        text += &source[at..site.text.start];
        text += &site.rewritten(&inside, reorders, !is_link);
        at = site.text.end;
    }
    text + &source[at..range.end]
}

pub fn with_sloppy_arithmetic(name: &str, source: &str) -> String {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    rewrite(source, 0..source.len(), &mut sites(source).as_slice(), None, hasher.finish() % 2 == 1) + OPERATIONS
}

#[test]
fn each_kind_of_operation_is_rewritten() {
    let source = "fn f(a: f32, b: f32, c: u32) -> f32 { return exp2(a / b) + a * b * f32(c + 1u) - b; }
        @compute @workgroup_size(1) fn main() {}";
    let body = |reorders| rewrite(source, 45..source.find(';').unwrap(), &mut sites(source).as_slice(), None, reorders);
    let power = "sloppy_exp2(vec4f(sloppy_quotient(vec4f(a / b)).x)).x";
    assert_eq!(body(false), format!("{power} + a * b * f32(c + 1u) - b"));
    assert_eq!(body(true), format!("(fma(f32(f32(c + 1u) * b), f32((a)), f32(-(b))) + ({power}))"));
}
