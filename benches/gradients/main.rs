//! Gradients from a tape, beside backward passes written by hand and PyTorch's autograd. It needs a GPU, and
//! `python3` with PyTorch.
//!
//! Arguments choose among `stencil`, `nbody`, `black_scholes`, `sparse`, `layer_norm` and `checkpoints`. With
//! none, all run. `--no-torch` leaves PyTorch out. `--tiny` only checks the gradients, at sizes for a CPU.

#[path = "../support/mod.rs"]
mod support;

mod black_scholes;
mod checkpoints;
mod data;
mod layer_norm;
mod nbody;
mod sparse;
mod stencil;
mod table;
mod torch;
mod workload;

use data::Data;
use support::Result;
use table::Row;
use terrane::Device;
use workload::Workload;

type Make = fn(&mut Data) -> Result<Box<dyn Workload>>;

const WORKLOADS: [(&str, Make); 5] = [
    ("stencil", stencil::make),
    ("nbody", nbody::make),
    ("black_scholes", black_scholes::make),
    ("sparse", sparse::make),
    ("layer_norm", layer_norm::make),
];

#[derive(Default)]
struct Options {
    is_tiny: bool,
    skips_torch: bool,
    names: Vec<String>,
}

impl Options {
    fn parse() -> Result<Self> {
        let mut options = Self::default();
        for argument in std::env::args().skip(1) {
            match argument.as_str() {
                "--tiny" => options.is_tiny = true,
                "--no-torch" => options.skips_torch = true,
                // `cargo bench` passes it.
                "--bench" => {}
                "checkpoints" => options.names.push(argument),
                name if WORKLOADS.iter().any(|workload| workload.0 == name) => options.names.push(argument),
                _ => return Err(format!("there is no workload or option `{argument}`").into()),
            }
        }
        Ok(options)
    }

    fn chooses(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|chosen| chosen == name)
    }
}

fn main() -> Result<()> {
    let options = Options::parse()?;
    let device = if options.is_tiny { Device::open()? } else { Device::cuda(0)? };
    println!("{device}\n");

    let has_torch = !options.is_tiny && !options.skips_torch;
    let torch_folder = has_torch.then(tempfile::tempdir).transpose()?;
    let mut rows = Vec::new();
    for (name, make) in WORKLOADS.into_iter().filter(|(name, _)| options.chooses(name)) {
        let folder = torch_folder.as_ref().map(|folder| folder.path().join(name));
        let mut workload = make(&mut Data::new(&device, options.is_tiny, folder)?)?;
        let gradients = workload::check(&device, name, workload.as_mut())?;
        if options.is_tiny {
            println!("{name}: the tape agrees with the backward pass written by hand");
            continue;
        }
        let times = workload::time(&device, workload.as_mut())?;
        rows.push(Row { name, size: workload.size(), gradients, times, torch: None });
    }

    if !rows.is_empty() {
        // Our own times are worth printing even if PyTorch fails.
        let outcome = torch_folder.map_or(Ok(()), |folder| torch::run(folder.path(), &mut rows));
        table::print(&rows);
        outcome?;
    }
    if options.chooses("checkpoints") {
        checkpoints::run(&device, options.is_tiny)?;
    }
    Ok(())
}
