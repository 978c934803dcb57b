use half::{bf16, f16};
use serde_json::json;

use super::*;

fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{:<117}\n", format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}"));
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn safetensors(header: Value, data: &[u8]) -> Vec<u8> {
    let header = header.to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

/// [2, 3, 4], whose last positions lead with tokens 1 and 3. The others lead with token 0.
fn logit(row: usize, position: usize, token: usize) -> f32 {
    f32::from(token == if position == 2 { 1 + 2 * row } else { 0 })
}

fn row_major<const N: usize>(bytes: fn(f32) -> [u8; N]) -> Vec<u8> {
    (0..24).flat_map(|index| bytes(logit(index / 12, index / 4 % 3, index % 4))).collect()
}

fn greedy(path: &str, more: &[&str]) -> Run {
    run(&[&["sample", path, "-t", "0", "--json"], more].concat())
}

#[test]
fn npy_in_every_type_order_and_rank() {
    let column_major: Vec<u8> =
        (0..24).flat_map(|index| logit(index % 2, index / 2 % 3, index / 6).to_le_bytes()).collect();
    let f32s = row_major(f32::to_le_bytes);
    for (name, bytes, tokens) in [
        ("f16.npy", npy("<f2", false, "(2, 3, 4)", &row_major(|x| f16::from_f32(x).to_le_bytes())), json!([1, 3])),
        ("f64.NPY", npy("<f8", false, "(2, 3, 4)", &row_major(|x| f64::from(x).to_le_bytes())), json!([1, 3])),
        ("big-endian.npy", npy(">f4", false, "(2, 3, 4)", &row_major(f32::to_be_bytes)), json!([1, 3])),
        ("fortran.npy", npy("<f4", true, "(2, 3, 4)", &column_major), json!([1, 3])),
        (
            "ml-dtypes.npy",
            npy("<V2", false, "(2, 3, 4)", &row_major(|x| bf16::from_f32(x).to_le_bytes())),
            json!([1, 3]),
        ),
        ("raw.npy", npy("|V2", false, "(2, 3, 4)", &row_major(|x| bf16::from_f32(x).to_le_bytes())), json!([1, 3])),
        ("2d.npy", npy("<f4", false, "(6, 4)", &f32s), json!([0, 0, 1, 0, 0, 3])),
        ("1d.npy", npy("<f4", false, "(4,)", &f32s[80..]), json!([3])),
    ] {
        assert_eq!(greedy(&file(name, bytes), &[]).column("token"), tokens, "{name}");
    }
}

#[test]
fn integers_are_floats_only_when_told_which() {
    let path = file("bits.npy", npy("<u2", false, "(2,)", &[0, 0, 0x80, 0x3f]));
    greedy(&path, &[]).assert_refused("say which with --bits-of");
    for (kind, logit) in [("bf16", 1.0f64), ("f16", 1.875)] {
        let prob = run(&["sample", &path, "--json", "-u", "0", "--bits-of", kind]).column("prob")[0].as_f64().unwrap();
        assert!((prob - 1.0 / (1.0 + logit.exp())).abs() < 1e-5, "{kind}");
    }
}

#[test]
fn a_position_is_chosen() {
    let path = file("positions.npy", npy("<f4", false, "(2, 3, 4)", &row_major(f32::to_le_bytes)));
    for (position, tokens) in
        [("0", json!([0, 0])), ("2", json!([1, 3])), ("-1", json!([1, 3])), ("all", json!([0, 0, 1, 0, 0, 3]))]
    {
        assert_eq!(greedy(&path, &["--position", position]).column("token"), tokens, "{position}");
    }
    greedy(&path, &["--position", "-4"]).assert_refused("--position is -4, but must be from -3 to 2, or all");
    greedy("1,2", &["--position", "0"]).assert_refused("is for a 3-D tensor");
}

#[test]
fn npz_stored_and_compressed() {
    let npz = |method, names: &[&str]| {
        let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        for (index, name) in names.iter().enumerate() {
            archive
                .start_file(name, zip::write::SimpleFileOptions::default().compression_method(method).large_file(true))
                .unwrap();
            archive
                .write_all(&npy("<f4", false, "(4,)", &row_major(f32::to_le_bytes)[32 + 48 * index..][..16]))
                .unwrap();
        }
        archive.finish().unwrap().into_inner()
    };
    let (stored, deflated) = (zip::CompressionMethod::Stored, zip::CompressionMethod::Deflated);
    assert_eq!(greedy(&file("one.npz", npz(stored, &["arr_0.npy"])), &[]).column("token"), json!([1]));
    assert_eq!(greedy(&file("named.npz", npz(deflated, &["ids.npy", "logits.npy"])), &[]).column("token"), json!([3]));
    let two = file("two.npz", npz(deflated, &["a.npy", "b.npy"]));
    assert_eq!(greedy(&two, &["--tensor", "b"]).column("token"), json!([3]));
    greedy(&two, &[]).assert_refused(r#"choose one of ["a", "b"] with --tensor"#);

    let mut flipped = npz(stored, &["a.npy"]);
    let data = flipped.windows(2).position(|pair| pair == b" \n").unwrap() + 2;
    flipped[data] ^= 1;
    greedy(&file("flipped.npz", flipped), &[]).assert_refused("checksum");
}

#[test]
fn safetensors_in_every_type() {
    let tensors = [
        ("F64", row_major(|x| f64::from(x).to_le_bytes())),
        ("F32", row_major(f32::to_le_bytes)),
        ("F16", row_major(|x| f16::from_f32(x).to_le_bytes())),
        ("BF16", row_major(|x| bf16::from_f32(x).to_le_bytes())),
        ("I32", row_major(|x| (x as i32).to_le_bytes())),
    ];
    let (mut header, mut data) = (json!({}), Vec::new());
    for (dtype, bytes) in &tensors {
        header[dtype] =
            json!({"dtype": dtype, "shape": [2, 3, 4], "data_offsets": [data.len(), data.len() + bytes.len()]});
        data.extend(bytes);
    }
    let path = file("several.safetensors", safetensors(header, &data));
    for (name, _) in &tensors[..4] {
        assert_eq!(greedy(&path, &["--tensor", name]).column("token"), json!([1, 3]), "{name}");
    }
    greedy(&path, &[]).assert_refused(r#"choose one of ["BF16", "F16", "F32", "F64", "I32"] with --tensor"#);
    greedy(&path, &["--tensor", "logits"]).assert_refused("no tensor \"logits\"");
    greedy(&path, &["--tensor", "I32"]).assert_refused("it holds I32");
}

#[test]
fn inline_logits_with_padding_and_odd_rows() {
    let odd = greedy("-1, 2,nan; nan 0 0; -inf,-inf,5; [1e300, inf, 0]", &["--vocab", "2"]);
    assert_eq!((odd.code, odd.column("status")), (1, json!(["ok", "nan", "empty", "ok"])));
    assert_eq!(
        odd.json()[1],
        json!({"row": 1, "status": "nan", "token": null, "prob": null, "kept": 0, "nan_token": 0})
    );
    assert_eq!(odd.column("token"), json!([1, null, null, 1]));
    assert_eq!(greedy("0,nan,1,nan,nan", &["--logit-bias", "1:-inf"]).column("nan_token"), json!([3]));
    assert_eq!(greedy("[[1, 2,], [4, 3]];", &[]).column("token"), json!([1, 0]));
}

#[test]
fn bad_logits_are_refused_in_one_line() {
    let lying = json!({"x": {"dtype": "F32", "shape": [1u64 << 20, 1 << 20], "data_offsets": [0, 1u64 << 42]}});
    for (source, cause) in [
        (file("cut.npy", npy("<f4", false, "(2, 4)", &[0; 31])), "needs 32 bytes, and 31 follow"),
        (file("lying.npy", npy("<f4", false, "(99999999999, 1000)", &[0; 32])), "truncated"),
        (file("overflowing.npy", npy("<f4", false, "(4294967296, 4294967296, 4)", &[0; 32])), "truncated"),
        (file("long-header.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{"), "claims to be 4294967295 bytes"),
        (file("wide.npy", npy("<f4", false, "(1048577,)", &[])), "1048577 is over the limit of 1048576"),
        (file("ints.npy", npy("<i8", false, "(1,)", &[0; 8])), "it holds '<i8'"),
        (file("4d.npy", npy("<f4", false, "(1, 1, 1, 1)", &[0; 4])), "1, 2 or 3 dimensions"),
        (file("no-rows.npy", npy("<f4", false, "(0, 4)", &[])), "holds no logits"),
        (file("empty.npy", ""), "header is damaged"),
        (file("lying.safetensors", safetensors(lying, &[0; 4])), "truncated or damaged"),
        (file("long-header.safetensors", [0xff; 16]), "truncated or damaged"),
        (file("logits.txt", "1,2"), "must end in .npy, .npz or .safetensors"),
        ("missing.npy".to_owned(), "cannot read missing.npy"),
        ("1,two".to_owned(), "\"two\" is neither a number nor"),
        (file("nested.npy", npy("<f4", false, &"[".repeat(22), &[])), "23 opening brackets"),
        (file("cut.npz", "PK"), "truncated or damaged"),
        ("1,,3".to_owned(), "row 0: logit 1 is empty"),
        (",2,3".to_owned(), "row 0: logit 0 is empty"),
        ("[[1,2],[,4]]".to_owned(), "row 1: logit 0 is empty"),
        ("1,2;;3,4".to_owned(), "row 1 is empty"),
        ("[]".to_owned(), "no logits were given"),
        ("1,2;3".to_owned(), "row 1 has 1 logits, but row 0 has 2"),
    ] {
        greedy(&source, &[]).assert_refused(cause);
    }
    greedy("1,2", &["--vocab", "3"]).assert_refused("--vocab is 3");
}

#[test]
fn rows_on_lines_of_their_own_are_rows() {
    let tokens = |logits: &str| run(&["sample", logits, "-t", "0", "--json"]).column("token");
    for rows in ["1,3,2\n5,0,0", "\u{feff}1,3,2,\r\n\r\n5,0,0,\r\n", "1 3 2;\n5 0 0", "[[1 3\n 2]\n [5 0\n 0]]"] {
        assert_eq!(tokens(rows), serde_json::json!([1, 0]), "{rows:?}");
    }
    assert_eq!(tokens("1\n3\n2\n"), serde_json::json!([1]));
}

#[test]
fn a_file_is_read_as_numpy_reads_it_or_called_what_it_is() {
    let array = |descr: &str| {
        let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': (2,), }}\n");
        [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), bytemuck::cast_slice(&[1.0f32, 2.0])]
            .concat()
    };
    let sample = |name: &str, bytes: &[u8]| run(&["sample", &file(name, bytes), "-t", "0", "--json"]);
    sample("named.npy", &array("float32")).assert_refused("header is damaged");
    assert!(sample("two.npy", &array("<f4").repeat(2)).warnings()[0].contains("more than one array"));
    for name in ["pointer.npy", "pointer.npz", "pointer.safetensors"] {
        sample(name, b"version https://git-lfs.github.com/spec/v1\n").assert_refused("Git LFS pointer");
    }
}

#[test]
fn a_request_past_the_devices_limits_is_named_before_any_output() {
    // Only the far row is too far to be bound with the first.
    let (rows, vocab) = (34, 1 << 20);
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({rows}, {vocab}), }}\n");
    let logits =
        [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), &vec![0; 4 * rows * vocab]].concat();
    let requests = "{}\n".repeat(70) + r#"{"guidance_row": 33, "guidance_scale": 2}"#;
    let outcome = run_on(&["sample", &file("far.npy", logits), "--json", "--requests", "-"], &requests);
    // A device with larger bindings takes it.
    let is_refused = outcome.stdout.is_empty() && outcome.stderr.contains("the requests, line 71: bytes that one");
    assert!(is_refused || outcome.json().len() == 71, "{}", outcome.stderr);
}
