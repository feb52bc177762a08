//! A driver so old that it lacks the calls that Terrane makes.

#[unsafe(no_mangle)]
extern "C" fn cuInit(_flags: u32) -> u32 {
    0
}
