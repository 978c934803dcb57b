//! The types of a request in TypeScript and in Python follow from its declaration in Rust.
//! `UPDATE=1 cargo test --test generated` writes them.

use std::fmt::Write;

use logit_sampler::inspect::{Class, FIELDS, Field, OTHER_KEYS, Place};
use logit_sampler::{Engine, Request, Stage};

fn camel_case(name: &str) -> String {
    let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
    name.split('_').enumerate().map(|(nth, word)| if nth == 0 { word.to_owned() } else { capitalised(word) }).collect()
}

/// In TypeScript, and in Python.
fn types_of(place: Place<'_>) -> [&'static str; 2] {
    match place {
        Place::Flag(_) => ["boolean", "bool"],
        Place::Real(_) | Place::OptionalReal(_) | Place::Uniform(_) => ["number", "float"],
        Place::Whole(_) | Place::OptionalWhole(_) => ["number", "int"],
        Place::Step(_) | Place::Seed(_) => ["number | bigint", "int"],
        Place::Uniforms(_) => ["readonly number[]", "Sequence[float]"],
        Place::Ids(_) => ["Ids", "Ids"],
        Place::IdLists(_) => ["readonly Ids[]", "Sequence[Ids]"],
        Place::Biases(_) => ["Biases", "Mapping[int, float] | Sequence[tuple[int, float]]"],
        Place::SequenceBiases(_) => ["readonly (readonly [Ids, number])[]", "Sequence[tuple[Ids, float]]"],
        Place::ByPosition(_) => ["readonly (readonly [number, number | Ids])[]", "Sequence[tuple[int, int | Ids]]"],
        Place::Order(_) => ["Engine | readonly Stage[]", "Engine | Sequence[Stage]"],
        Place::EarlyStopping(_) => ["boolean | \"never\"", "bool | Literal[\"never\"]"],
        Place::State(_) => ["SamplerState", "Sequence[float | None]"],
        Place::Breakers(_) => ["Breakers | readonly Ids[]", "Sequence[Ids]"],
        Place::Scored(_) => ["Ids | IdsInBuffer", "Ids"],
        other => panic!("{other:?} has no key"),
    }
}

fn types_of_field(field: &Field) -> [&'static str; 2] {
    types_of((field.place)(&mut Request::default()))
}

fn help_of(field: &Field) -> String {
    let default = field.default.parse::<f32>().ok().filter(|&default| default != 0.0);
    field.summary() + &default.map_or(String::new(), |default| format!(" The default is {default}."))
}

fn comment_of(field: &Field) -> String {
    let spelled = |(nth, part): (usize, &str)| if nth % 2 == 1 { camel_case(part) } else { part.to_owned() };
    Vec::from_iter(help_of(field).split('`').enumerate().map(spelled)).join("`")
}

fn typescript() -> Result<String, std::fmt::Error> {
    let mut text = String::from(concat!(
        "// Generated from src/api/request.rs by tests/generated.rs.\n\n",
        "import type { Breakers } from \"./breakers.js\";\n",
        "import type { Biases, Ids, IdsInBuffer, SamplerState } from \"./types.js\";\n\n",
    ));
    let union = |names: Vec<String>| Vec::from_iter(names.iter().map(|name| format!("{name:?}"))).join(" | ");
    writeln!(text, "export type Stage = {};", union(Stage::ALL.iter().map(|own| camel_case(own.name())).collect()))?;
    writeln!(text, "export type Engine = {};", union(Engine::ALL.iter().map(Engine::to_string).collect()))?;

    let fields = || FIELDS.iter().filter(|field| field.traits.has_key);
    writeln!(text, "\n/** The fields of a request that a file can hold too, in the order in which they apply. */")?;
    writeln!(text, "export interface Fields {{")?;
    for field in fields() {
        writeln!(text, "  /** {} */\n  {}?: {};", comment_of(field), camel_case(field.name), types_of_field(field)[0])?;
    }
    writeln!(text, "}}")?;

    for (list, class) in [("EDIT_KEYS", Class::Edit), ("FILTER_KEYS", Class::Filter)] {
        let names = Vec::from_iter(fields().filter(|field| field.traits.class == class).map(|field| field.name));
        writeln!(text, "\nexport const {list} = {names:?};")?;
    }
    let switches = fields().filter(|field| field.traits.class == Class::Filter && field.traits.step.is_some());
    let names = Vec::from_iter(switches.map(|field| field.name));
    writeln!(text, "\n/** The filters' keys that turn something on. */\nexport const DRAW_KEYS = {names:?};")?;
    Ok(text)
}

fn python() -> Result<String, std::fmt::Error> {
    let mut text = String::from(concat!(
        "# Generated from src/api/request.rs by tests/generated.rs.\n# fmt: off\n\n",
        "from collections.abc import Mapping, Sequence\nfrom typing import Any, Literal, TypeAlias, TypedDict\n\n",
        "from numpy.typing import NDArray\n\n",
        "Ids: TypeAlias = Sequence[int] | NDArray[Any]\n",
    ));
    writeln!(text, "Stage: TypeAlias = Literal{:?}", Vec::from_iter(Stage::ALL.iter().map(|stage| stage.name())))?;
    writeln!(text, "Engine: TypeAlias = Literal{:?}", Vec::from_iter(Engine::ALL.iter().map(|engine| engine.name())))?;

    let fields = FIELDS.iter().filter(|field| field.traits.has_key);
    let mut keys = Vec::from_iter(fields.map(|field| (field.name, types_of_field(field)[1], help_of(field))));
    keys.extend(OTHER_KEYS.map(|(name, help)| (name, "Any", format!("{help}."))));
    writeln!(text, "\n\nclass Request(TypedDict, total=False):")?;
    writeln!(
        text,
        "    \"\"\"The keys of a request, in the order in which they apply. `None` is as good as absent.\n"
    )?;
    keys.iter().try_for_each(|(name, _, help)| writeln!(text, "    {name}: {help}"))?;
    writeln!(text, "    \"\"\"\n")?;
    keys.iter()
        .try_for_each(|(name, kind, help)| writeln!(text, "    {name}: {kind} | None\n    \"\"\"{help}\"\"\""))?;
    Ok(text)
}

#[test]
fn the_generated_files_are_current() {
    for (path, current) in
        [("js/src/fields.ts", typescript()), ("bindings/python/python/logit_sampler/fields.py", python())]
    {
        let (path, current) = (format!("{}/{path}", env!("CARGO_MANIFEST_DIR")), current.unwrap());
        if std::env::var_os("UPDATE").is_some() {
            std::fs::write(&path, &current).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == current, "run UPDATE=1 cargo test --test generated");
    }
}
