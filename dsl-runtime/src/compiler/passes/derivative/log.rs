//! Logs the [volatile](super::volatile) results of a recorded launch, so that its derivatives take the same path.
//!
//! The log is a slice of words. The first counts those that have been claimed. Then each thread has the head of its own
//! list, whose entries are a value and the index of the next entry. An entry that does not fit is dropped. That never
//! fails the recorded launch, but only a derivative that needs the entry.

use rustc_hash::FxHashSet;

use super::code::{Emit, threads_of};
use super::interface::{Extra, Parameters};
use super::volatile::{Volatility, is_foreign};
use crate::compiler::abi::site::Site;
use crate::compiler::analysis::Addresses;
use crate::compiler::ir::{Binary, Builder, Compare, Function, Op, SiteId, Type, Value, Var};
use crate::compiler::passes::rewrite::{Pass, Rewriter};
use crate::tree::{AtomicOp, Primitive};

const WORD: Type = Type::I64;

const OUT_OF_ROOM: &str = "the tape ran out of room for the results of this, which it cannot compute again: \
                           raise `TapeOptions::log_entries`";

/// The volatile instructions whose results are used.
pub(super) fn logged_values(function: &Function) -> FxHashSet<Value> {
    let addresses = Addresses::of(function);
    let volatility = Volatility::of(function, &addresses);
    let mut logged = FxHashSet::default();
    function.walk(function.body, &mut |_, op| {
        if !matches!(op, Op::Output(..)) {
            op.each_operand(|operand| logged.extend(volatility.is_volatile(operand).then_some(operand)));
        }
    });
    logged
}

/// The kernel, which also writes the log.
pub(super) fn write_log(old: &Function, block: [u32; 3], parameters: &mut Parameters) -> Function {
    rewrite(old, block, parameters, None)
}

/// The kernel, with each volatile result read from the log, and no foreign code or fence.
pub(super) fn read_log(
    old: &Function,
    block: [u32; 3],
    parameters: &mut Parameters,
    sites: &mut Vec<Site>,
) -> Function {
    rewrite(old, block, parameters, Some(sites))
}

fn rewrite(
    old: &Function,
    block: [u32; 3],
    parameters: &mut Parameters,
    sites: Option<&mut Vec<Site>>,
) -> Function {
    let logged = logged_values(old);
    let mut rewriter = Rewriter::plain(old);
    let log = (!logged.is_empty()).then(|| Log::open(&mut rewriter.new, block, parameters));
    let mut pass = Logger { rewriter, logged, log, sites };
    pass.inline(old.body);
    pass.rewriter.new.finish()
}

#[derive(Clone, Copy)]
struct Log {
    words: Value,
    len: Value,
    /// Where the entries start.
    first_entry: Value,
    /// The index of the word that leads to this thread's next entry.
    link: Var,
}

impl Log {
    fn open(new: &mut Builder, block: [u32; 3], parameters: &mut Parameters) -> Self {
        let [words, len] = parameters.slice(new, Extra::Log);
        let thread = new.thread_in_grid(block);
        let head = new.binary_with(Binary::Add, thread, 1);
        let mut threads = new.index(threads_of(block).into());
        for axis in super::code::AXES {
            let blocks = new.primitive(Primitive::GridDim(axis), &[], WORD);
            threads = new.binary(Binary::Mul, threads, blocks);
        }
        Self { words, len, first_entry: new.binary_with(Binary::Add, threads, 1), link: new.var_with(head) }
    }

    fn word(self, new: &mut Builder, index: Value) -> Value {
        new.element(self.words, index, WORD.bytes())
    }

    fn append(self, new: &mut Builder, value: Value) {
        let size = new.index(2);
        let claimed = new.atomic(AtomicOp::Add, self.words, size);
        let entry = new.binary(Binary::Add, self.first_entry, claimed);
        let next_link = new.binary_with(Binary::Add, entry, 1);
        let fits = new.compare(Compare::ULt, next_link, self.len);
        new.when(fits, |new| {
            let link = new.get(self.link);
            let link = self.word(new, link);
            new.store(link, entry);
            let entry = self.word(new, entry);
            new.store(entry, value);
            new.set(self.link, next_link);
        });
    }

    fn next(self, new: &mut Builder, site: SiteId) -> Value {
        let link = new.get(self.link);
        let link = self.word(new, link);
        let entry = new.load(link, WORD);
        let holds = new.is_nonzero(entry);
        new.effect(Op::Check { holds, site, values: Vec::new() });
        let next_link = new.binary_with(Binary::Add, entry, 1);
        new.set(self.link, next_link);
        let entry = self.word(new, entry);
        new.load(entry, WORD)
    }
}

struct Logger<'a, 's> {
    rewriter: Rewriter<'a>,
    logged: FxHashSet<Value>,
    log: Option<Log>,
    /// Present if the log is read.
    sites: Option<&'s mut Vec<Site>>,
}

impl<'a> Pass<'a> for Logger<'a, '_> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn instruction(&mut self, value: Value) {
        let old = self.rewriter.old;
        let is_left_out = match old[value].op {
            Op::Output(whole, _) => is_foreign(&old[whole].op),
            Op::Primitive(Primitive::Fence(..), _) => true,
            ref op => is_foreign(op),
        };
        if self.sites.is_none() || !is_left_out {
            self.keep(value);
        }
        let Some(log) = self.log.filter(|_| self.logged.contains(&value)) else { return };
        let Some(sites) = &mut self.sites else {
            let result = self.rewriter.value(value);
            for word in self.rewriter.new.split_into_words(result, WORD) {
                log.append(&mut self.rewriter.new, word);
            }
            return;
        };
        let site = SiteId::add(sites, Site::fixed(old[value].position, OUT_OF_ROOM));
        let result = self.rewriter.new.join_words(old.type_of(value), WORD, |new| log.next(new, site));
        self.rewriter.define(value, result);
    }
}
