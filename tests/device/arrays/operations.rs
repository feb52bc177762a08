//! Each elementwise operation and each way to make an array, against the host's arithmetic.

use crate::harness::Test;
use ndarray::{Array2, Axis};
use terrane::{Device, Expr, Result, expr};
use terrane_arrays::{Array, Complex, Element, Session};
use terrane_kernels::random;

pub fn tests() -> Vec<Test> {
    tests![
        arrays_are_made_from_nothing,
        random_arrays_are_the_librarys_sequences,
        float_functions_match_std,
        integer_operators_wrap,
        comparisons_and_extremes_know_nan,
        casts_are_those_of_as,
        quotes_take_arguments_and_tables,
        complex_numbers_have_arithmetic,
        matrices_and_vectors_multiply,
        transforms_match_the_definition,
    ]
}

fn vector<T: Element>(session: &Session, values: &[T]) -> Array<T> {
    Array::from_vec(session, values.len(), values.to_vec())
}

fn arrays_are_made_from_nothing(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    assert_eq!(Array::<f32>::zeros(session, (2, 3)).to_ndarray()?, Array2::zeros((2, 3)).into_dyn());
    assert_eq!(format!("{:.1}", Array::<f32>::ones(session, (1, 2))), "[[1.0, 1.0]]");
    assert_eq!(Array::<bool>::ones(session, 2).to_vec()?, [true; 2]);
    assert_eq!(Array::full(session, (), 7u8).item()?, 7);
    assert_eq!(Array::arange(session, i8::MAX, i8::MIN, -100).to_vec()?, [127, 27, -73]);
    assert_eq!(Array::arange(session, 3u64, 3, 1).shape(), [0]);
    assert_eq!(Array::arange(session, 5, 1, 2).shape(), [0]);
    assert_eq!(Array::arange(session, 0.0, 1.1, 0.25).to_vec()?, [0.0, 0.25, 0.5, 0.75, 1.0]);
    let lengths =
        [(0.0f32, 1e9, 7.0), (1.0, 1e8, 1.0), (0.0, 1e-30, 1e30), (0.0, 0.3, 0.1), (0.0, -1.0, 1.0)]
            .map(|(start, end, step)| Array::arange(session, start, end, step).len());
    assert_eq!(lengths, [142_857_143, 99_999_999, 1, 3, 0]);
    let huge = 2f32.powi(127);
    assert_eq!(
        Array::linspace(session, -huge, huge, 5).to_vec()?,
        [-1.0, -0.5, 0.0, 0.5, 1.0].map(|x| x * huge)
    );
    let spaced = Array::linspace(session, 0.0f64, 1.0, 50).to_vec()?;
    assert_eq!((spaced[0], spaced[1], spaced[49]), (0.0, 1.0 / 49.0, 1.0));
    assert_eq!(Array::linspace(session, 2.0f64, 3.0, 1).to_vec()?, [2.0]);
    let digits =
        Array::from_fn(session, [2, 1, 2], &expr!(|[i, j, k]: [usize; 3]| (100 * i + 10 * j + k) as u32));
    assert_eq!(digits.to_vec()?, [0, 1, 100, 101]);
    Ok(())
}

fn random_arrays_are_the_librarys_sequences(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let (uniform, normal) =
        (Array::<f32>::random(session, (40, 25), 3), Array::<f64>::random_normal(session, (40, 25), 3));
    let (coins, words) =
        (Array::<bool>::random(session, (40, 25), 4), Array::<u64>::random(session, (40, 25), 5));
    assert_eq!(uniform.to_vec()?, Vec::from_iter((0..1000).map(|at| random::uniform::<f32>(3, at))));
    assert!(
        normal.to_vec()?.iter().enumerate().all(|(at, x)| (x - random::normal::<f64>(3, at)).abs() < 1e-12)
    );
    assert!((440..560).contains(&coins.to_vec()?.iter().filter(|&&coin| coin).count()));
    let words = words.to_vec()?;
    assert!(
        (0..64).all(|bit| (420..580).contains(&words.iter().filter(|&word| word >> bit & 1 == 1).count()))
    );
    Ok(())
}

