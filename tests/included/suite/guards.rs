//! Included code on memory that threads share: it works in place, stays in bounds, and the checker sees it.

use terrane::Result;
use terrane::prelude::*;

use crate::harness::Test;
use crate::plain::races;
use crate::{assert_has, fault_of};

pub fn tests() -> Vec<Test> {
    tests![
        threads_write_their_own_parts,
        #[unchecked]
        a_stale_check_cannot_leave_the_allocation,
        only_memory_that_can_race_is_guarded,
        the_checker_finds_a_race_at_its_line,
    ]
}

fn threads_write_their_own_parts(device: &Device) -> Result<()> {
    #[kernel]
    fn run(rows: &mut [u32], firsts: &mut [u32]) {
        let i = thread_idx().x;
        let staged = shared::<[u32; 8]>();
        races::sort(&mut races::tail(rows, 100 * i)[..100]);
        races::set(staged, i, rows[100 * i]);
        sync_threads();
        races::set(firsts, i, staged[7 - i]);
    }
    let mut random = fastrand::Rng::with_seed(1);
    let mut keys = Vec::from_iter((0..800).map(|_| random.u32(..)));
    let mut rows = device.upload(&keys)?;
    let mut firsts = device.zeros(8)?;
    run::launch(device, Grid::new(1, 8), &mut rows, &mut firsts)?;
    keys.chunks_mut(100).for_each(races::sort);
    assert_eq!(rows.to_vec()?, keys);
    assert_eq!(firsts.to_vec()?, Vec::from_iter(keys.chunks(100).rev().map(|row| row[0])));
    Ok(())
}

fn a_stale_check_cannot_leave_the_allocation(device: &Device) -> Result<()> {
    #[kernel]
    fn run(way: u8, table: &[u32], index: &mut [usize], out: &mut [u32]) {
        out[0] = match way {
            0 => races::unchecked(table, &index[0]),
            1 => races::unchecked_local(&index[0]),
            _ => *races::unchecked_reference(table, &index[0]),
        };
    }
    let table = device.upload(&[1, 2, 3, 4])?;
    for way in 0..3 {
        let mut out = device.zeros(1)?;
        run::launch(device, Grid::new(1, 1), way, &table, &mut device.upload(&[3])?, &mut out)?;
        assert_eq!(out.to_vec()?, [4]);
        for index in [1 << 20, 1 << 44, usize::MAX - (1 << 30)] {
            run::launch(device, Grid::new(1, 1), way, &table, &mut device.upload(&[index])?, &mut out)?;
            assert_has(&fault_of(device), &["as after a data race"]);
            out = device.zeros(1)?;
        }
    }
    Ok(())
}

fn only_memory_that_can_race_is_guarded(_: &Device) -> Result<()> {
    #[kernel]
    fn run(#[comptime] can_race: bool, table: &[u32], index: &mut [usize], out: &mut [u32]) {
        let own = index[0];
        out[0] = races::unchecked(&table[1..], if can_race { &index[0] } else { &own });
    }
    let comparisons =
        |can_race| run::compile(Target::sm(90), can_race).map(|code| code.ptx().matches("setp").count());
    assert!(comparisons(false)? < comparisons(true)?);
    Ok(())
}

fn the_checker_finds_a_race_at_its_line(_: &Device) -> Result<()> {
    #[kernel]
    fn run(out: &mut [u32]) {
        races::set(out, thread_idx().x / 2, thread_idx().x as u32);
    }
    let checker = Device::checker()?;
    run::launch(&checker, Grid::new(1, 2), &mut checker.zeros(1)?)?;
    assert_has(&fault_of(&checker), &["race", "races.rs:4:"]);
    Ok(())
}
