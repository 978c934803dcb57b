//! What Whisper's `generation_config.json` means: how an output opens, and its timestamps.

use super::entries::Entries;
use super::unsupported;
use super::value::{Field, Value};
use crate::{Error, Request};

pub type AtPosition = (u32, Vec<u32>);

/// Each code, with a name that a file may give in its place.
const LANGUAGES: &str = "en:english zh:chinese de:german es:spanish ru:russian ko:korean fr:french ja:japanese pt:portuguese tr:turkish \
    pl:polish ca:catalan nl:dutch ar:arabic sv:swedish it:italian id:indonesian hi:hindi fi:finnish vi:vietnamese \
    he:hebrew uk:ukrainian el:greek ms:malay cs:czech ro:romanian da:danish hu:hungarian ta:tamil no:norwegian \
    th:thai ur:urdu hr:croatian bg:bulgarian lt:lithuanian la:latin mi:maori ml:malayalam cy:welsh sk:slovak \
    te:telugu fa:persian lv:latvian bn:bengali sr:serbian az:azerbaijani sl:slovenian kn:kannada et:estonian \
    mk:macedonian br:breton eu:basque is:icelandic hy:armenian ne:nepali mn:mongolian bs:bosnian kk:kazakh \
    sq:albanian sw:swahili gl:galician mr:marathi pa:punjabi si:sinhala km:khmer sn:shona yo:yoruba so:somali \
    af:afrikaans oc:occitan ka:georgian be:belarusian tg:tajik sd:sindhi gu:gujarati am:amharic yi:yiddish lo:lao \
    uz:uzbek fo:faroese ht:haitian_creole ps:pashto tk:turkmen nn:nynorsk mt:maltese sa:sanskrit lb:luxembourgish \
    my:myanmar bo:tibetan tl:tagalog mg:malagasy as:assamese tt:tatar haw:hawaiian ln:lingala ha:hausa ba:bashkir \
    jw:javanese su:sundanese yue:cantonese my:burmese ca:valencian nl:flemish ht:haitian lb:letzeburgesch ps:pushto \
    pa:panjabi ro:moldavian ro:moldovan si:sinhalese es:castilian zh:mandarin";

/// Whisper's rules are on if the file or the caller says so, and the file gives their other numbers.
pub fn follow_timestamps(entries: &Entries, request: &mut Request, vocab: u32) -> Result<(), Error> {
    if entries.is("return_timestamps", true)? && request.timestamp_begin.is_none() {
        let none = entries.read("no_timestamps_token_id", vocab, Field::token)?;
        let missing = || unsupported("return_timestamps", true, "give no_timestamps_token_id too");
        request.timestamp_begin = Some(none.ok_or_else(missing)? + 1);
    }
    if request.timestamp_begin.is_some() {
        request.timestamp_eot = request.timestamp_eot.or(entries.end_tokens(vocab)?.first().copied());
        let latest = entries.read("max_initial_timestamp_index", vocab, Field::limit)?.flatten();
        request.max_initial_timestamp = request.max_initial_timestamp.or(latest);
    }
    Ok(())
}

/// Makes `opening`, which holds `forced_decoder_ids`, what follows the start: a language, the task and "no timestamps".
pub fn open(entries: &Entries, has_timestamps: bool, opening: &mut Vec<AtPosition>, vocab: u32) -> Result<(), Error> {
    let (language, task) = (entries.field("language", vocab), entries.field("task", vocab));
    if language.is_some() || task.is_some() {
        let transcribe = Field { name: "task", value: &Value::Text("transcribe".to_owned()), vocab };
        let language =
            language.map(|own| id_in(entries, "lang_to_id", own, language_token(&own.text()?))).transpose()?;
        let task = task.unwrap_or(transcribe);
        *opening = vec![(1, Vec::from_iter(language)), (2, vec![id_in(entries, "task_to_id", task, task.text()?)?])];
    }
    if let Some(languages) = entries.read("lang_to_id", vocab, all_ids)? {
        opening.retain(|(position, tokens)| *position != 1 || !tokens.is_empty());
        if opening.iter().all(|(position, _)| *position != 1) {
            opening.insert(0, (1, languages));
        }
    }
    if let Some(none) = entries.read("no_timestamps_token_id", vocab, Field::token)? {
        opening.retain(|(_, tokens)| *tokens != [none]);
        let next = opening.iter().map(|(position, _)| position + 1).max().unwrap_or(1);
        opening.extend((!has_timestamps).then(|| (next, vec![none])));
    }
    Ok(())
}

fn language_token(language: &str) -> String {
    let name = language.to_lowercase().replace(' ', "_");
    let named = LANGUAGES.split_whitespace().find_map(|own| own.strip_suffix(&name)?.strip_suffix(':'));
    format!("<|{}|>", named.unwrap_or(name.trim_matches(['<', '|', '>'])))
}

fn id_in(entries: &Entries, table: &'static str, asked: Field<'_>, key: String) -> Result<u32, Error> {
    let id = entries.field(table, asked.vocab).and_then(|table| table.member(&key));
    id.ok_or_else(|| asked.wrong(format_args!("one that the file's {table} has")))?.token()
}

fn all_ids(table: Field<'_>) -> Result<Vec<u32>, Error> {
    let Value::Object(members) = table.value else { return Err(table.wrong("an object of name: id")) };
    members.iter().map(|(_, id)| table.part(id, Field::token)).collect()
}
