//! `UPDATE=1 cargo test --package logit-sampler-c` writes the header.

#[test]
fn the_header_is_current() {
    let config = cbindgen::Config::from_file("cbindgen.toml").unwrap();
    let mut current = Vec::new();
    cbindgen::Builder::new().with_config(config).with_src("src/lib.rs").generate().unwrap().write(&mut current);
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write("include/logit_sampler.h", &current).unwrap();
    }
    assert!(std::fs::read("include/logit_sampler.h").unwrap() == current, "run it again with UPDATE=1");
}
