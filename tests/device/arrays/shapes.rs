//! Views, assignment and reductions, at the sizes where a kernel changes its way of working.

use crate::harness::Test;
use ndarray::{Array1, Array2, Array3, Axis, NewAxis, s};
use terrane::{Device, Result};
use terrane_arrays::{Array, Session};

pub fn tests() -> Vec<Test> {
    tests![
        every_length_and_alignment_is_covered,
        slices_mean_what_ndarrays_do,
        transposes_cover_their_edges,
        shapes_broadcast_both_ways,
        overlapping_assignments_read_first,
        a_clone_is_a_copy_and_a_view_is_not,
        reductions_cover_every_layout,
        long_float_sums_stay_accurate,
        variances_allow_for_a_rounded_mean,
        empty_arrays_work,
        #[gpu]
        places_pass_32_bits,
    ]
}

fn every_length_and_alignment_is_covered(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let host = Array1::from_iter(0..9000i32);
    let x = Array::from_ndarray(session, &host);
    for (start, len) in
        [(0, 1), (0, 3), (4, 4), (0, 1023), (8, 1025), (1, 767), (2, 769), (3, 4097), (0, 8193)]
    {
        let (mut found, mut expected) = (Array::from_ndarray(session, &host), host.clone());
        found.slice_mut(s![4..4 + len]).assign(x.slice(s![start..start + len]) * 3)?;
        expected.slice_mut(s![4..4 + len]).assign(&(&host.slice(s![start..start + len]) * 3));
        assert_eq!(found.to_ndarray()?, expected.into_dyn(), "{len} from {start}");
    }
    Ok(())
}

fn slices_mean_what_ndarrays_do(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let host = Array3::from_shape_fn((9, 14, 37), |(i, j, k)| (10_000 * i + 100 * j + k) as u32);
    let x = Array::from_ndarray(session, &host);
    macro_rules! check {
        ($($part:expr),*) => {$(assert_eq!(x.slice($part).to_ndarray()?, host.slice($part).into_dyn());)*};
    }
    check!(
        s![1..-1, ..;-3, 2..;5],
        s![-1, NewAxis, 3..=9;-2, ..],
        s![.., .., ..;-1],
        s![2, -3, 4],
        s![..;100, 14.., ..]
    );
    let twice = x.slice(s![..;-2]).permute((2, 0, 1)).slice(s![-5..;2, 1, ..;-1]);
    assert_eq!(
        twice.to_ndarray()?,
        host.slice(s![..;-2, .., ..]).permuted_axes((2, 0, 1)).slice(s![-5..;2, 1, ..;-1]).into_dyn()
    );
    assert_eq!(x.t().reshape((2, 2331)).to_ndarray()?, host.t().to_shape((2, 2331)).unwrap().into_dyn());
    Ok(())
}

fn transposes_cover_their_edges(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    for shape in [(1, 32, 64), (1, 45, 16), (33, 2, 57), (17, 19, 41)] {
        let host = Array3::from_shape_fn(shape, |(i, j, k)| (10_000 * i + 100 * j + k) as i32);
        let x = Array::from_ndarray(session, &host);
        for order in [[0, 2, 1], [2, 1, 0], [2, 0, 1]] {
            let expected = host.view().permuted_axes(order).slice_move(s![.., ..;-1, ..]).mapv(|x| -x);
            assert_eq!((-x.permute(order).slice(s![.., ..;-1])).to_ndarray()?, expected.into_dyn());
        }
    }
    Ok(())
}

fn shapes_broadcast_both_ways(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let (column, row) = (Array::arange(session, 0, 30, 10).reshape((3, 1)), Array::arange(session, 0, 2, 1));
    let table = &column + &row;
    assert_eq!((table.shape(), table.to_vec()?), (&[3, 2][..], vec![0, 1, 10, 11, 20, 21]));
    assert_eq!(row.broadcast((2, 2)).to_vec()?, [0, 1, 0, 1]);
    assert_eq!((&table - table.max()).min_axis(Axis(1)).to_vec()?, [-21, -11, -1]);
    Ok(())
}

fn overlapping_assignments_read_first(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let mut host = Array2::from_shape_fn((70, 70), |(i, j)| (70 * i + j) as i32);
    let mut x = Array::from_ndarray(session, &host);
    let parts = [
        (s![1.., ..], s![..-1, ..]),
        (s![.., ..-1], s![.., 1..]),
        (s![.., ..], s![..;-1, ..]),
        (s![..;2, ..], s![1..;2, ..]),
    ];
    for (to, from) in parts {
        let source = x.slice(from) + 1;
        x.slice_mut(to).assign(source)?;
        let source = &host.slice(from) + 1;
        host.slice_mut(to).assign(&source);
    }
    x += x.t();
    assert_eq!(x.to_ndarray()?, (&host + &host.t()).into_dyn());
    Ok(())
}

