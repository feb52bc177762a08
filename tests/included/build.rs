fn main() -> Result<(), terrane_build::Error> {
    if cfg!(feature = "crates") {
        terrane_build::module("suite/crates.rs")?;
        terrane_build::module("bench/decomposition.rs")?;
    }
    terrane_build::module("suite/plain/mod.rs")?;
    terrane_build::module("suite/stored.rs")
}