fn float_functions_match_std(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    macro_rules! check {
        ($t:ty; $($unary:ident)*; $($binary:ident)*) => {{
            let (xs, ys): ([$t; 6], [$t; 6]) = ([-2.5, -0.4, 0.0, 0.3, 1.5, 7.25], [2.0, -3.0, 1.0, 0.5, -1.5, 0.1]);
            let (x, y) = (vector(session, &xs), vector(session, &ys));
            let pairs = |f: fn($t, $t) -> $t| std::array::from_fn(|at| f(xs[at], ys[at]));
            let cases = [
                $((stringify!($unary), x.$unary(), xs.map(<$t>::$unary)),)*
                $((stringify!($binary), x.$binary(&y), pairs(<$t>::$binary)),)*
                ("erf", x.erf(), xs.map(terrane::math::erf)),
                ("erfc", x.erfc(), xs.map(terrane::math::erfc)),
                ("powi", x.powi(-5) + x.powi(0), xs.map(|x| x.powi(-5) + 1.0)),
                ("operators", (2.0 - -&x * &y) / 3.0 % &y, pairs(|x, y| (2.0 - -x * y) / 3.0 % y)),
            ];
            for (name, found, expected) in cases {
                let found = found.to_vec()?;
                let is_close = |(a, b): (&$t, $t)| *a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= 4.0 * <$t>::EPSILON * b.abs();
                assert!(found.iter().zip(expected).all(is_close), "{name}: {found:?} is not {expected:?}");
            }
        }};
    }
    check! { f32;
        abs signum recip sqrt cbrt floor ceil round trunc fract exp exp2 exp_m1 ln log2 log10 ln_1p
        sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh;
        powf atan2 hypot copysign
    }
    check!(f64; sqrt exp sin; hypot);
    Ok(())
}

fn integer_operators_wrap(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    macro_rules! check {
        ($($t:ty)*) => {$({
            let (xs, ys): ([$t; 5], [$t; 5]) = ([<$t>::MIN, <$t>::MAX, 0, 77, !20], [!0, 2, 5, 67, 3]);
            let (x, y) = (vector(session, &xs), vector(session, &ys));
            let cases: [(Array<$t>, fn($t, $t) -> $t); _] = [
                (&x + &y, <$t>::wrapping_add),
                (&x - &y, <$t>::wrapping_sub),
                (&x * &y, <$t>::wrapping_mul),
                (&x & &y | !&x ^ 9, |x, y| x & y | !x ^ 9),
                (&x << &y, |x, y| x.wrapping_shl(y as u32)),
                (&x >> &y, |x, y| x.wrapping_shr(y as u32)),
                (-&x, |x, _| x.wrapping_neg()),
                (x.abs(), |x, _| x.max(if x as i128 >= 0 { 0 } else { x.wrapping_neg() })),
                (x.signum(), |x, _| (x as i128).signum() as $t),
                (x.clamp(3, 9) + x.powi(3), |x, _| x.clamp(3, 9).wrapping_add(x.wrapping_pow(3))),
                (&x / &y ^ &x % &y, |x, y| x.wrapping_div(y) ^ x.wrapping_rem(y)),
            ];
            for (case, (found, expected)) in cases.iter().enumerate() {
                let expected: [$t; 5] = std::array::from_fn(|at| expected(xs[at], ys[at]));
                assert_eq!(found.to_vec()?, expected, "case {case} of {}", stringify!($t));
            }
        })*};
    }
    check!(i8 u16 i32 u64);
    // The 64th powers of 2 and 3 wrap to 0 and 1.
    let x = vector(session, &[2i8, 3, 1, -1]);
    assert_eq!([x.powi(-64).to_vec()?, x.powi(-65).to_vec()?], [[0, 0, 1, 1], [0, 0, 1, -1]]);
    Ok(())
}

