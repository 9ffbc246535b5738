//! Tells the binary where libduckdb is at run time.

fn main() {
    if let Ok(dir) = std::env::var("DEP_SQLLOAD_LIBDUCKDB_DIR") {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{dir}");
    }
}
