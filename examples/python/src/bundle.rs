//! For a small wheel with no LLVM in it: the kernels are compiled ahead of time, into a file of the package.

use crate::{differentiate, swiglu};
use pyo3::prelude::*;
use std::path::PathBuf;
use terrane::{Bundle, Device, Result, Target};
use terrane_python::to_py_err;

const FILE: &str = "kernels.bundle";

fn compile() -> Result<Bundle> {
    // A backward pass of any size, on the CPU, shows which kernels it launches.
    let device = Device::cpu()?;
    let zeros = || device.zeros(1000);
    let (d_out, gate, up) = (zeros()?, zeros()?, zeros()?);
    let derivatives = differentiate(device.as_ref(), &d_out, &gate, &up)?;

    let mut bundle = Bundle::new();
    for target in [Target::sm(75), Target::sm(75).aligned().small()] {
        bundle.add(&swiglu::compile(target)?);
        for code in derivatives.compile(target)? {
            bundle.add(&code);
        }
    }
    Ok(bundle)
}

/// Writes the bundle into the package's folder.
#[pyfunction]
fn write_bundle(py: Python, folder: PathBuf) -> PyResult<()> {
    let bundle = py.detach(compile).map_err(|error| to_py_err(py, &error))?;
    Ok(std::fs::write(folder.join(FILE), bundle.to_bytes())?)
}

/// Installs the bundle, if the package has one.
pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    let file = module.filename()?.extract::<PathBuf>()?.with_file_name(FILE);
    if file.exists() {
        // SAFETY: the file came from `write_bundle`, and is trusted as the package's code is.
        let bundle = unsafe { Bundle::from_bytes(&std::fs::read(file)?) };
        bundle.map_err(|error| to_py_err(module.py(), &error))?.install();
    }
    module.add_function(wrap_pyfunction!(write_bundle, module)?)
}