fn comparisons_and_extremes_know_nan(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let (xs, ys) = ([1.0, 2.0, 3.0, f32::NAN, f32::INFINITY], [2.0, 2.0, 2.0, 2.0, f32::NAN]);
    let (x, y) = (vector(session, &xs), vector(session, &ys));
    type OnHost = fn(f32, f32) -> bool;
    let cases: [(Array<bool>, OnHost); _] = [
        (x.eq(&y), |x, y| x == y),
        (x.ne(&y), |x, y| x != y),
        (x.lt(&y), |x, y| x < y),
        (x.le(&y), |x, y| x <= y),
        (x.gt(&y), |x, y| x > y),
        (x.ge(2.0), |x, _| x >= 2.0),
        (x.is_finite(), |x, _| x.is_finite()),
        (x.is_infinite(), |x, _| x.is_infinite()),
        (x.minimum(&y).is_nan() & x.maximum(&y).is_nan(), |x, y| x.is_nan() || y.is_nan()),
        (x.is_nan().lt(y.is_nan()) | !x.gt(1.0), |x, y| y.is_nan() || x <= 1.0 || x.is_nan()),
    ];
    for (case, (found, expected)) in cases.iter().enumerate() {
        assert_eq!(found.to_vec()?, Vec::from_iter((0..5).map(|at| expected(xs[at], ys[at]))), "case {case}");
    }
    assert!(x.min().item()?.is_nan() && y.max().item()?.is_nan());
    assert_eq!(x.gt(1.5).select(1u8, 0).to_vec()?, [0, 1, 1, 0, 1]);
    Ok(())
}

fn casts_are_those_of_as(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    macro_rules! check {
        ($($from:ty: $values:expr;)*) => {$({
            let values: [$from; 5] = $values;
            let x = vector(session, &values);
            let casts = (x.cast::<i8>(), x.cast::<u32>(), x.cast::<i64>(), x.cast::<f32>(), x.cast::<bool>());
            assert_eq!(casts.0.to_vec()?, values.map(|x| x as i8));
            assert_eq!(casts.1.to_vec()?, values.map(|x| x as u32));
            assert_eq!(casts.2.to_vec()?, values.map(|x| x as i64));
            assert_eq!(casts.3.to_vec()?, values.map(|x| x as f32));
            assert_eq!(casts.4.to_vec()?, values.map(|x| x != 0 as $from));
        })*};
    }
    check! {
        f64: [-1.5, 0.0, 300.7, 1e300, 0.25];
        i16: [-1, 0, 300, i16::MIN, 256];
        // The third would round twice on its way through an `f64`.
        u64: [u64::MAX, 0, (1 << 60) + (1 << 36) + 1, 1 << 32, 5];
    }
    assert_eq!(vector(session, &[true, false]).cast::<f64>().to_vec()?, [1.0, 0.0]);
    Ok(())
}

