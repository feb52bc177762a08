//! Host and device agree on where each byte is.

use terrane::prelude::*;

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    tests![
        reordered_fields,
        neighbours_are_untouched,
        nested_places,
        enums_cross_both_ways,
        an_invalid_bool_is_never_downloaded,
        structs_of_slices,
        generic_kernels,
    ]
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
struct Reordered {
    a: u8,
    b: u64,
    c: u16,
}

const SAMPLE: Reordered = Reordered { a: 1, b: 1 << 40, c: 515 };

fn reordered_fields(device: &Device) -> terrane::Result<()> {
    #[kernel]
    fn gather(
        flag: bool,
        value: Reordered,
        _: (),
        borrowed: &Reordered,
        wide: u128,
        items: &[Reordered],
        out: &mut [(u8, u64, u16)],
    ) {
        let sources = [value, *borrowed, items[1], SAMPLE];
        for i in 0..4 {
            out[i] = (sources[i].a + flag as u8, sources[i].b + (wide >> 100) as u64, sources[i].c);
        }
    }
    let mut out = device.zeros(4)?;
    gather::launch(
        device,
        Grid::new(1, 1),
        true,
        SAMPLE,
        (),
        &SAMPLE,
        3 << 100,
        &device.upload(&[SAMPLE; 2])?,
        &mut out,
    )?;
    assert_eq!(out.to_vec()?, [(2, (1 << 40) + 3, 515); 4]);
    Ok(())
}

fn neighbours_are_untouched(device: &Device) -> terrane::Result<()> {
    #[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
    struct Flags {
        a: bool,
        b: bool,
        n: u8,
    }

    #[kernel]
    fn copy(flags: &mut [Flags]) {
        let f = &mut flags[0];
        f.b = f.a;
    }
    let mut flags = device.upload(&[Flags { a: true, b: false, n: 200 }])?;
    copy::launch(device, Grid::new(1, 1), &mut flags)?;
    assert_eq!(flags.to_vec()?, [Flags { a: true, b: true, n: 200 }]);
    Ok(())
}

fn nested_places(device: &Device) -> terrane::Result<()> {
    #[derive(Clone, Copy, DeviceType)]
    #[repr(align(32))]
    struct Particle {
        v: [i32; 2],
    }

    #[kernel]
    fn set(p: &mut [Particle]) {
        let i = global_idx().x;
        p[i].v[1] = 4;
        let r = &mut p[i].v[0];
        *r = 3;
    }
    let mut particles = device.zeros::<Particle>(2)?;
    set::launch(device, Grid::new(1, 2), &mut particles)?;
    assert_eq!(particles.to_vec()?[1].v, [3, 4]);
    Ok(())
}

fn enums_cross_both_ways(device: &Device) -> terrane::Result<()> {
    macro_rules! check {
        ($($repr:tt)*) => {{
            #[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
            #[repr($($repr)*)]
            enum Value {
                Empty,
                Small(u8, char),
                Large { flag: bool, number: f64 },
            }

            #[kernel]
            fn rotate(values: &mut [Value], last: Value) {
                let value = &mut values[thread_idx().x];
                *value = match *value {
                    Value::Empty => last,
                    Value::Small(n, c) => Value::Large { flag: c == 'é', number: n as f64 },
                    Value::Large { flag, number } => Value::Small(number as u8, if flag { 'y' } else { 'n' }),
                };
            }
            let mut values = device.upload(&[Value::Empty, Value::Small(7, 'é'), Value::Large { flag: true, number: 9.0 }])?;
            rotate::launch(device, Grid::new(1, 3), &mut values, Value::Small(1, 'z'))?;
            assert_eq!(values.to_vec()?, [Value::Small(1, 'z'), Value::Large { flag: true, number: 7.0 }, Value::Small(9, 'y')]);
        }};
    }
    check!(u8);
    check!(C);
    check!(C, u16);
    Ok(())
}

fn an_invalid_bool_is_never_downloaded(device: &Device) -> terrane::Result<()> {
    #[derive(Clone, Copy, Debug, DeviceType)]
    #[repr(u8)]
    enum Either {
        A(u8),
        B(bool),
    }

    #[kernel]
    fn confuse(values: &mut [Either]) {
        let byte = if let Either::A(byte) = &mut values[0] { &raw mut *byte } else { return };
        sync_threads();
        if thread_idx().x == 1 {
            values[0] = Either::B(true);
        }
        sync_threads();
        if thread_idx().x == 0 {
            // SAFETY: the byte lies in the buffer.
            unsafe { *byte = 7 };
        }
    }
    let mut values = device.upload(&[Either::A(0)])?;
    confuse::launch(device, Grid::new(1, 2), &mut values)?;
    let error = values.to_vec().unwrap_err().to_string();
    assert!(error.contains("Either"), "{error}");
    Ok(())
}

fn structs_of_slices(device: &Device) -> terrane::Result<()> {
    #[derive(DeviceType, Arguments)]
    struct Sparse<'a, T> {
        starts: &'a [u32],
        columns: &'a [u32],
        values: &'a [T],
    }

    #[derive(DeviceType, Arguments)]
    struct Product<'a, T> {
        scale: T,
        matrix: Sparse<'a, T>,
        out: &'a mut [T],
    }

    #[kernel]
    fn multiply<T: Scalar>(product: Product<'_, T>, x: &[T]) {
        let (row, matrix, mut sum) = (global_idx().x, &product.matrix, T::ZERO);
        for k in matrix.starts[row] as usize..matrix.starts[row + 1] as usize {
            sum += matrix.values[k] * x[matrix.columns[k] as usize];
        }
        product.out[row] = product.scale * sum;
    }
    let (starts, columns, values) =
        (device.upload(&[0, 2, 3])?, device.upload(&[0, 2, 1])?, device.upload(&[1.0, 2.0, 3.0])?);
    let mut out = device.zeros::<f64>(2)?;
    let matrix = SparseArgs { starts: &starts, columns: &columns, values: &values };
    multiply::launch(
        device,
        Grid::new(1, 2),
        ProductArgs { scale: 2.0, matrix, out: &mut out },
        &device.upload(&[1.0, 10.0, 100.0])?,
    )?;
    assert_eq!(out.to_vec()?, [402.0, 60.0]);
    Ok(())
}

fn generic_kernels(device: &Device) -> terrane::Result<()> {
    #[kernel]
    fn norms<T: Float, const N: usize>(vectors: &[[T; N]], out: &mut [T]) {
        let (i, mut sum) = (global_idx().x, T::ZERO);
        for k in 0..N {
            sum += vectors[i][k] * vectors[i][k];
        }
        out[i] = sum.sqrt();
    }

    fn norm<T: Float, const N: usize>(device: &Device, vector: [T; N]) -> terrane::Result<T> {
        let mut out = device.zeros(1)?;
        norms::launch(device, Grid::new(1, 1), &device.upload(&[vector])?, &mut out)?;
        Ok(out.to_vec()?[0])
    }
    assert_eq!(
        (norm(device, [3.0f32, 4.0])?, norm(device, [3.0f64, 4.0])?, norm(device, [2.0f64, 3.0, 6.0])?),
        (5.0, 5.0, 7.0)
    );
    assert!(norms::compile::<f64, 3>(Target::sm(80))?.ptx().contains("sqrt.rn.f64"));
    Ok(())
}
