//! `js/src/fields.ts` follows from the declaration of `Request`. `UPDATE=1 cargo test --test generated` writes it.

use std::fmt::Write;

use logit_sampler::inspect::{Class, FIELDS, Field, Place};
use logit_sampler::{Engine, Request, Stage};

fn camel_case(name: &str) -> String {
    let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
    name.split('_').enumerate().map(|(nth, word)| if nth == 0 { word.to_owned() } else { capitalised(word) }).collect()
}

fn type_of(field: &Field) -> &'static str {
    match (field.place)(&mut Request::default()) {
        Place::Flag(_) => "boolean",
        Place::Real(_) | Place::OptionalReal(_) | Place::Whole(_) | Place::OptionalWhole(_) | Place::Uniform(_) => {
            "number"
        }
        Place::Step(_) | Place::Seed(_) => "number | bigint",
        Place::Uniforms(_) => "readonly number[]",
        Place::Ids(_) => "Ids",
        Place::IdLists(_) => "readonly Ids[]",
        Place::Biases(_) => "Biases",
        Place::SequenceBiases(_) => "readonly (readonly [Ids, number])[]",
        Place::ByPosition(_) => "readonly (readonly [number, number | Ids])[]",
        Place::Order(_) => "Engine | readonly Stage[]",
        Place::EarlyStopping(_) => "boolean | \"never\"",
        Place::State(_) => "SamplerState",
        Place::Breakers(_) => "Breakers | readonly Ids[]",
        Place::Scored(_) => "Ids | IdsInBuffer",
        other => panic!("{other:?} has no key"),
    }
}

fn comment_of(field: &Field) -> String {
    let spelled = |(nth, part): (usize, &str)| if nth % 2 == 1 { camel_case(part) } else { part.to_owned() };
    let default = field.default.parse::<f32>().ok().filter(|&default| default != 0.0);
    Vec::from_iter(field.summary().split('`').enumerate().map(spelled)).join("`")
        + &default.map_or(String::new(), |default| format!(" The default is {default}."))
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
        writeln!(text, "  /** {} */\n  {}?: {};", comment_of(field), camel_case(field.name), type_of(field))?;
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

#[test]
fn the_typescript_fields_are_current() {
    let (path, current) = (concat!(env!("CARGO_MANIFEST_DIR"), "/js/src/fields.ts"), typescript().unwrap());
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(path, &current).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == current, "run UPDATE=1 cargo test --test generated");
}