fn a_clone_is_a_copy_and_a_view_is_not(device: &Device) -> Result<()> {
    let mut x = Array::arange(&Session::new(device)?, 0, 3, 1);
    let (copy, view, doubled, flat) = (x.clone(), x.view(), &x * 2, x.reshape(3));
    x += 10;
    x.slice_mut(s![0]).assign(-1)?;
    drop(x);
    assert_eq!(
        [copy.to_vec()?, view.to_vec()?, doubled.to_vec()?, flat.to_vec()?],
        [[0, 1, 2], [-1, 11, 12], [0, 2, 4], [0, 1, 2]]
    );
    Ok(())
}

fn reductions_cover_every_layout(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    for shape in [(3, 2500), (2500, 3), (130, 67)] {
        let host = Array2::from_shape_fn(shape, |(i, j)| ((i * 7919 + j * 104_729) % 1009) as i64 - 500);
        let x = Array::from_ndarray(session, &host);
        for axis in [Axis(0), Axis(1)] {
            let (sums, least) = (x.sum_axis(axis), x.min_axis(axis));
            assert_eq!(sums.to_ndarray()?, host.sum_axis(axis).into_dyn());
            assert_eq!(least.to_ndarray()?, host.fold_axis(axis, i64::MAX, |a, b| *a.min(b)).into_dyn());
        }
        assert_eq!(x.slice(s![1.., ..;-2]).sum().item()?, host.slice(s![1.., ..;-2]).sum());
    }
    let flags = Array::from_vec(session, (2, 2), vec![true, false, true, true]);
    let answers = (flags.all(), flags.any(), flags.all_axis(Axis(1)), flags.mean());
    assert_eq!(
        (answers.0.item()?, answers.1.item()?, answers.2.to_vec()?, answers.3.item()?),
        (false, true, vec![false, true], 0.75)
    );
    Ok(())
}

fn long_float_sums_stay_accurate(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let len = if device.is_checker() { 1 << 14 } else { 1 << 25 };
    // Added in a row, these would stop growing; and their squares would cancel.
    let x = Array::<f32>::full(session, (len / 2, 1), 4096.0) + Array::from_vec(session, 2, vec![0.0, 1.0]);
    assert!((x.mean().item()? - 4096.5).abs() < 0.01);
    assert!((x.var(1.0).item()? - 0.25).abs() < 1e-3);
    Ok(())
}

fn variances_allow_for_a_rounded_mean(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let len = if device.is_checker() { 2000 } else { 100_000 };
    assert!(Array::full(session, len, 1_234_567.1f32).std(0.0).item()? < 0.01);
    // The mean of each column lies half-way between two floats.
    let steps = Array::arange(session, 0u32, 2 * len as u32, 1) / 2 % 2;
    let x = (steps.cast::<f32>() + 1e7).reshape((len, 2));
    for found in x.var_axis(Axis(0), 0.0).to_vec()?.into_iter().chain(x.var(0.0).to_vec()?) {
        assert!((found - 0.25).abs() < 2e-3, "{found}");
    }
    let variance = |values: [f32; 3]| Array::from_vec(session, 3, values.into()).var(0.0).item();
    assert_eq!(variance([1e30, -3e29, 1.0])?, f32::INFINITY);
    assert!(variance([1.0, f32::NAN, 2.0])?.is_nan());
    Ok(())
}

fn empty_arrays_work(device: &Device) -> Result<()> {
    let mut x = Array::<f64>::ones(&Session::new(device)?, (0, 3));
    x += 1.0;
    assert_eq!((x.sum().item()?, x.product_axis(Axis(0)).to_vec()?), (0.0, vec![1.0; 3]));
    assert_eq!((x.max_axis(Axis(1)).to_vec()?, x.t().reshape((5, 0)).to_vec()?), (vec![], vec![]));
    assert!(x.mean().item()?.is_nan());
    Ok(())
}

fn places_pass_32_bits(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    // A broadcast has the indices without the memory.
    let (rows, columns) = (70_001, 70_003);
    let row = Array::arange(session, 0u64, columns, 1);
    assert_eq!(
        row.broadcast((rows as usize, columns as usize)).sum().item()?,
        rows * columns * (columns - 1) / 2
    );
    let _turn = crate::library::support::one_huge_test_at_a_time();
    let mut bytes = Array::<u8>::zeros(session, (rows as usize, columns as usize));
    bytes.slice_mut(s![1.., 1..;2]).assign(1)?;
    assert_eq!(bytes.slice(s![-1, -3..]).to_vec()?, [0, 1, 0]);
    let ones = bytes.cast::<u64>().sum();
    assert_eq!(ones.item()?, (rows - 1) * (columns / 2));
    Ok(())
}
