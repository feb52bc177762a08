//! The library's derivatives, and the comparison with finite differences.

use super::support::assert_refused;
use crate::harness::Test;
use half::f16;
use terrane::gradient::{self, compare};
use terrane::prelude::*;
use terrane::{Result, Tape};
use terrane_kernels::*;

pub fn tests() -> Vec<Test> {
    tests![
        maps_have_derivatives,
        sums_have_derivatives,
        scans_and_transposes_have_derivatives,
        softmaxes_have_derivatives,
        masked_scores_have_no_gradient,
        norms_have_derivatives,
        norms_of_huge_rows_have_gradients,
        an_input_can_be_wanted_alone,
        products_have_derivatives,
        shared_factors_gather_their_gradients,
        epilogues_scales_and_accumulation_have_derivatives,
        singles_have_the_gradients_of_doubles,
        rules_run_again_from_checkpoints,
        empty_slices_have_gradients,
        functions_without_rules_are_right_or_refused,
        comparisons_find_a_wrong_element,
        comparisons_suit_their_steps_to_the_elements,
        comparisons_never_pass_a_nan,
        comparisons_refuse_bad_input,
    ]
}

/// A function from one slice to another. One of several inputs takes them as views.
type Function<'a, T> = &'a dyn Fn(&Stream, &DeviceSlice<T>, &mut DeviceSlice<T>) -> Result<()>;

/// Of either sign, and from 0.5 to 1.5 in size.
fn numbers<T: Float>(len: usize, seed: u64) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| (random.f32() + 0.5).copysign(random.f32() - 0.5).cast()).collect()
}

fn plus<T: Float>() -> Expr<fn(T, T) -> T> {
    expr!(|a: T, b: T| a + b)
}

fn to_doubles<T: Float>(values: &DeviceSlice<T>) -> Result<Vec<f64>> {
    Ok(values.to_vec()?.into_iter().map(T::cast).collect())
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let scale = expected.iter().fold(0.0, |scale, value| value.abs().max(scale));
    let is_close = |(found, expected): (&f64, &f64)| (found - expected).abs() <= tolerance * scale;
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_close),
        "{found:?} {expected:?}"
    );
}

/// The gradient of a weighted sum of `f`'s results. Forward mode must agree, and the tape must change no bit.
#[track_caller]
fn gradient_of<T: Float>(
    device: &Device,
    (inputs, outputs): (usize, usize),
    f: Function<T>,
) -> Result<Vec<f64>> {
    let x = device.upload(&numbers(inputs, 1))?;
    let (mut plain, mut y) = (device.zeros(outputs)?, device.zeros(outputs)?);
    f(device.as_ref(), &x, &mut plain)?;
    let tape = Tape::record(device, |on| f(on, &x, &mut y))?;
    let bits =
        |values| Ok::<Vec<_>, terrane::Error>(to_doubles(values)?.into_iter().map(f64::to_bits).collect());
    assert!(bits(&y)? == bits(&plain)?, "the tape has changed the result");

    let (weights, direction) = (device.upload(&numbers(outputs, 2))?, device.upload(&numbers(inputs, 3))?);
    let gradient = to_doubles(&tape.seed(&y, &weights).backward()?.of(&x)?)?;
    let tangent = to_doubles(&tape.seed(&x, &direction).forward()?.of(&y)?)?;
    let terms = |values: &[f64], seed| -> Vec<f64> {
        values.iter().zip(numbers::<f64>(values.len(), seed)).map(|(a, b)| a * b).collect()
    };
    let (backward, forward) = (terms(&gradient, 3), terms(&tangent, 2));
    let gap = backward.iter().sum::<f64>() - forward.iter().sum::<f64>();
    let scale: f64 = backward.iter().chain(&forward).map(|term| term.abs()).sum();
    assert!(gap.abs() <= 100.0 * T::EPSILON.cast::<f64>() * scale, "the modes differ by {gap} in {scale}");
    Ok(gradient)
}

