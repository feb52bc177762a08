//! Numbers the lanes of a warp that have the same digit.

use terrane::prelude::*;

/// Gives each lane the next rank for its digit, in the lanes' order. `next` is the warp's counter for that
/// digit, and `ones` is `u32::MAX`. The whole warp calls it.
#[device]
pub(super) fn take_rank(next: &mut u32, digit: usize, ones: u32) -> usize {
    let (peers, upto_own) = (lanes_with(digit as u32, ones), !(u32::MAX << 1 << warp::lane()));
    let after = *next + (peers & upto_own).count_ones();
    warp::sync();
    if peers & !upto_own == 0 {
        *next = after;
    }
    warp::sync();
    after as usize - 1
}

/// The lanes that have this digit. A GPU's `match_any` takes a step for each distinct value, so a ballot on
/// each bit is faster there. This is most of the sort's instructions.
#[device]
fn lanes_with(digit: u32, ones: u32) -> u32 {
    if terrane::target_sm() == 0 {
        return warp::match_any(digit);
    }
    // The assembler tests all the bits of one byte in one instruction, and fails if that takes every
    // predicate register while another is live. So each half of the digit has its own byte.
    let low = |bit: u32| lanes_alike(digit, 1 << bit, ones);
    let high = |bit: u32| lanes_alike(digit << 4, 1 << (8 + bit), ones);
    let peers = all_of(all_of(low(0), low(1), low(2)), low(3), high(0));
    all_of(peers, high(1), high(2)) & high(3)
}

/// The lanes that agree with this one on a bit of `word`.
#[device]
fn lanes_alike(word: u32, bit: u32, ones: u32) -> u32 {
    let lanes: u32;
    // SAFETY: the whole warp takes part.
    unsafe {
        ptx!(
            "{{ .reg .pred set; .reg .b32 bit;",
            "and.b32 bit, {word}, {bit};",
            "setp.ne.u32 set, bit, 0;",
            "vote.sync.ballot.b32 {lanes}, set, 0xffffffff;",
            // This is a `not` on the multiplier, which is idle while the logic unit is the bottleneck.
            "@!set mad.lo.s32 {lanes}, {lanes}, {ones}, {ones}; }}",
            lanes = out(lanes), word = in(word), bit = const(bit), ones = in(ones), options(nomem),
        );
    }
    lanes
}

/// One instruction, which the assembler does not find by itself after a ballot.
#[device]
fn all_of(a: u32, b: u32, c: u32) -> u32 {
    let all: u32;
    // SAFETY: it only computes.
    unsafe { ptx!("lop3.b32 {}, {}, {}, {}, 0x80;", out(all), in(a), in(b), in(c), options(pure)) };
    all
}
