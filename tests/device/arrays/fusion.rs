//! Which kernels a program becomes, and what they store.

use crate::harness::{Test, run_scenario};
use ndarray::{Array1, Array2, Axis, s};
use terrane::{Device, Result, expr};
use terrane_arrays::{Array, Session};

pub fn tests() -> Vec<Test> {
    tests![
        a_chain_is_one_kernel_that_stores_one_array,
        results_of_one_shape_share_a_kernel,
        temporaries_of_a_reading_line_are_not_stored,
        a_reading_line_holds_no_dropped_array,
        explanations_nest,
        views_of_temporaries_are_not_stored,
        sizes_and_scalars_share_kernels,
        a_loop_compiles_once_and_holds_no_more_memory,
        staggered_updates_share_a_kernel_unless_they_meet,
        memory_is_flat_over_many_steps,
        #[scenario]
        many_steps,
        a_long_chain_is_cut,
        many_arrays_fit_the_parameters,
        a_temporary_keeps_the_values_of_its_time,
        an_integer_product_never_stores_its_terms,
    ]
}

fn stored(session: &Session, len: usize) -> Array<f32> {
    Array::from_vec(session, len, (0..len).map(|at| (at % 7) as f32 - 2.0).collect())
}

fn a_chain_is_one_kernel_that_stores_one_array(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let [a, b, c] = [(); 3].map(|()| stored(session, 1000));
    let line = line!() + 1;
    let (result, launches) = session.explain(|| (-&a * &a).exp() * &b + c.abs().sqrt() * 0.5 - &a)?;
    let [launch] = &launches[..] else { panic!("{launches:?}") };
    let names: Vec<_> = launch.operations.iter().map(|operation| operation.name).collect();
    assert_eq!(names, ["neg", "mul", "exp", "mul", "abs", "sqrt", "mul", "add", "sub"]);
    assert!(launch.operations.iter().all(|operation| (operation.file, operation.line) == (file!(), line)));
    assert_eq!((launch.outputs, session.statistics()?.peak_bytes), (1, 4 * 4000));
    assert!((result.to_vec()?[1] - (1.5 - (-1.0f32).exp())).abs() < 1e-6);
    Ok(())
}

fn results_of_one_shape_share_a_kernel(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let mut x = stored(session, 7);
    let ((half, sum, most), launches) = session.explain(|| {
        let mut t = &x * 2.0;
        t += 1.0;
        x -= &t;
        (x.clone() / 2.0, t.sum(), x.max())
    })?;
    assert_eq!(launches.iter().map(|launch| launch.outputs).collect::<Vec<_>>(), [4]);
    assert_eq!(session.statistics()?.peak_bytes, 2 * 28 + 2 * 4);
    assert_eq!((half.to_vec()?[0], sum.item()?, most.item()?), (0.5, 21.0, 1.0));
    Ok(())
}

fn temporaries_of_a_reading_line_are_not_stored(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let x = stored(session, 700);
    assert_eq!((&x * &x + 1.0).mapv(&expr!(|x: f32| x - 2.0)).abs().sum().item()?, 3000.0);
    let statistics = session.statistics()?;
    assert_eq!((statistics.launches, statistics.peak_bytes), (1, 2800 + 4));
    Ok(())
}

fn a_reading_line_holds_no_dropped_array(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    for _ in 0..3 {
        let x = stored(session, 700);
        assert_eq!((&x * &x).sum().item()?, 3500.0);
    }
    assert_eq!(session.statistics()?.peak_bytes, 2800 + 4);
    Ok(())
}

fn explanations_nest(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let x = stored(session, 7);
    let ((inner, _after), outer) = session.explain(|| (session.explain(|| &x + 1.0), &x * 2.0))?;
    assert_eq!((&inner?.1[..], outer.len()), (&outer[..1], 2));
    Ok(())
}

fn views_of_temporaries_are_not_stored(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let x = stored(session, 6);
    let (result, launches) = session.explain(|| {
        let squares = x.reshape((2, 3)).powi(2).t();
        (squares.slice(s![1..]) - squares.slice(s![..-1]) + Array::arange(session, 0.0, 2.0, 1.0))
            .sum_axis(Axis(0))
    })?;
    assert_eq!((launches.len(), result.to_vec()?), (1, vec![-4.0, 10.0]));
    assert_eq!(session.statistics()?.peak_bytes, 24 + 8);
    Ok(())
}

fn sizes_and_scalars_share_kernels(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    for (len, factor) in [(5, 2.0), (64, 3.0), (1001, -1.0), (20_000, 0.0)] {
        assert_eq!((stored(session, len) * factor).to_vec()?[4], 2.0 * factor);
    }
    assert_eq!(session.statistics()?.kernels, 1);
    Ok(())
}

fn a_loop_compiles_once_and_holds_no_more_memory(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let (mut heights, mut flows) = (Array1::from_iter(0..40i32), Array1::zeros(39));
    let (mut h, mut f) = (Array::from_ndarray(session, &heights), Array::from_ndarray(session, &flows));
    let mut after = Vec::new();
    for steps in [1, 300, 701] {
        for step in 0..steps {
            f += (h.slice(s![1..]) - h.slice(s![..-1])) / 4 + step;
            let mut inner = h.slice_mut(s![1..-1]);
            inner += (f.slice(s![1..]) - f.slice(s![..-1])) / 2;
            flows += &((&heights.slice(s![1..]) - &heights.slice(s![..-1])) / 4 + step);
            heights
                .slice_mut(s![1..-1])
                .scaled_add(1, &((&flows.slice(s![1..]) - &flows.slice(s![..-1])) / 2));
        }
        let statistics = session.statistics()?;
        after.push((statistics.launches, statistics.kernels, statistics.peak_bytes));
    }
    assert_eq!(after, [(2, 2, 316), (602, 2, 316), (2004, 2, 316)]);
    assert_eq!(h.to_ndarray()?, heights.into_dyn());
    Ok(())
}

