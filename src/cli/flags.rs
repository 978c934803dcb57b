//! A flag for each key of a request. The flags become JSON, so that the library reads both.

use clap::{Arg, ArgAction, ArgMatches, Command};
use logit_sampler::Request;
use logit_sampler::inspect::{FIELDS, Field, OTHER_KEYS, Place, Range};
use serde_json::{Map, Value, json};

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Switch,
    One(&'static str),
    /// Between commas. The flag may be repeated too.
    Many(&'static str),
    /// The flag is repeated for each entry, whose ids are between commas.
    Entries(&'static str),
    /// The flag is repeated for each position, whose ids follow it.
    Positions,
}

use Shape::*;

/// The fields that mean something else on the command line.
const OWN_FLAGS: [(&str, Shape, &str); 3] = [
    ("row", One("N"), "Only this row [default: every row]"),
    ("order", One("STAGES"), "The stages in order, such as top_k,min_p,temperature; or an engine's name"),
    ("seed", One("N"), "Makes the draw repeatable [default: -1, which is random]"),
];

fn shape_of_other(key: &str) -> Shape {
    match key {
        "xtc_uniform" => One("U"),
        "draft_parents" => Many("NTHS"),
        "draft_row" => One("N"),
        "draft_uniforms" => Many("US"),
        "draft_allowed" => Entries("IDS"),
        _ => Many("IDS"),
    }
}

fn shape_of(field: &Field) -> Shape {
    match (field.place)(&mut Request::default()) {
        Place::Flag(_) => Switch,
        Place::Real(_) | Place::OptionalReal(_) => One("X"),
        Place::Uniform(_) => One("U"),
        Place::Uniforms(_) => Many("US"),
        Place::Ids(_) | Place::Scored(_) => Many("IDS"),
        Place::IdLists(_) | Place::Breakers(_) => Entries("IDS"),
        Place::Biases(_) => Many("ID:VALUE"),
        Place::SequenceBiases(_) => Entries("IDS:VALUE"),
        Place::ByPosition(_) => Positions,
        Place::State(_) => Many("WORDS"),
        Place::EarlyStopping(_) => One("true|false|never"),
        _ => One(if field.traits.range == Range::Token { "ID" } else { "N" }),
    }
}

/// The field's own words, with other fields as their flags.
fn help_of(field: &Field) -> String {
    let as_flag = |part: &str| match FIELDS.iter().any(|other| other.name == part && other.traits.has_key) {
        true => format!("--{}", part.replace('_', "-")),
        false => part.to_owned(),
    };
    let help = String::from_iter(field.summary().trim_end_matches('.').split('`').map(as_flag));
    let default = field.default.parse::<f32>().ok().filter(|&default| default != 0.0);
    help + if field.traits.minus_one_is_off { "; -1 turns it off" } else { "" }
        + &default.map_or(String::new(), |default| format!(" [default: {default}]"))
}

fn flags() -> impl Iterator<Item = (&'static str, Shape, String)> {
    let is_plain = |field: &&Field| field.traits.has_key && OWN_FLAGS.iter().all(|(key, ..)| *key != field.name);
    let own = OWN_FLAGS.map(|(key, shape, help)| (key, shape, help.to_owned()));
    let fields = FIELDS.iter().filter(is_plain).map(|field| (field.name, shape_of(field), help_of(field)));
    own.into_iter().chain(fields).chain(OTHER_KEYS.map(|(key, help)| (key, shape_of_other(key), help.to_owned())))
}

/// The flags that were given, as a request file would have them.
#[derive(Clone, Debug, Default)]
pub struct Flags(pub Map<String, Value>);

fn argument((key, shape, help): (&'static str, Shape, String)) -> Arg {
    let flag = Arg::new(key).long(&*key.replace('_', "-").leak()).help(help.clone()).help_heading("Request");
    let flag = match key {
        "temperature" => flag.short('t'),
        "top_k" => flag.short('k'),
        "top_p" => flag.short('p'),
        "uniform" => flag.short('u'),
        "repetition_penalty" => flag.alias("repeat-penalty"),
        "penalty_window" => flag.alias("repeat-last-n"),
        _ => flag,
    };
    match shape {
        Switch => flag.action(ArgAction::SetTrue),
        One(name) => flag.value_name(name).allow_hyphen_values(true),
        Many(name) => flag.value_name(name).action(ArgAction::Append).allow_hyphen_values(true),
        Positions => argument((key, Entries("POSITION:IDS"), help)),
        Entries(name) => flag
            .value_name(name)
            .action(ArgAction::Append)
            .allow_hyphen_values(true)
            .help(format!("{help}; repeatable")),
    }
}

/// A list may be empty, or in the brackets that Python prints.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let list = list.trim();
    let bare = list.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(list);
    bare.split(',').filter(|_| !bare.is_empty())
}

/// Numbers stay text. What lacks its `:VALUE` is left for the library to refuse.
fn value(shape: Shape, matches: &ArgMatches, key: &str) -> Option<Value> {
    let ids = |text: &str| if let Entries(_) = shape { items(text).collect() } else { json!(text) };
    let entry =
        |text: &str| text.split_once([':', '=']).map_or_else(|| ids(text), |(own, value)| json!([ids(own), value]));
    match shape {
        Switch => matches.get_flag(key).then_some(json!(true)),
        One(_) => matches.get_one::<String>(key).map(|text| json!(text)),
        Many(_) => Some(matches.get_many::<String>(key)?.flat_map(|list| items(list)).map(entry).collect()),
        Positions => {
            let at = |text: &String| {
                text.split_once([':', '='])
                    .map_or(json!(text), |(position, ids)| json!([position, Vec::from_iter(items(ids))]))
            };
            Some(matches.get_many::<String>(key)?.map(at).collect())
        }
        Entries(_) => Some(matches.get_many::<String>(key)?.map(|text| entry(text)).collect()),
    }
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        command.args(flags().map(argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(flags().filter_map(|(key, shape, _)| Some((key.to_owned(), value(shape, matches, key)?))).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| self.0.extend(flags.0))
    }
}
