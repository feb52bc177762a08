fn main() -> Result<(), terrane_build::Error> {
    terrane_build::module("suite/plain/mod.rs")?;
    terrane_build::module("suite/stored.rs")
}
