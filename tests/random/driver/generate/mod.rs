//! Writes a random program that is well typed, passes the borrow checker and ends.
//!
//! Every variable that it tracks is `Copy`, so borrows are all there is to track: see [`scope`].

mod arrays;
mod calls;
mod expr;
mod index;
mod lenders;
mod loops;
mod methods;
mod pattern;
mod place;
mod recursion;
mod scope;
mod statement;
mod types;

use fastrand::Rng;

use calls::Helper;
use lenders::{Lender, Lending};
use scope::{Access, Label, Role, Variable};
use types::Ty;

const PARAMETERS: &str = "t: usize, n: usize, w: usize, k: usize, d: i32, x: &Record, y: &mut Record, \
    a: &[i32], s: &[Shape], m: &mut [u32], r: &mut [f32], o: &mut Log, in_kernel: bool";

/// What a program is mostly made of. Features that are rare in an even mix meet often in a narrow one.
#[derive(Clone, Copy, PartialEq)]
enum Theme {
    Arithmetic,
    Control,
    Data,
    Calls,
    Loops,
    Arrays,
}

struct Generator {
    rng: Rng,
    theme: Theme,
    checks_overflow: bool,
    /// Whether a barrier may be written here.
    may_wait: bool,
    /// The few types that most variables have, so that they meet.
    palette: Vec<Ty>,
    variables: Vec<Variable>,
    labels: Vec<Label>,
    /// What the innermost function or closure returns, if not `()`.
    result: Option<Ty>,
    /// Set instead of `result` if that function returns a reference.
    lending: Option<Lending>,
    helpers: Vec<Helper>,
    lenders: Vec<Lender>,
    /// Whether this is a recursive helper, past the test that ends the recursion.
    is_in_recursion: bool,
    /// How many more statements may be written before blocks stop growing.
    fuel: i32,
    /// How many more levels the present expression may have.
    depth: u32,
    /// The most times that the present point can run.
    rounds: u32,
    names: usize,
    logs: usize,
}

/// A way to write something, with its weight. It gives `None` where it does not apply.
type Choice<A, T = String> = (u32, fn(&mut Generator, &A) -> Option<T>);

pub fn checks_overflow(seed: u64) -> bool {
    seed % 2 == 1
}

pub fn has_barriers(seed: u64) -> bool {
    seed % 5 == 4
}

/// The source of a module that implements `Program` for `Seed<seed>`.
pub fn program(seed: u64) -> String {
    use Theme::{Arithmetic, Arrays, Calls, Control, Data, Loops};
    let mut rng = Rng::with_seed(seed);
    let mut generator = Generator {
        theme: [Arithmetic, Control, Data, Calls, Calls, Loops, Loops, Arrays][rng.usize(..8)],
        rng,
        checks_overflow: checks_overflow(seed),
        may_wait: false,
        palette: Vec::new(),
        variables: Vec::new(),
        labels: Vec::new(),
        result: None,
        lending: None,
        helpers: Vec::new(),
        lenders: Vec::new(),
        is_in_recursion: false,
        fuel: 0,
        depth: 2,
        rounds: 1,
        names: 0,
        logs: 0,
    };
    generator.choose_palette();
    let helpers = generator.helpers();
    generator.may_wait = has_barriers(seed);
    let body = generator.body();
    let checks = if checks_overflow(seed) { "on" } else { "off" };
    indent(&format!(
        "// Overflow checks are {checks}.\nuse super::*;\n{helpers}\
         #[device]\nimpl Program for Seed<{seed}> {{\nfn run({PARAMETERS}) {body}\n}}\n"
    ))
}

fn indent(source: &str) -> String {
    let mut level = 0;
    let indented = source.lines().map(|line| {
        level -= usize::from(line.starts_with('}'));
        let indented = format!("{}{line}\n", "    ".repeat(level));
        level += usize::from(line.ends_with('{'));
        indented
    });
    indented.collect()
}

/// An expression in a form that an operator or a method can take.
fn operand(expr: String) -> String {
    let mut depth = 0;
    let is_compound = expr.chars().any(|character| {
        depth += i32::from(matches!(character, '(' | '[')) - i32::from(matches!(character, ')' | ']'));
        depth == 0 && character.is_whitespace()
    });
    if is_compound || expr.starts_with(['-', '!', '*', '&']) { format!("({expr})") } else { expr }
}

impl Generator {
    fn body(&mut self) -> String {
        for (name, role) in [("t", Role::Small), ("w", Role::Small), ("k", Role::Offset)] {
            self.declare(name, Ty::USIZE, role, Access::Read);
        }
        self.declare("d", Ty::I32, Role::Offset, Access::Read);
        self.declare_reference("x", Ty::record(), Role::Value, Access::Read);
        self.declare_reference("y", Ty::record(), Role::Value, Access::Write);
        self.declare_reference("a", Ty::I32, Role::Slice, Access::Read);
        self.declare_reference("s", Ty::shape(), Role::Slice, Access::Read);
        self.declare_reference("m", Ty::U32, Role::Columns, Access::Write);
        self.declare_reference("r", Ty::F32, Role::Rows, Access::Write);
        self.declare_reference("o", Ty::Bool, Role::Log, Access::Write);
        self.fuel = if self.helpers.is_empty() { 7 } else { 4 };
        self.block_with(|this| {
            let mut lines = vec![this.plain_let()];
            lines.extend(this.use_helpers());
            lines.extend(this.borrow_from_lender());
            while this.fuel > 0 {
                lines.push(this.statement());
            }
            (lines, None)
        })
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn pick<T: Clone>(&mut self, from: &[T]) -> T {
        from[self.rng.usize(..from.len())].clone()
    }

    fn pick_word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split(' ').collect::<Vec<_>>())
    }

    /// A weight that is larger in programs of this theme.
    fn favour(&self, theme: Theme, weight: u32) -> u32 {
        if self.theme == theme { 5 * weight } else { weight }
    }

    /// Tries choices, by weight, until one applies. One must always apply.
    fn choose<A, T>(&mut self, argument: &A, choices: &[Choice<A, T>]) -> T {
        let total: u32 = choices.iter().map(|choice| choice.0).sum();
        loop {
            let mut left = self.rng.u32(..total);
            let chosen =
                choices.iter().find(|choice| left.checked_sub(choice.0).map(|rest| left = rest).is_none());
            if let Some(written) = chosen.and_then(|choice| choice.1(self, argument)) {
                return written;
            }
        }
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }
}
