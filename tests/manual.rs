//! Makes the Rust code of the manual into doc tests.
#![cfg(doctest)]

macro_rules! pages {
    ($($name:ident: $file:literal,)*) => {$(
        #[doc = include_str!(concat!("../", $file))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    compiler: "docs/compiler.md",
    debugging: "docs/debugging.md",
    deployment: "docs/deployment.md",
    fft: "docs/fft.md",
    language: "docs/language.md",
    maths: "docs/maths.md",
    memory: "docs/memory.md",
    simt: "docs/simt.md",
    staging: "docs/staging.md",
    std_: "docs/std.md",
}
