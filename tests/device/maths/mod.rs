//! Float methods, `terrane::math` and `terrane::fast`.

mod accuracy;
mod contraction;
mod exact;
mod fast;
mod functions;
mod halves;
mod reference;
mod samples;

pub fn tests() -> Vec<crate::harness::Test> {
    [accuracy::tests(), contraction::tests(), exact::tests(), fast::tests(), halves::tests()]
        .into_iter()
        .flatten()
        .collect()
}