fn quotes_take_arguments_and_tables(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let x = vector(session, &[2u8, 0, 1]);
    for (offset, table) in [(10, [1, 2, 3]), (20, [4, 5, 6])] {
        let (by, buffer) = (Expr::argument(offset), std::sync::Arc::new(device.upload(&table)?));
        let found = x.mapv::<i32>(&expr!(|x: u8| #buffer[x as usize] + #by)).to_vec()?;
        assert_eq!(found, [table[2] + offset, table[0] + offset, table[1] + offset]);
        session.synchronize()?;
        assert_eq!(std::sync::Arc::strong_count(&buffer), 1);
    }
    // A borrowed table counts as it is at the call, though the quote runs later.
    let mut table = device.upload(&[0, 1, 2, 3])?;
    let by = Expr::argument(0);
    let look_up = expr!(|x: u8| #(table.slice(1..))[x as usize] + #by);
    let before = x.mapv::<i32>(&look_up);
    table.fill(device, 7)?;
    let after = x.mapv(&look_up);
    drop(table);
    assert_eq!(before.to_vec()?, [3, 1, 2]);
    assert_eq!(after.to_vec()?, [7, 7, 7]);
    assert!(x.mapv(&look_up).to_vec().unwrap_err().to_string().contains("has since been dropped"));
    // Different code from one line is never taken for the same kernel.
    for factor in [2u8, 3] {
        assert_eq!(x.mapv(&expr!(|x: u8| x * #factor)).to_vec()?, [2 * factor, 0, factor]);
    }
    Ok(())
}

fn complex_numbers_have_arithmetic(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let z = Array::from_parts(&vector(session, &[3.0f64, 1e200]), vector(session, &[4.0, -2e200]));
    let (i, one) = (Complex::new(0.0, 1.0), Complex::new(1.0, 0.0));
    assert_eq!((&z / z.view()).to_vec()?, [one; 2]);
    assert_eq!((i * z.conj() - -&z).to_vec()?, [Complex::new(7.0, 7.0), Complex::new(-1e200, -1e200)]);
    assert_eq!((z.norm().to_vec()?[0], z.eq(Complex::new(3.0, 4.0)).to_vec()?), (5.0, vec![true, false]));
    let huge = vector(session, &[Complex::new(1e308, 0.0), Complex::new(1e308, 1e308)]);
    assert_eq!((huge / Complex::new(1e308, 1e308)).to_vec()?, [Complex::new(0.5, -0.5), one]);
    assert_eq!(Array::full(session, 6, i).product().item()?, -one);
    assert_eq!(Array::<Complex<f32>>::ones(session, 70).sum().cast::<i32>().item()?, 70);
    Ok(())
}

fn matrices_and_vectors_multiply(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let a = Array2::from_shape_fn((5, 7), |(i, j)| (i * j % 5) as i32 - 2);
    let b = Array2::from_shape_fn((7, 3), |(i, j)| (i + 2 * j) as i32);
    let (x, y) = (Array::from_ndarray(session, &a), Array::from_ndarray(session, &b));
    let (column, row) = (y.slice(ndarray::s![.., 1]), x.slice(ndarray::s![3]));
    assert_eq!(x.matmul(&y).to_ndarray()?, a.dot(&b).into_dyn());
    assert_eq!(x.matmul(&column).to_ndarray()?, a.dot(&b.column(1)).into_dyn());
    assert_eq!(row.matmul(&y).to_ndarray()?, a.row(3).dot(&b).into_dyn());
    assert_eq!(row.matmul(&column).item()?, a.row(3).dot(&b.column(1)));
    let floats = x.cast::<f32>().slice(ndarray::s![..;-2]).matmul(&y.cast());
    assert_eq!(floats.to_ndarray()?, a.slice(ndarray::s![..;-2, ..]).dot(&b).mapv(|x| x as f32).into_dyn());
    let empty = Array::<f32>::zeros(session, (2, 0));
    assert_eq!(empty.matmul(&empty.t()).to_vec()?, [0.0; 4]);
    Ok(())
}

fn transforms_match_the_definition(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let values =
        Array2::from_shape_fn((6, 5), |(i, j)| Complex::new((i * i + j) as f64, i as f64 - j as f64));
    let z = Array::from_ndarray(session, &values);
    for axis in [0, 1] {
        let len = values.shape()[axis];
        let expected = Array2::from_shape_fn((6, 5), |(i, j)| {
            (0..len).fold(Complex::default(), |sum, n| {
                let (sin, cos) = (-std::f64::consts::TAU * ([i, j][axis] * n) as f64 / len as f64).sin_cos();
                sum + values[[(n, j), (i, n)][axis]] * Complex::new(cos, sin)
            })
        });
        let spectrum = z.fft(Axis(axis));
        assert!((&spectrum - Array::from_ndarray(session, &expected)).norm().max().item()? < 1e-11);
        assert!((spectrum.ifft(Axis(axis)) - &z).norm().max().item()? < 1e-12);
    }
    Ok(())
}
