//! Any bytes give a table or an error that says something.

use std::io::{Cursor, Write};

use super::*;

#[path = "../../../tests/common/damage.rs"]
mod damage;

const VALUES: [u8; 24] = [0x3f; 24];

fn npy(descr: &str, shape: &str) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), &VALUES].concat()
}

fn npz(method: zip::CompressionMethod) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("logits.npy", zip::write::SimpleFileOptions::default().compression_method(method)).unwrap();
    archive.write_all(&npy("<f4", "(2, 3)")).unwrap();
    archive.finish().unwrap().into_inner()
}

fn safetensors() -> Vec<u8> {
    let header = r#"{"logits":{"dtype":"BF16","shape":[2,2,3],"data_offsets":[0,24]}}"#;
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &VALUES].concat()
}

fn is_table_or_explained(outcome: Result<Table>) -> bool {
    match outcome {
        Ok(table) => table.layout().rows > 0 && table.layout().vocab > 0,
        Err(error) => error.chain().all(|cause| !cause.to_string().is_empty()),
    }
}

#[test]
fn damaged_files() {
    let files = [
        ("npy", npy("<f4", "(2, 3)")),
        ("npy", npy(">f2", "(2, 2, 3)")),
        ("npy", npy("<f8", "(3,)")),
        ("npz", npz(zip::CompressionMethod::Stored)),
        ("npz", npz(zip::CompressionMethod::Deflated)),
        ("safetensors", safetensors()),
    ];
    for (extension, sound) in files {
        let path = std::env::temp_dir().join(format!("logit-sampler-{}.{extension}", std::process::id()));
        let outcome = |bytes: &[u8]| {
            std::fs::write(&path, bytes).unwrap();
            read(path.to_str().unwrap(), &Choice::default(), None)
        };
        assert_eq!(outcome(&sound).unwrap().layout().vocab, 3);
        for bytes in damage::variations(&sound, 3000) {
            assert!(is_table_or_explained(outcome(&bytes)), "{}", bytes.escape_ascii());
        }
        std::fs::remove_file(path).unwrap();
    }
}

#[test]
fn damaged_lists() {
    for sound in ["1,-2.5,3e4,-inf,nan", "[[1, 2, 3], [4, 5, 6]]"] {
        assert!(inline::parse(sound, None, None, &mut |_| Ok(None)).is_ok());
        for bytes in damage::variations(sound.as_bytes(), 10_000) {
            let text = String::from_utf8_lossy(&bytes);
            assert!(is_table_or_explained(inline::parse(&text, None, None, &mut |_| Ok(None))), "{text}");
        }
    }
}
