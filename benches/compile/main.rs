//! How compile time and memory grow with a kernel's size: `cargo bench --bench compile`. It needs no GPU.

mod case;
mod measure;
mod montgomery;
mod shapes;
#[path = "../support/mod.rs"]
mod support;
mod table;

use measure::Backend;
use shapes::{SHAPES, Shape};
use support::Result;

const USAGE: &str = "\
usage: compile [SHAPE | sm90 | cpu]..   a table of these shapes and targets, or of all
       compile one SHAPE SIZE sm90|cpu  one measurement, in this process and with no time limit";

fn main() -> Result<()> {
    // SAFETY: no other thread has started.
    unsafe { std::env::set_var("TERRANE_CACHE", "off") };
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match arguments[..] {
        ["one", shape, size, backend] => one(shape, size, backend),
        _ => filtered_table(&arguments),
    }
}

fn one(shape: &str, size: &str, backend: &str) -> Result<()> {
    let (Some(shape), Ok(size), Some(backend)) = (Shape::named(shape), size.parse(), Backend::named(backend))
    else {
        exit_with_usage()
    };
    println!("{}", measure::in_this_process(shape, size, backend)?);
    Ok(())
}

fn filtered_table(filters: &[&str]) -> Result<()> {
    let mut shapes: Vec<&Shape> = filters.iter().filter_map(|name| Shape::named(name)).collect();
    let mut backends: Vec<Backend> = filters.iter().filter_map(|name| Backend::named(name)).collect();
    if shapes.len() + backends.len() < filters.len() {
        exit_with_usage();
    }
    if shapes.is_empty() {
        shapes.extend(SHAPES);
    }
    if backends.is_empty() {
        backends.extend(Backend::ALL);
    }
    table::print(&shapes, &backends)
}

fn exit_with_usage() -> ! {
    let names: Vec<&str> = SHAPES.iter().map(|shape| shape.name).collect();
    eprintln!("{USAGE}\nshapes: {}", names.join(", "));
    std::process::exit(2)
}
