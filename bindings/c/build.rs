//! Names the shared library, so that a program looks for it on its search path and not where it was linked.

fn main() {
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("windows") => {}
        Ok("macos" | "ios") => {
            println!("cargo::rustc-cdylib-link-arg=-Wl,-install_name,@rpath/liblogit_sampler_c.dylib")
        }
        _ => println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,liblogit_sampler_c.so"),
    }
}