/// [`gradient_of`], and that against finite differences.
#[track_caller]
fn check(device: &Device, lengths @ (inputs, outputs): (usize, usize), f: Function<f64>) -> Result<()> {
    let gradient = gradient_of(device, lengths, f)?;
    // The checker has seen all the kernels, and would be slow to run them hundreds of times.
    if device.is_checker() {
        return Ok(());
    }
    let weights = device.upload(&numbers(outputs, 2))?;
    let found = compare(device, &numbers(inputs, 1), |on, x, loss| {
        let mut y = on.zeros(outputs)?;
        f(on, x, &mut y)?;
        dot_into(on, &y, &weights, loss)
    })?;
    assert!(found.error < 1e-6, "{lengths:?}: {found}");
    assert_close(&gradient, &found.gradient, 1e-12);
    Ok(())
}

fn maps_have_derivatives(device: &Device) -> Result<()> {
    check(device, (2063, 1031), &|on, x, y| {
        let (gain, a, b) = (x.slice(..1), x.slice(1..1032), x.slice(1032..));
        let mut bent = on.zeros(1031)?;
        map(on, &a, &mut bent, &expr!(|v: f64| v.sin() * #gain[0]))?;
        zip_map(on, &bent, &b, y, &expr!(|u: f64, v: f64| u / v))?;
        map_in_place(on, y, &expr!(|v: f64| v * v))?;
        zip_map_in_place(on, &a, y, &expr!(|u: f64, v: f64| u * v))
    })
}

fn sums_have_derivatives(device: &Device) -> Result<()> {
    check(device, (300, 6), &|on, x, y| {
        let (a, b) = x.split_at(150);
        sum_into(on, x, &mut y.slice_mut(0..1))?;
        dot_into(on, &a, &b, &mut y.slice_mut(1..2))?;
        dot_into(on, &a, &a, &mut y.slice_mut(2..3))?;
        reduce_into(on, &b, &mut y.slice_mut(3..4), 0.0, &plus())?;
        map_reduce_into(on, &a, &mut y.slice_mut(4..5), &expr!(|v: f64| (v * #b[7]).exp()), 0.0, &plus())
    })?;
    check(device, (70 * 3, 70), &|on, x, y| reduce_rows(on, (70, 3), x, y, 0.0, &plus()))?;
    check(device, (70 * 3, 3), &|on, x, y| reduce_columns(on, (70, 3), x, y, 0.0, &plus()))?;

    // Terms of another size than the elements.
    let (x, mut total) = (device.upload(&numbers::<f32>(300, 1))?, device.zeros(1)?);
    let square = expr!(|v: f32| v as f64 * v as f64);
    let tape = Tape::record(device, |on| map_reduce_into(on, &x, &mut total, &square, 0.0, &plus()))?;
    assert_eq!(total.to_vec()?, [map_reduce(device, &x, &square, 0.0, &plus())?]);
    let doubled: Vec<f32> = x.to_vec()?.iter().map(|value| 2.0 * value).collect();
    assert_eq!(tape.backward(&total)?.of(&x)?.to_vec()?, doubled);
    Ok(())
}

fn scans_and_transposes_have_derivatives(device: &Device) -> Result<()> {
    check(device, (1100, 1100), &|on, x, y| inclusive_scan(on, x, y, 0.0, &plus()))?;
    check(device, (9, 9), &|on, x, y| exclusive_scan(on, x, y, 0.0, &plus()))?;
    check(device, (15, 15), &|on, x, y| transpose(on, (3, 5), x, y))?;
    check(device, (5, 5), &|on, x, y| transpose(on, (1, 5), x, y))
}

fn softmaxes_have_derivatives(device: &Device) -> Result<()> {
    for (rows, cols) in [(5, 3), (2, 601)] {
        check(device, (rows * cols, rows * cols), &|on, x, y| softmax(on, (rows, cols), x, y))?;
    }
    Ok(())
}

fn masked_scores_have_no_gradient(device: &Device) -> Result<()> {
    let masked = f64::NEG_INFINITY;
    let (x, mut y) = (device.upload(&[900.0, 900.0, masked, masked, masked, masked])?, device.zeros(6)?);
    let tape = Tape::record(device, |on| softmax(on, (2, 3), &x, &mut y))?;
    // The second row is all NaN, but nothing depends on it.
    let seed = device.upload(&[1.0, 0.0, 5.0, 0.0, 0.0, 0.0])?;
    assert_eq!(tape.seed(&y, &seed).backward()?.of(&x)?.to_vec()?, [0.25, -0.25, 0.0, 0.0, 0.0, 0.0]);
    Ok(())
}

/// `inputs` holds the weights, the biases and then the rows.
fn norm<T: Float>(
    on: &Stream,
    is_centred: bool,
    shape @ (_, cols): (usize, usize),
    inputs: &DeviceSlice<T>,
    y: &mut DeviceSlice<T>,
) -> Result<()> {
    let (weight, bias, x) = (inputs.slice(..cols), inputs.slice(cols..2 * cols), inputs.slice(2 * cols..));
    if is_centred {
        layer_norm(on, shape, &x, &weight, &bias, y, 0.1)
    } else {
        rms_norm(on, shape, &x, &weight, y, 0.1)
    }
}

fn norms_have_derivatives(device: &Device) -> Result<()> {
    for (is_centred, shape @ (rows, cols)) in [(true, (70, 3)), (false, (4, 3)), (true, (2, 601))] {
        check(device, ((rows + 2) * cols, rows * cols), &|on, x, y| norm(on, is_centred, shape, x, y))?;
    }
    Ok(())
}

fn norms_of_huge_rows_have_gradients(device: &Device) -> Result<()> {
    let (weight, seed) = (device.upload(&numbers::<f64>(3, 1))?, device.upload(&numbers(3, 2))?);
    let gradient_at = |scale: f64, shift: f64| -> Result<Vec<f64>> {
        let (x, mut y) = (device.upload(&[1.0, 2.0, 4.0].map(|v| v * scale + shift))?, device.zeros(3)?);
        let tape = Tape::record(device, |on| layer_norm(on, (1, 3), &x, &weight, &weight, &mut y, 0.0))?;
        Ok(tape.seed(&y, &seed).backward()?.of(&x)?.to_vec()?.iter().map(|d| d * scale).collect())
    };
    for (scale, shift) in [(1e300, 0.0), (1e-300, 0.0), (1.0, 1e15)] {
        assert_close(&gradient_at(scale, shift)?, &gradient_at(1.0, 0.0)?, 1e-12);
    }
    Ok(())
}

fn an_input_can_be_wanted_alone(device: &Device) -> Result<()> {
    let upload = |len, seed| device.upload(&numbers::<f64>(len, seed));
    let inputs @ [x, weight, bias, matrix] = [&upload(6, 1)?, &upload(3, 2)?, &upload(3, 3)?, &upload(6, 4)?];
    let mut loss = device.zeros(1)?;
    let layer = |on: &Stream, loss: &mut DeviceSlice<f64>| {
        let (mut normed, mut product) = (on.zeros(6)?, on.zeros(4)?);
        layer_norm(on, (2, 3), x, weight, bias, &mut normed, 0.1)?;
        matmul(on, (2, 2, 3), &normed, matrix, &mut product)?;
        dot_into(on, &product, &product, loss)
    };
    let all = Tape::record(device, |on| layer(on, &mut loss))?.backward(&loss)?;
    for input in inputs {
        let tape = Tape::options().with_respect_to(input).record(device, |on| layer(on, &mut loss))?;
        let gradient = tape.backward(&loss)?.of(input)?.to_vec()?;
        assert_eq!(gradient, all.of(input)?.to_vec()?);
        let tangent = tape.seed(input, input).forward()?.of(&loss)?.to_vec()?;
        assert_close(&tangent, &[gradient.iter().zip(input.to_vec()?).map(|(a, b)| a * b).sum()], 1e-10);
    }
    Ok(())
}

/// Checks a product of slices with these lengths.
#[track_caller]
fn check_product(device: &Device, product: Matmul<f64>, [a, b, c]: [usize; 3]) -> Result<()> {
    check(device, (a + b, c), &|on, x, y| product.run(on, &x.slice(..a), &x.slice(a..), y))
}

fn products_have_derivatives(device: &Device) -> Result<()> {
    for (transpose_a, transpose_b) in [(false, false), (false, true), (true, false), (true, true)] {
        let product = Matmul::new((2, 3, 4)).transpose_a(transpose_a).transpose_b(transpose_b);
        check_product(device, product.clone(), [8, 12, 6])?;
        check_product(device, product.batches(2).row_strides(5, 6, 7), [40, 48, 30])?;
    }
    // Heads that interleave in all three.
    let heads = Matmul::new((2, 3, 4)).batches(2).row_strides(8, 6, 6).batch_strides(4, 3, 3);
    check_product(device, heads, [16, 24, 12])
}

fn shared_factors_gather_their_gradients(device: &Device) -> Result<()> {
    let product = Matmul::new((2, 3, 4)).batches(3);
    check_product(device, product.clone().batch_strides(8, 0, 6), [24, 12, 18])?;
    check_product(device, product.clone().transpose_b(true).batch_strides(8, 0, 6), [24, 12, 18])?;
    check_product(device, product.clone().transpose_a(true).batch_strides(8, 0, 6), [24, 12, 18])?;
    check_product(device, product.clone().batch_strides(0, 12, 6), [8, 36, 18])?;
    // Windows that slide along both factors.
    check_product(device, product.batch_strides(1, 3, 6), [10, 18, 18])
}

/// A layer from 24 inputs to 6 outputs, which uses every step that follows the sums.
fn layer<T: Float + MatmulInput<Accumulator = T>>(
    on: &Stream,
    x: &DeviceSlice<T>,
    y: &mut DeviceSlice<T>,
) -> Result<()> {
    let bias = x.slice(20..23);
    y.copy_from(on, &x.slice(18..))?;
    Matmul::new((2, 3, 4))
        .epilogue(&expr!(|sum: T, row: usize, col: usize| (sum + #bias[col]).tanh() * (row + 1).cast::<T>()))
        .accumulate(true)
        .run(on, &x.slice(..8), &x.slice(8..20), y)
}

fn epilogues_scales_and_accumulation_have_derivatives(device: &Device) -> Result<()> {
    check(device, (24, 6), &layer)?;

    let (a, b) = (device.upload(&[1.0f32, 2.0])?, device.upload(&[3.0, 4.0])?);
    let (a_scale, b_scale, mut c) = (device.upload(&[0.5])?, device.upload(&[4.0])?, device.zeros(1)?);
    let product = Matmul::new((1, 1, 2)).output::<f64>();
    let tape = Tape::record(device, |on| product.run_scaled(on, &a, &a_scale, &b, &b_scale, &mut c))?;
    let gradients = tape.backward(&c)?;
    assert_eq!(gradients.of(&a)?.to_vec()?, [6.0, 8.0]);
    assert_eq!(gradients.of(&a_scale)?.to_vec()?, [44.0]);
    Ok(())
}

/// From 30 inputs to 8 outputs, through most of the rules.
fn network<T: Float + MatmulInput<Accumulator = T>>(
    on: &Stream,
    x: &DeviceSlice<T>,
    y: &mut DeviceSlice<T>,
) -> Result<()> {
    let (mut even, mut odd) = (on.zeros(24)?, on.zeros(24)?);
    norm(on, true, (8, 3), x, &mut even)?;
    transpose(on, (3, 8), &even, &mut odd)?;
    softmax(on, (8, 3), &odd, &mut even)?;
    inclusive_scan(on, &even, &mut odd, T::ZERO, &plus())?;
    dot_into(on, &even, &odd, &mut y.slice_mut(0..1))?;
    sum_into(on, &odd, &mut y.slice_mut(1..2))?;
    layer(on, &even, &mut y.slice_mut(2..))
}

fn singles_have_the_gradients_of_doubles(device: &Device) -> Result<()> {
    let singles = gradient_of::<f32>(device, (30, 8), &network)?;
    assert_close(&singles, &gradient_of::<f64>(device, (30, 8), &network)?, 1e-4);
    Ok(())
}

fn rules_run_again_from_checkpoints(device: &Device) -> Result<()> {
    let (x, mut y) = (device.upload(&numbers::<f64>(30, 1))?, device.zeros(8)?);
    let tape = Tape::options().checkpoints(true).record(device, |on| network(on, &x, &mut y))?;
    let gradient = tape.seed(&y, &device.upload(&numbers(8, 2))?).backward()?.of(&x)?.to_vec()?;
    assert_close(&gradient, &gradient_of::<f64>(device, (30, 8), &network)?, 1e-12);
    Ok(())
}

fn empty_slices_have_gradients(device: &Device) -> Result<()> {
    let gradient = gradient_of::<f64>(device, (6, 9), &|on, x, y| {
        let (none, mut nowhere) = (x.slice(..0), on.zeros(0)?);
        y.fill(on, 1.0)?;
        sum_into(on, &none, &mut y.slice_mut(..1))?;
        reduce_rows(on, (2, 0), &none, &mut y.slice_mut(1..3), 0.0, &plus())?;
        matmul(on, (2, 3, 0), &none, &none, &mut y.slice_mut(3..))?;
        matmul(on, (0, 3, 2), &none, x, &mut nowhere)?;
        inclusive_scan(on, &none, &mut nowhere, 0.0, &plus())?;
        softmax(on, (usize::MAX, 0), &none, &mut nowhere)?;
        norm(on, true, (0, 3), x, &mut nowhere)
    })?;
    assert_eq!(gradient, [0.0; 6]);
    Ok(())
}

fn functions_without_rules_are_right_or_refused(device: &Device) -> Result<()> {
    let check = |name: &str, outputs: usize, f: Function<f32>| {
        let weights = device.upload(&numbers(outputs, 2))?;
        let outcome = compare(device, &[0.5, -1.0, 2.0, 1.5], |on, x, loss| {
            let mut y = on.zeros(outputs)?;
            f(on, x, &mut y)?;
            dot_into(on, &y, &weights, loss)
        });
        match outcome {
            Ok(found) => assert!(found.error < 1e-2, "{name}: {found}"),
            Err(_) => assert_refused(outcome, &["no derivative", ".rs:"]),
        }
        device.synchronize()
    };
    let times = expr!(|a: f32, b: f32| a * b);
    check("max", 1, &|on, x, y| max_into(on, x, y))?;
    check("product", 1, &|on, x, y| reduce_into(on, x, y, 1.0, &times))?;
    check("running product", 4, &|on, x, y| inclusive_scan(on, x, y, 1.0, &times))?;
    check("top_k", 2, &|on, x, y| top_k(on, (1, 4), x, 2, y, &mut on.zeros(2)?))?;
    check("attention", 4, &|on, x, y| Attention::new((2, 2, 2)).run(on, x, x, x, y))?;
    check("sort", 4, &|on, x, y| y.copy_from(on, x).and_then(|()| sort(on, y)))?;
    check("fft", 4, &|on, x, y| {
        let mut waves = on.zeros(4)?;
        map(on, x, &mut waves, &expr!(|re: f32| Complex { re, im: 0.0 }))?;
        Fft::forward(&[4]).run_in_place(on, &mut waves)?;
        map(on, &waves, y, &expr!(|wave: Complex<f32>| wave.re + wave.im))
    })?;
    check("halves", 1, &|on, x, y| {
        let mut halves = on.zeros(4)?;
        map(on, x, &mut halves, &expr!(|v: f32| f16::from_f32(v)))?;
        Matmul::new((1, 1, 4)).output::<f32>().run(on, &halves, &halves, y)
    })?;
    check("scales of bytes", 4, &|on, x, y| {
        let bytes = on.upload(&[1i8, 2, 3, 4])?;
        Matmul::new((2, 2, 2)).output::<f32>().run_scaled(on, &bytes, &x.slice(..2), &bytes, &x.slice(2..), y)
    })
}

/// Adds up the squares, but hides element `hidden` from the tape.
#[kernel]
fn flawed_squares(hidden: usize, x: &[f64], total: &mut [f64]) {
    let i = global_idx().x;
    if i < x.len() {
        let value = if i == hidden { gradient::constant(x[i]) } else { x[i] };
        atomic::add(&mut total[0], value * value);
    }
}

fn comparisons_find_a_wrong_element(device: &Device) -> Result<()> {
    let (x, mut runs) = (numbers(200, 1), 0);
    let mut with_flaw = |hidden: usize| {
        runs = 0;
        compare(device, &x, |on, x, total| {
            runs += 1;
            flawed_squares::launch(on, x.len(), hidden, x, total)
        })
    };
    let right = with_flaw(usize::MAX)?;
    assert!(right.error < 1e-6 && right.differences.len() == 64, "{right}");

    let last = with_flaw(199)?;
    assert!(last.error > 0.3 && last.to_string().contains("at element 199: the tape gives 0.0"), "{last}");
    assert_eq!(last.index, Some(199));

    let unsampled = (0..200).find(|&i| right.differences.iter().all(|&(sampled, _)| sampled != i));
    let missed = with_flaw(unsampled.unwrap())?;
    assert!(missed.error > 1e-3 && missed.index.is_none(), "{missed}");
    assert!(runs < 800);
    Ok(())
}

fn compare_sum<T: Float>(device: &Device, x: &[T], f: &Expr<fn(T) -> T>) -> Result<gradient::Comparison> {
    compare(device, x, |on, x, total| {
        map_in_place(on, x, f)?;
        sum_into(on, x, total)
    })
}

fn comparisons_suit_their_steps_to_the_elements(device: &Device) -> Result<()> {
    let (ln, exp) = (expr!(|v: f64| v.ln()), expr!(|v: f64| v.exp()));
    for (x, f) in [([1e-9, 1.0], &ln), ([1e200, 3e200], &ln), ([1e-12, 0.0], &exp), ([0.0, 0.0], &exp)] {
        let found = compare_sum(device, &x, f)?;
        assert!(found.error < 1e-6, "{x:?}: {found}");
    }
    let found = compare_sum(device, &[0.0, 1e-6, 0.5, -2.0], &expr!(|v: f32| v.exp()))?;
    assert!(found.error < 1e-3, "{found}");
    Ok(())
}

fn comparisons_never_pass_a_nan(device: &Device) -> Result<()> {
    let mut x = [1.0; 200];
    for bad in [-1.0, 0.0] {
        x[100] = bad;
        assert_eq!(compare_sum(device, &x, &expr!(|v: f64| v.sqrt()))?.error, f64::INFINITY);
    }
    Ok(())
}

fn comparisons_refuse_bad_input(device: &Device) -> Result<()> {
    assert_refused(compare::<f32>(device, &[], |_, _, _| Ok(())), &["`x` is empty"]);
    assert_refused(compare(device, &[1.0, f32::NAN], |_, _, _| Ok(())), &["`x[1]` is NaN"]);
    assert_refused(compare(device, &[f16::ONE], |_, _, _| Ok(())), &["halves"]);
    assert_refused(compare(device, &[1.0f32; 2], |on, x, y| y.copy_from(on, x)), &["1", "2"]);
    Ok(())
}
