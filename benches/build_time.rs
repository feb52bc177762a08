//! How `cargo build` grows with the length of one device function.
//!
//! `cargo bench --bench build_time` builds a program for each shape of code, at two lengths, with no incremental state.
//! It prints the CPU time and peak memory, and the time of the same function with no `#[device]`. Arguments choose the
//! shapes whose names hold one of them. It needs no GPU.

#[path = "../tests/host/project.rs"]
mod project;

use std::process::Command;

use project::{Project, stdout_of};

const PACKAGE: &str = "long_function";
const SHORT: usize = 200;
const LONG: usize = 2000;

/// A function of `x` and `y`, both `u32`s, that repeats one piece of code. In the pieces, `#` is the piece's number and `@`
/// the next.
struct Shape {
    name: &'static str,
    start: &'static str,
    piece: &'static str,
    end: &'static str,
}

const fn shape(name: &'static str, start: &'static str, piece: &'static str, end: &'static str) -> Shape {
    Shape { name, start, piece, end }
}

const SHAPES: [Shape; 15] = [
    shape("arms: literals", "match x {", "# => @,", "_ => y }"),
    shape("arms: arithmetic", "match x {", "# => y * @ + #,", "_ => y }"),
    shape("arms: chars", "match char::from_u32(x).unwrap() {", "'\\u{#}' => @,", "_ => y }"),
    shape("arms: from variants", "match Code::Other {", "Code::Variant# => x,", "_ => y }"),
    shape("arms: to variants", "(match x {", "# => Code::Variant#,", "_ => Code::Other }) as u32"),
    shape("arms: to options", "(match x {", "# => Some(@),", "_ => None }).unwrap_or(y)"),
    shape("arms: calls", "match x {", "# => mix(y, #),", "_ => y }"),
    shape("arms: methods", "match x {", "# => y.wrapping_mul(#),", "_ => y }"),
    shape("arms: in a closure", "(|x| match x {", "# => mix(y, #),", "_ => y })(x)"),
    shape("statements", "let mut sum = x;", "sum ^= y + #;", "sum"),
    shape("statements: indexing", "let mut sums = [x; 8];", "sums[# % 8] ^= y;", "sums[0]"),
    shape("statements: prints", "", "println!(\"{x} #\");", "y"),
    shape("lets", "let value0 = x;", "let value@ = value# ^ y;", "value1"),
    shape("else-if chain", "", "if x == # { @ } else", "{ y }"),
    shape("array literal", "[", "#,", "y][x as usize]"),
];

impl Shape {
    /// The function with `len` pieces, and what it needs. Each function has the `attribute`, and each type the `derives`.
    fn items(&self, len: usize, attribute: &str, derives: &str) -> String {
        let mut text = format!("{attribute} fn mix(a: u32, b: u32) -> u32 {{ a ^ b }}\n");
        if self.piece.contains("Code::") {
            text += &format!("#[derive({derives})] enum Code {{ {} Other }}\n", repeat("Variant#,", len));
        }
        let Self { start, piece, end, .. } = self;
        text + &format!(
            "{attribute} fn long(x: u32, y: u32) -> u32 {{ {start}\n{} {end} }}\n",
            repeat(piece, len)
        )
    }

    fn device_program(&self, len: usize) -> String {
        let items = self.items(len, "#[device]", "Clone, Copy, DeviceType");
        let kernel = "#[kernel] fn run(out: &mut [u32]) { out[0] = long(out[1], out[2]); }";
        let main = "fn main() { run::compile(terrane::Target::sm(90)).unwrap(); }";
        format!("#![allow(unused)]\nuse terrane::prelude::*;\n{items}{kernel}\n{main}\n")
    }

    fn plain_program(&self, len: usize) -> String {
        let items = self.items(len, "", "Clone, Copy");
        format!("#![allow(unused)]\n{items}fn main() {{ long(1, 2); }}\n")
    }
}

fn repeat(piece: &str, len: usize) -> String {
    let numbered =
        |number: usize| piece.replace('#', &number.to_string()).replace('@', &(number + 1).to_string());
    (0..len).map(|number| numbered(number) + "\n").collect()
}

struct Cost {
    cpu_seconds: f64,
    /// Of the largest process.
    megabytes: f64,
}

/// Runs a command, and measures it together with the processes that it starts.
#[expect(clippy::zombie_processes, reason = "`wait4` waits for it")]
fn measure(command: &mut Command) -> Cost {
    let child = command.spawn().expect("cargo starts");
    let mut status = 0;
    // SAFETY: the struct holds only numbers.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live variables.
    let waited = unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) };
    assert!(waited > 0 && status == 0, "the build failed");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Cost {
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        megabytes: usage.ru_maxrss as f64 / 1024.0,
    }
}

fn build(project: &Project, program: &str) -> Cost {
    project.write("src/main.rs", program);
    stdout_of(&mut project.cargo(&["clean", "--package", PACKAGE]));
    measure(&mut project.cargo(&["build"]))
}

fn main() {
    let filters: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let project = Project::new(PACKAGE, "edition = '2024'\n[dependencies]\nterrane.path = TERRANE");
    // The dependencies are built before anything is timed.
    project.write("src/main.rs", "fn main() {}");
    stdout_of(&mut project.cargo(&["build"]));

    println!("| Shape | {SHORT} | {LONG} | Ratio of time | Ratio of memory | Plain Rust, {LONG} |");
    println!("|---|---|---|---|---|---|");
    for shape in &SHAPES {
        if !filters.is_empty() && !filters.iter().any(|filter| shape.name.contains(filter)) {
            continue;
        }
        let short = build(&project, &shape.device_program(SHORT));
        let long = build(&project, &shape.device_program(LONG));
        let plain = build(&project, &shape.plain_program(LONG));
        println!(
            "| {} | {:.2} s, {:.0} MB | {:.2} s, {:.0} MB | {:.1} | {:.1} | {:.2} s |",
            shape.name,
            short.cpu_seconds,
            short.megabytes,
            long.cpu_seconds,
            long.megabytes,
            long.cpu_seconds / short.cpu_seconds,
            long.megabytes / short.megabytes,
            plain.cpu_seconds,
        );
    }
}
