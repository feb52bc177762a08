//! Warpgroups that take turns, and sections at which they cannot.

use super::{assert_refused, whole_numbers};
use crate::harness::Test;
use terrane::Result;
use terrane::prelude::*;
use terrane::tile::{self, Layout, Tiles, TilesMut};

pub fn tests() -> Vec<Test> {
    tests![turns_change_no_result, only_plain_sections_are_taken_in_turns]
}

#[derive(Clone, Copy, PartialEq, DeviceType)]
enum Section {
    Plain,
    WithBarrier,
    WithCheck,
}

/// Adds each row's sum to its elements, three times. One thread may fault within a turn, or after it.
#[kernel]
fn spread<const R: usize>(
    #[comptime] section: Section,
    x: Tiles<'_, f32, R, 16>,
    mut y: TilesMut<'_, f32, R, 16>,
    who: usize,
) {
    let window = x.at([0, 0], [0, 0]);
    window.prefetch();
    let mut values = window.load();
    for round in 0..3 {
        // No pass can move this check out of the loop.
        let check = || assert!((round * 2 * R + thread_idx().x).swap_bytes() != who, "stumbled");
        values = tile::in_turns(|| {
            match section {
                Section::Plain => {}
                Section::WithBarrier => sync_threads(),
                Section::WithCheck => check(),
            }
            values.zip_rows(&values.row_sums(), |value, sum| value + sum)
        });
        check();
    }
    y.at([0, 0], [0, 0]).store(&values);
}

fn check_spread<const R: usize>(device: &Device, section: Section) -> Result<()> {
    let mut expected = whole_numbers(R * 16, 1);
    let x = device.upload(&expected)?;
    let mut y = device.zeros(R * 16)?;
    let layout = Layout::new(R, 16);
    let run = |y: &mut Buffer<f32>, who| {
        spread::launch::<R>(device, Grid::new(1, 2 * R), section, layout.of(&x)?, layout.of_mut(y)?, who)?;
        device.synchronize()
    };
    for who in [2 * R, 4 * R - 1] {
        assert_refused(run(&mut y, who.swap_bytes()), &["stumbled"]);
    }
    y.clear_fault();
    run(&mut y, usize::MAX)?;
    for row in expected.chunks_mut(16) {
        for _ in 0..3 {
            let sum: f32 = row.iter().sum();
            row.iter_mut().for_each(|value| *value += sum);
        }
    }
    assert_eq!(y.to_vec()?, expected);
    Ok(())
}

fn turns_change_no_result(device: &Device) -> Result<()> {
    check_spread::<192>(device, Section::Plain)?;
    if device.is_gpu() {
        check_spread::<80>(device, Section::Plain)?;
        check_spread::<128>(device, Section::WithBarrier)?;
        check_spread::<128>(device, Section::WithCheck)?;
    }
    Ok(())
}

fn only_plain_sections_are_taken_in_turns(_: &Device) -> Result<()> {
    for section in [Section::Plain, Section::WithBarrier, Section::WithCheck] {
        let code = spread::compile::<128>(Target::sm(90).block(256).aligned(), section)?;
        assert_eq!(code.ptx().contains("bar.arrive"), section == Section::Plain);
    }
    Ok(())
}