fn staggered_updates_share_a_kernel_unless_they_meet(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    for shape in [(1, 3), (37, 61), (3, 700)] {
        let host = Array2::from_shape_fn(shape, |(i, j)| (i * i * 31 + j * j) as i32);
        let mut x = Array::from_ndarray(session, &host);
        let down = |x: &Array<i32>| x.slice(s![1.., ..]) - x.slice(s![..-1, ..]);
        let across = |x: &Array<i32>| x.slice(s![.., 1..]) - x.slice(s![.., ..-1]);
        let (slopes, launches) = session.explain(|| [down(&x), across(&x)])?;
        assert_eq!(launches.len(), 1);
        assert_eq!(
            slopes[0].to_ndarray()?,
            (&host.slice(s![1.., ..]) - &host.slice(s![..-1, ..])).into_dyn()
        );
        assert_eq!(slopes[1].to_ndarray()?, host.diff(1, Axis(1)).into_dyn());

        // The second writes what the first reads, and the third reads that.
        let (before, mut part) = (across(&x), x.slice_mut(s![.., 2..]));
        part += 1;
        let (after, mut changed) = (across(&x), host.clone());
        changed.slice_mut(s![.., 2..]).mapv_inplace(|x| x + 1);
        assert_eq!(before.to_ndarray()?, host.diff(1, Axis(1)).into_dyn());
        assert_eq!(after.to_ndarray()?, changed.diff(1, Axis(1)).into_dyn());
    }
    Ok(())
}

/// In a process of its own, whose size is then the session's.
fn memory_is_flat_over_many_steps(_: &Device) -> Result<()> {
    let child = run_scenario("many_steps", &[]);
    assert_eq!(child.code, Some(0), "{child:?}");
    Ok(())
}

fn many_steps() -> Result<()> {
    let session = &Session::open()?;
    let (mut x, mut steps) = (Array::<u32>::zeros(session, 64), 0);
    let mut after = |count: u32| -> Result<(usize, usize)> {
        for _ in 0..count {
            x = &x + 1;
            steps += 1;
            if steps % 20 == 0 {
                session.flush();
            }
        }
        assert_eq!(x.to_vec()?, [steps; 64]);
        let pages =
            std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().parse().unwrap();
        Ok((session.statistics()?.peak_bytes, pages))
    };
    let ((bytes, pages), (later_bytes, later_pages)) = (after(10_000)?, after(100_000)?);
    // The queue's two halves may not have been filled before: that is 1,400 pages, and 64 bytes a step are 1,560.
    assert!(
        later_bytes == bytes && later_pages < pages + 1500,
        "{later_bytes} bytes; {pages} pages, then {later_pages}"
    );
    Ok(())
}

fn many_arrays_fit_the_parameters(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let (arrays, launches) =
        session.explain(|| Vec::from_iter((0..400).map(|at| Array::full(session, 2, at))))?;
    assert!((2..5).contains(&launches.len()));
    let total = arrays.iter().fold(Array::zeros(session, 2), |total, array| total + array.slice(s![..;-1]));
    assert_eq!(total.to_vec()?, [399 * 200; 2]);
    Ok(())
}

fn a_long_chain_is_cut(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let (mut x, mut expected) = (Array::from_vec(session, 2, vec![1u32, 2]), [1u32, 2]);
    for step in 0..20_000 {
        x = &x * &x + step;
        expected = expected.map(|x| x.wrapping_mul(x).wrapping_add(step));
    }
    assert_eq!(x.to_vec()?, expected);
    let statistics = session.statistics()?;
    assert!(
        statistics.kernels <= 4 && statistics.launches < 500 && statistics.peak_bytes <= 32,
        "{statistics:?}"
    );
    Ok(())
}

fn a_temporary_keeps_the_values_of_its_time(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let mut x = stored(session, 3);
    let before = (&x + 1.0) * 2.0;
    x.slice_mut(s![1..]).assign(9.0)?;
    let after = before + &x;
    assert_eq!(after.to_vec()?, [-4.0, 9.0, 11.0]);
    // One that a read has left unstored, and that lives on.
    #[rustfmt::skip]
    let (tripled, total) = { let tripled = &x * 3.0; let sum = tripled.sum().item()?; (tripled, sum) };
    x.assign(0.0)?;
    assert_eq!((total, tripled.to_vec()?), (48.0, vec![-6.0, 27.0, 27.0]));
    Ok(())
}

fn an_integer_product_never_stores_its_terms(device: &Device) -> Result<()> {
    let session = Session::new(device)?;
    let a = Array::<i32>::ones(&session, (40, 200));
    // One of these puts the end of a batch at each of the product's steps.
    for others in 504..514 {
        session.synchronize()?;
        (0..others).for_each(|_| drop(&a + 1));
        assert_eq!(a.matmul(&a.t()).to_vec()?, [200; 1600]);
    }
    std::thread::scope(|scope| {
        let products = scope.spawn(|| (0..50).for_each(|_| drop(a.matmul(&a.t()).to_vec().unwrap())));
        while !products.is_finished() {
            session.flush();
        }
    });
    assert!(session.statistics()?.peak_bytes < 4 * 40 * 200 * 40);
    Ok(())
}
