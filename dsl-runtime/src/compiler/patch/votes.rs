//! Votes that give a predicate.
//!
//! NVIDIA's assembler may move such a vote into a branch that uses its result, where only some lanes take part in it:
//! after `let all = warp::all(c); if c { .. }`, `all` would be true in the branch. It leaves a ballot where it is.

use super::instructions::PtxInstruction;

pub(super) fn replacement(instruction: &PtxInstruction) -> Option<String> {
    let [result, vote, mask] = instruction.operands[..] else { return None };
    let opposite = vote.strip_prefix('!').map_or(format!("!{vote}"), str::to_owned);
    let (counted, test) = match instruction.name {
        "vote.sync.all.pred" => (opposite.as_str(), "eq"),
        "vote.sync.any.pred" => (vote, "ne"),
        _ => return None,
    };
    Some(format!(
        ".reg .b32 %lanes; vote.sync.ballot.b32 %lanes, {counted}, {mask}; setp.{test}.b32 {result}, %lanes, 0;"
    ))
}
