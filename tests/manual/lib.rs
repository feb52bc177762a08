//! Makes the Rust code of the manual into doc tests.
#![cfg(doctest)]

macro_rules! pages {
    ($($name:ident: $file:literal,)*) => {$(
        #[doc = include_str!(concat!("../../", $file))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    arrays: "docs/arrays.md",
    attention: "docs/attention.md",
    compiler: "docs/compiler.md",
    crates: "docs/crates.md",
    debugging: "docs/debugging.md",
    deployment: "docs/deployment.md",
    fft: "docs/fft.md",
    from_cuda: "docs/from-cuda.md",
    gradients: "docs/gradients.md",
    language: "docs/language.md",
    library: "docs/library.md",
    macros: "docs/macros.md",
    maths: "docs/maths.md",
    matmul: "docs/matmul.md",
    memory: "docs/memory.md",
    ranks: "docs/ranks.md",
    simt: "docs/simt.md",
    speed: "docs/speed.md",
    staging: "docs/staging.md",
    std_: "docs/std.md",
    tensor_cores: "docs/tensor-cores.md",
    tiles: "docs/tiles.md",
}
