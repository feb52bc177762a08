//! Functions that use each part of `terrane-python`, for the tests and the benchmark.

mod kernels;

use half::{bf16, f16};
use pyo3::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};
use terrane::prelude::*;
use terrane::{F8E4M3, F8E5M2};
use terrane_arrays::{Array, Complex, Session};
use terrane_python::{Dtype, Element, OwnedTensor, Strided, Tensor, TensorMut, with_stream};

static IS_SIGNALLED: AtomicBool = AtomicBool::new(false);

fn copy_as<T: Element>(py: Python, x: Tensor<T>, out: TensorMut<T>) -> PyResult<()> {
    with_stream!(py, |stream, x, out| out.copy_from(stream, &x))
}

fn squares(stream: &Stream, x: &DeviceSlice<f32>) -> terrane::Result<Buffer<f32>> {
    let mut out = stream.zeros(x.len())?;
    terrane_kernels::map(stream, x, &mut out, &expr!(|x: f32| x * x))?;
    Ok(out)
}

#[pymodule]
mod probes {
    use super::*;

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        terrane_python::register(module)?;
        module.add("GATHER_LINE", kernels::GATHER_LINE)
    }

    #[pyfunction]
    fn saxpy(py: Python, a: f32, x: Tensor<f32>, y: TensorMut<f32>) -> PyResult<()> {
        with_stream!(py, |stream, x, y| {
            x.require_shape(y.shape())?;
            kernels::saxpy::launch(stream, y.len(), a, &x, &mut y)
        })
    }

    #[pyfunction]
    fn copy(py: Python, x: Bound<PyAny>, out: Bound<PyAny>) -> PyResult<()> {
        macro_rules! dispatch {
            ($($dtype:ident $type:ty),*) => {
                match Dtype::of("x", &x)? {
                    $(Dtype::$dtype => copy_as::<$type>(py, x.into(), out.into()),)*
                    _ => copy_as::<f32>(py, x.into(), out.into()),
                }
            };
        }
        dispatch!(
            Bool bool, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F8E4M3 F8E4M3,
            F8E5M2 F8E5M2, F16 f16, BF16 bf16, F64 f64, Complex64 Complex<f32>, Complex128 Complex<f64>
        )
    }

    /// The shape, the strides and the slice's length.
    #[pyfunction]
    fn describe(py: Python, x: Tensor<f32, Strided>) -> PyResult<(Vec<usize>, Vec<usize>, usize)> {
        with_stream!(py, |_, x| Ok((x.shape().to_vec(), x.strides().to_vec(), x.len())))
    }

    #[pyfunction]
    fn add_matrix(py: Python, x: Tensor<f32, Strided>, y: TensorMut<f32, Strided>) -> PyResult<()> {
        with_stream!(py, |stream, x, y| {
            let [rows, columns] = y.dims()?;
            x.require_shape(y.shape())?;
            let [from, to] = [x.strides(), y.strides()].map(|strides| [strides[0], strides[1]]);
            kernels::add_matrix::launch(stream, rows * columns, [rows, columns], &x, from, &mut y, to)
        })
    }

    #[pyfunction]
    #[pyo3(signature = (first, second = None))]
    fn fill_ones(py: Python, first: TensorMut<f32>, second: Option<TensorMut<f32>>) -> PyResult<()> {
        with_stream!(py, |stream, first, second| {
            first.fill(stream, 1.0)?;
            second.as_mut().map_or(Ok(()), |second| second.fill(stream, 1.0))
        })
    }

    /// It launches once for each index array.
    #[pyfunction]
    #[pyo3(signature = (x, indices, out, more = None))]
    fn gather(
        py: Python,
        x: Tensor<f32>,
        indices: Tensor<i64>,
        out: TensorMut<f32>,
        more: Option<Tensor<i64>>,
    ) -> PyResult<()> {
        with_stream!(py, |stream, x, indices, out, more| {
            let mut all = std::iter::once(indices).chain(more);
            all.try_for_each(|indices| kernels::gather::launch(stream, out.len(), &x, &indices, &mut out))
        })
    }

    #[pyfunction]
    fn race(py: Python, out: TensorMut<f32>) -> PyResult<()> {
        with_stream!(py, |stream, out| kernels::race::launch(stream, Grid::new(1, 2), &mut out))
    }

    #[pyfunction]
    fn print_first(py: Python, x: Tensor<f32>) -> PyResult<()> {
        with_stream!(py, |stream, x| kernels::print_first::launch(stream, Grid::new(1, 1), &x))
    }

    #[pyfunction]
    fn fill_and_panic(py: Python, out: TensorMut<f32>) -> PyResult<()> {
        with_stream!(py, |stream, out| out.fill(stream, 1.0).map(|()| panic!("on purpose")))
    }

    /// As `saxpy`, on a new stream of Terrane's.
    #[pyfunction]
    fn saxpy_aside(py: Python, a: f32, x: Tensor<f32>, y: TensorMut<f32>) -> PyResult<()> {
        with_stream!(py, |stream, x, y| {
            kernels::saxpy::launch(&stream.device().new_stream()?, y.len(), a, &x, &mut y)
        })
    }

    /// Its launch fails, on a new stream and on buffers of its own.
    #[pyfunction]
    fn fail_aside(py: Python, x: Tensor<f32>) -> PyResult<()> {
        with_stream!(py, |stream, x| {
            let aside = stream.device().new_stream()?;
            kernels::gather::launch(&aside, 1, &x, &aside.upload(&[-1])?, &mut aside.zeros(1)?)
        })
    }

    /// Sets `y` to `x + 1`, in a buffer that the stream or its device uploads.
    #[pyfunction]
    fn add_one(py: Python, x: Tensor<f32>, y: TensorMut<f32>, by_device: bool) -> PyResult<()> {
        with_stream!(py, |stream, x, y| {
            let ones = vec![1.0; y.len()];
            let mut sum = if by_device { stream.device().upload(&ones) } else { stream.upload(&ones) }?;
            kernels::saxpy::launch(stream, y.len(), 1.0, &x, &mut sum)?;
            y.copy_from(stream, &sum)
        })
    }

    /// It waits for its result.
    #[pyfunction]
    fn total(py: Python, x: Tensor<f32>) -> PyResult<f32> {
        with_stream!(py, |stream, x| terrane_kernels::sum(stream, &x))
    }

    /// It allocates scratch memory, as the next one does.
    #[pyfunction]
    fn sum_of_squares(py: Python, x: Tensor<f32>, out: TensorMut<f32>) -> PyResult<()> {
        with_stream!(py, |stream, x, out| terrane_kernels::sum_into(stream, &squares(stream, &x)?, &mut out))
    }

    #[pyfunction]
    fn sort(py: Python, keys: TensorMut<f32>) -> PyResult<()> {
        with_stream!(py, |stream, keys| terrane_kernels::sort(stream, &mut keys))
    }

    #[pyfunction]
    fn matmul(py: Python, a: Tensor<bf16>, b: Tensor<bf16>, c: TensorMut<bf16>) -> PyResult<()> {
        with_stream!(py, |stream, a, b, c| {
            let [m, k] = a.dims()?;
            let [_, n] = b.dims()?;
            terrane_kernels::matmul(stream, (m, n, k), &a, &b, &mut c)
        })
    }

    #[pyfunction]
    fn squared(py: Python, x: Tensor<f32>) -> PyResult<OwnedTensor> {
        with_stream!(py, |stream, x| OwnedTensor::new(squares(stream, &x)?, x.shape()))
    }

    /// `value` in the given shape, on the default device.
    #[pyfunction]
    fn full(py: Python, len: usize, shape: Vec<usize>, value: i32) -> PyResult<OwnedTensor> {
        with_stream!(py, |stream| OwnedTensor::new(stream.upload(&vec![value; len])?, &shape))
    }

    /// The transpose of `2 * x + 1`, by arrays.
    #[pyfunction]
    fn formula(py: Python, x: Tensor<f32>) -> PyResult<OwnedTensor> {
        with_stream!(py, |stream, x| {
            let mut own = stream.zeros(x.len())?;
            own.copy_from(stream, &x)?;
            let array = Array::from_buffer(&Session::new(&stream.device())?, x.shape(), own);
            (array * 2.0 + 1.0).t().try_into()
        })
    }

    /// The result of a launch that fails, on a new opening of `x`'s device.
    #[pyfunction]
    fn spoiled(py: Python, x: Tensor<f32>) -> PyResult<OwnedTensor> {
        with_stream!(py, |stream, x| {
            let device = stream.device().properties().ordinal.map_or_else(Device::cpu, Device::cuda)?;
            let mut out = device.zeros(1)?;
            let indices = device.upload(&[x.len() as i64])?;
            kernels::gather::launch(&device, 1, &device.zeros(x.len())?, &indices, &mut out)?;
            OwnedTensor::new(out, &[1])
        })
    }

    /// The bytes in Terrane's buffers on `x`'s device.
    #[pyfunction]
    fn bytes_in_use(py: Python, x: Tensor<f32>) -> PyResult<usize> {
        with_stream!(py, |_, x| Ok(x.device().memory()?.in_use))
    }

    /// Says whether another thread called `signal` meanwhile, within ten seconds.
    #[pyfunction]
    fn wait_for_signal(py: Python) -> PyResult<bool> {
        with_stream!(py, |_| {
            IS_SIGNALLED.store(false, SeqCst);
            let start = Instant::now();
            while !IS_SIGNALLED.load(SeqCst) && start.elapsed() < Duration::from_secs(10) {
                std::thread::yield_now();
            }
            Ok(IS_SIGNALLED.load(SeqCst))
        })
    }

    #[pyfunction]
    fn signal() {
        IS_SIGNALLED.store(true, SeqCst);
    }

    /// Seconds for each of so many launches of `saxpy` by a Rust loop, on a stream and buffers of Terrane's own that
    /// hold copies of the tensors. `y` gets the result.
    #[pyfunction]
    fn time_from_rust(py: Python, a: f32, x: Tensor<f32>, y: TensorMut<f32>, launches: u32) -> PyResult<f64> {
        with_stream!(py, |stream, x, y| {
            let device = stream.device();
            let mut own_x = device.zeros(x.len())?;
            let mut own_y = device.zeros(y.len())?;
            own_x.copy_from(&device, &x)?;
            own_y.copy_from(&device, &y)?;
            device.synchronize()?;
            let start = Instant::now();
            for _ in 0..launches {
                kernels::saxpy::launch(&device, own_y.len(), a, &own_x, &mut own_y)?;
            }
            device.synchronize()?;
            let seconds = start.elapsed().as_secs_f64();
            y.copy_from(stream, &own_y).map(|()| seconds / f64::from(launches))
        })
    }
}
