//! The module of the kernel in `stored.bundle`. A change to its tokens makes that stale.

pub fn pick(table: &[i32], at: usize) -> i32 {
    assert!(table[at] >= 0, "{} is negative", table[at]);
    table[at]
}
