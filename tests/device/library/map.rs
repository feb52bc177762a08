//! Functions of each element.

use super::support::{HUGE, LENGTHS, assert_faulted, assert_refused, one_huge_test_at_a_time, unaligned};
use crate::harness::Test;
use terrane::Result;
use terrane::prelude::*;
use terrane_kernels::{map, map_in_place, zip_map, zip_map_in_place};

pub fn tests() -> Vec<Test> {
    tests![
        each_form_writes_exactly_its_view,
        elements_may_have_any_size,
        mismatched_lengths_are_refused,
        a_fault_in_the_function_is_reported,
        #[gpu]
        maps_pass_32_bits,
    ]
}

fn each_form_writes_exactly_its_view(device: &Device) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    for (len, skip) in LENGTHS.into_iter().flat_map(|len| [(len, 0), (len, 1)]) {
        let bytes: Vec<u8> = (0..len + 2).map(|_| random.u8(..)).collect();
        let x = device.upload(&bytes)?;
        let (mut y, mut z) = (device.upload(&vec![7u32; len + 2])?, device.upload(&vec![7u16; len + 2])?);
        let view = skip..skip + len;
        let (x, mut y_view, mut z_view) =
            (x.slice(view.clone()), y.slice_mut(view.clone()), z.slice_mut(view.clone()));
        map(device, &x, &mut y_view, &expr!(|x: u8| x as u32 * 3))?;
        map_in_place(device, &mut y_view, &expr!(|y: u32| y + 1))?;
        zip_map(device, &x, &y_view, &mut z_view, &expr!(|x: u8, y: u32| y as u16 - x as u16))?;
        zip_map_in_place(device, &x, &mut z_view, &expr!(|x: u8, z: u16| 10 * z - x as u16))?;
        for (i, (y, z)) in y.to_vec()?.into_iter().zip(z.to_vec()?).enumerate() {
            let x = u32::from(bytes[i]);
            let expected = if view.contains(&i) { (3 * x + 1, 19 * x + 10) } else { (7, 7) };
            assert_eq!((y, z.into()), expected, "{i} of {view:?}");
        }
    }
    Ok(())
}

fn elements_may_have_any_size(device: &Device) -> Result<()> {
    let x: Vec<[u16; 13]> = (0..4099).map(|i| std::array::from_fn(|k| i + k as u16)).collect();
    let mut is_odd = device.zeros(x.len())?;
    map(device, &unaligned(device, &x)?.slice(1..), &mut is_odd, &expr!(|x: [u16; 13]| x[12] % 2 == 1))?;
    assert!(is_odd.to_vec()?.into_iter().eq((0..x.len()).map(|i| i % 2 == 1)));
    map(device, &device.upload(&[(); 4099])?, &mut is_odd, &expr!(|_: ()| true))?;
    assert_eq!(is_odd.to_vec()?, [true; 4099]);
    Ok(())
}

fn mismatched_lengths_are_refused(device: &Device) -> Result<()> {
    let (three, mut four) = (device.upload(&[1u32; 3])?, device.upload(&[2u32; 4])?);
    let (same, first) = (expr!(|a: u32| a), expr!(|a: u32, _: u32| a));
    assert_refused(map(device, &three, &mut four, &same), &["map: `x` has 3", "`y` has 4"]);
    assert_refused(zip_map(device, &three, &three, &mut four, &first), &["`x` has 3", "`z` has 4"]);
    assert_refused(
        zip_map(device, &three, &three.slice(1..), &mut four, &first),
        &["`x` has 3", "`y` has 2"],
    );
    assert_refused(zip_map_in_place(device, &three, &mut four, &first), &["`x` has 3", "`y` has 4"]);
    assert_refused(map_in_place(device, &mut four.slice_mut(2..9), &same), &["2..9"]);
    assert_eq!(four.to_vec()?, [2; 4]);
    Ok(())
}

fn a_fault_in_the_function_is_reported(device: &Device) -> Result<()> {
    let mut x = device.upload(&[5u32, 4, 3, 2, 1])?;
    let invert = expr!(|v: u32| 5 / v - 1);
    // The function sees nothing but the elements.
    map_in_place(device, &mut x, &invert)?;
    assert_eq!(x.to_vec()?, [0, 0, 0, 1, 4]);
    map_in_place(device, &mut x, &invert)?;
    assert_faulted(device, "divide by zero");
    assert_refused(x.to_vec(), &["divide by zero"]);
    Ok(())
}

fn maps_pass_32_bits(device: &Device) -> Result<()> {
    let _turn = one_huge_test_at_a_time();
    let (mut x, mut y) = (device.zeros::<u8>(HUGE)?, device.zeros::<u8>(HUGE)?);
    x.slice_mut(1 << 32..).fill(device, 5)?;
    map(device, &x, &mut y, &expr!(|x: u8| x + 1))?;
    zip_map_in_place(device, &x, &mut y, &expr!(|x: u8, y: u8| x + 2 * y))?;
    assert_eq!(y.slice((1 << 32) - 1..).to_vec()?, [&[2][..], &[17; 4099]].concat());
    assert_eq!(y.slice(..4099).to_vec()?, [2; 4099]);
    Ok(())
}
