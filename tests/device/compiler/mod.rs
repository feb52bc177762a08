//! What the compiler's passes and frames must keep true.

mod barriers;
mod checks;
mod limits;

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    [barriers::tests(), checks::tests(), limits::tests()].into_iter().flatten().collect()
}
