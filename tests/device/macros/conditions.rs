//! `#[cfg]`, `#[cfg_attr]` and `cfg_select!`. What they drop need not exist, nor be device code.

use terrane::prelude::*;

#[cfg_attr(unix, derive(PartialEq))]
#[cfg_attr(windows, derive(PartialOrd))]
#[cfg_attr(target_os = "linux", derive(Clone, DeviceType))]
struct Options {
    size: i32,
    #[cfg(windows)]
    name: String,
}

/// This one is the host's, so a derived one in kernels would give another result.
#[device]
impl PartialOrd for Options {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        other.size.partial_cmp(&self.size)
    }
}

#[cfg_attr(unix, device)]
fn pick<#[cfg(windows)] T: Missing, #[cfg(unix)] const N: usize>(
    #[cfg(windows)] _: Vec<T>,
    #[cfg(unix)] n: i32,
) -> i32 {
    n + N as i32
}

#[device]
trait Sided {
    #[cfg(windows)]
    fn sides(&self) -> Vec<i32>;

    #[cfg_attr(unix, cfg(not(windows)))]
    fn sides(&self, #[cfg(windows)] _: Missing) -> i32 {
        3
    }

    #[cfg_attr(unix, cfg(windows))]
    fn missing(&self);
}

#[device]
impl Sided for Options {
    #[cfg(windows)]
    missing!();
}

sevens! {
    fn statements_are_dropped(x) {
        #[cfg(windows)]
        let x: Vec<i32> = unmarked!(x);
        #[cfg(all(unix, not(target_os = "macos")))]
        let x = x + 1;
        #[cfg(false)]
        { #[cfg(malformed(on purpose))] missing() }
        #[cfg(windows)]
        unmarked!();
        #[cfg(unix)]
        macro_rules! step { () => { 10 }; }
        #[cfg(windows)]
        macro_rules! step { () => { 20 }; }
        #[cfg(unix)]
        { [x, step!()] }
        #[cfg(windows)]
        { [0, 0] }
    } => [8, 10];

    fn members_of_lists_are_dropped(x) {
        let options = Options { #[cfg(windows)] name: missing(), #[cfg(unix)] size: x };
        let Options { #[cfg(windows)] name, size } = options;
        let (one,) = (#[cfg(windows)] 0, 1);
        let double = |#[cfg(windows)] a: Missing, #[cfg(unix)] b: i32| 2 * b;
        let arm = match x { #[cfg(windows)] 7 => 0, #[cfg(unix)] 7 => 1, _ => 2 };
        assert!(matches!([#[cfg(windows)] 0, x], [7]));
        [#[cfg(windows)] 0, size, one, double(#[cfg(windows)] 0, x), x.min(#[cfg(unix)] 2), arm]
    } => [7, 1, 14, 2, 1];

    fn signatures_members_and_derives_are_configured(x) {
        let small = Options { size: 1 };
        let large = Options { size: x };
        [pick::<2>(x), small.sides(), (small.clone() == small) as i32, (small < large) as i32]
    } => [9, 3, 1, 0];

    fn macros_write_conditions_and_cfg_select_chooses(x) {
        macro_rules! when { ($m:meta, $s:stmt) => { #[cfg($m)] { $s; } }; }
        let mut y = x;
        when!(unix, y += 1);
        when!(target_os = "windows", y += missing());
        cfg_select! {
            windows => { let z = missing(); }
            unix => { let z = y * 2; }
        }
        [y, z, cfg_select! { windows => 1, _ => x }]
    } => [8, 16, 7];

    and conditional_attributes_reach_the_compiler
}

fn conditional_attributes_reach_the_compiler(device: &Device) -> terrane::Result<()> {
    #[kernel]
    fn plain(#[comptime] step: u32, out: &mut [u32]) {
        #[unroll(3)]
        for i in 1..out.len() {
            out[i] = out[i - 1] + step;
        }
    }

    #[kernel]
    fn conditional(#[cfg_attr(unix, comptime)] step: u32, #[cfg(windows)] _: u8, out: &mut [u32]) {
        #[cfg_attr(windows, unroll(5))]
        #[cfg_attr(unix, unroll(3))]
        for i in 1..out.len() {
            out[i] = out[i - 1] + step;
        }
    }

    let mut out = device.zeros(4)?;
    conditional::launch(device, Grid::new(1, 1), 2, &mut out)?;
    assert_eq!(out.to_vec()?, [0, 2, 4, 6]);
    let stores = |code: terrane::Code| code.ptx().matches("st.global").count();
    assert_eq!(stores(conditional::compile(Target::sm(90), 2)?), stores(plain::compile(Target::sm(90), 2)?));
    Ok(())
}
