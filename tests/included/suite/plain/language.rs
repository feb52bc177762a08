//! What marked code cannot do. Each function makes a number from two others.

use std::cell::{Cell, RefCell};
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering};

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn numbers<const N: usize>(mut seed: u64) -> [u32; N] {
    std::array::from_fn(|_| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
        (seed >> 40) as u32
    })
}

trait Shape {
    fn area(&self) -> u64;

    fn twice(&self) -> u64 {
        2 * self.area()
    }
}

struct Square(u64);
struct Strip(u8, u16);

impl Shape for Square {
    fn area(&self) -> u64 {
        self.0 % 1000 * (self.0 % 1000)
    }
}

impl Shape for Strip {
    fn area(&self) -> u64 {
        u64::from(self.0) * u64::from(self.1)
    }

    fn twice(&self) -> u64 {
        7
    }
}

pub fn trait_objects(a: u64, b: u64) -> u64 {
    let shapes: [&dyn Shape; 3] = [&Square(a), &Strip(a as u8, b as u16), &Square(b)];
    let shapes = std::hint::black_box(shapes);
    shapes[a as usize % 3].area() + shapes[b as usize % 3].twice()
}

pub fn function_pointers(a: u64, b: u64) -> u64 {
    static STEPS: [fn(u64, u64) -> u64; 4] = [u64::wrapping_add, u64::wrapping_mul, u64::max, |a, b| a ^ b];
    let mut calls = 0;
    let mut count = || calls += 1;
    let count: &mut dyn FnMut() = std::hint::black_box(&mut count);
    let mut sum = a;
    for round in 0..b % 7 {
        sum = STEPS[((a >> round) % 4) as usize](sum, b);
        count();
    }
    sum ^ calls
}

pub fn drops_in_order(a: u64, b: u64) -> u64 {
    struct Noisy<'a>(&'a Cell<u64>, u64);

    impl Drop for Noisy<'_> {
        #[inline(never)]
        fn drop(&mut self) {
            self.0.set(self.0.get().wrapping_mul(31).wrapping_add(self.1));
        }
    }

    let log = Cell::new(0);
    {
        let first = Noisy(&log, a);
        let _pair = [Noisy(&log, b), Noisy(&log, 3)];
        if a < b {
            drop(first);
        }
    }
    log.get()
}

pub fn recursion(a: u64, b: u64) -> u64 {
    fn ackermann(m: u64, n: u64) -> u64 {
        match (m, n) {
            (0, n) => n + 1,
            (m, 0) => ackermann(m - 1, 1),
            (m, n) => ackermann(m - 1, ackermann(m, n - 1)),
        }
    }

    struct Link<'a>(u64, Option<&'a Link<'a>>);

    #[inline(never)]
    fn grow(list: Option<&Link>, depth: u64) -> u64 {
        if depth == 0 {
            return std::iter::successors(list, |link| link.1).fold(0, |sum, link| 3 * sum + link.0);
        }
        grow(Some(&Link(depth, list)), depth - 1) + grow(list, depth / 3)
    }

    ackermann(a % 3, b % 5) + grow(None, a % 9)
}

pub fn sorting(a: u64, b: u64) -> u64 {
    let mut keys = numbers::<80>(a);
    let keys = &mut keys[..b as usize % 81];
    keys.sort_unstable();
    keys.rotate_left(a as usize % (keys.len() + 1));
    digest(keys)
}

pub fn text(a: u64, b: u64) -> u64 {
    const WORDS: [&str; 4] = ["12 apples", "größer als 7", "-3.25e2 x", ""];
    let words = WORDS[a as usize % 4];
    let integer = words.split(' ').find_map(|word| word.parse::<u32>().ok());
    let letter = words.chars().rev().nth(b as usize % 9).map(|letter| letter.to_ascii_uppercase());
    digest((integer, letter, str::from_utf8(&b.to_le_bytes()[..2]).is_ok(), words == "12 apples"))
}

pub fn formatting(a: u64, b: u64) -> u64 {
    struct Line([u8; 96], usize);

    impl Write for Line {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0.get_mut(self.1..self.1 + text.len()).ok_or(std::fmt::Error)?.copy_from_slice(text.as_bytes());
            self.1 += text.len();
            Ok(())
        }
    }

    let mut line = Line([0; 96], 0);
    let outcome = write!(line, "{a:>22} {:#x} {}", b as u16, b as i8);
    digest((outcome.is_ok(), &line.0[..line.1]))
}

pub fn moving_memory(a: u64, b: u64) -> u64 {
    let mut words = numbers::<24>(a);
    let mut bytes = [0u8; 700];
    let len = b as usize % 12;
    words.copy_within(a as usize % 12..a as usize % 12 + len, (b >> 8) as usize % 12);
    words[..len].fill(0);
    words.copy_within(1..9, 3);
    bytes[a as usize % 600..][..len].fill(b as u8);
    bytes[len..][..4 * len].copy_from_slice(bytemuck::cast_slice(&words[12..][..len]));
    digest((words, bytes, bytes[..len].cmp(&bytes[len..2 * len])))
}

pub fn cells_and_atomics(a: u64, b: u64) -> u64 {
    let cell = RefCell::new(a);
    *std::hint::black_box(&cell).borrow_mut() ^= b;
    let (wide, signed) = (AtomicU64::new(a), AtomicI32::new(a as i32));
    let (wide, signed) = std::hint::black_box((&wide, &signed));
    wide.fetch_add(b, Ordering::Relaxed);
    let exchanged = wide.compare_exchange(a, 5, Ordering::SeqCst, Ordering::Relaxed);
    signed.fetch_min(b as i32, Ordering::AcqRel);
    std::sync::atomic::fence(Ordering::SeqCst);
    digest((cell.into_inner(), exchanged, wide.load(Ordering::Acquire), signed.swap(0, Ordering::Relaxed)))
}

/// These stay in registers.
pub fn small_arrays(a: u64, b: u64) -> u64 {
    let mut rows = [[a as u16, 1, 2], [3, b as u16, 5], [6, 7, 8]];
    let mut sums = [a, b, 0, 1];
    for round in 0..b % 13 {
        let row = (a >> round) as usize % 3;
        rows[row][1] ^= rows[2 - row][0].wrapping_add(rows[row][2]);
        sums[row + 1] = sums[(sums[row] % 4) as usize].rotate_left(rows[row][1].into());
    }
    sums.into_iter().chain(rows.map(|row| row[1].into())).fold(0, |sum: u64, part| sum.wrapping_mul(31) ^ part)
}

pub fn unions_and_packing(a: u64, b: u64) -> u64 {
    #[derive(Clone, Copy)]
    #[repr(C, packed)]
    struct Packed(u8, u64, u16);

    union Bits {
        whole: u64,
        parts: [u8; 8],
    }

    let packed = std::hint::black_box([Packed(1, a, 2), Packed(3, b, 4)])[a as usize % 2];
    // SAFETY: both fields are plain bytes.
    let part = unsafe { Bits { whole: packed.1 }.parts[b as usize % 8] };
    digest((packed.0, { packed.2 }, part))
}

/// LLVM makes one function of the two.
pub fn merged_functions(a: u64, b: u64) -> u64 {
    #[inline(never)]
    fn number(of: &usize) -> usize {
        *of
    }

    #[inline(never)]
    fn address<'a>(of: &&'a u64) -> &'a u64 {
        of
    }

    let indirect = std::hint::black_box(address as for<'a> fn(&&'a u64) -> &'a u64);
    number(std::hint::black_box(&(a as usize))) as u64 ^ address(std::hint::black_box(&&b)) ^ indirect(&&7)
}

pub fn statics_that_point(a: u64, b: u64) -> u64 {
    static TABLE: [u16; 6] = [2, 3, 5, 7, 11, 13];
    static PARTS: [&[u16]; 3] = [TABLE.split_at(2).1, TABLE.split_at(5).1, &[1, 1]];
    let part = PARTS[a as usize % 3];
    part[b as usize % part.len()].into()
}

/// Jump threading makes a cycle with two entries of this.
pub fn state_machine(a: u64, b: u64) -> u64 {
    let (mut state, mut x, mut steps) = (a & 1 == 0, b % 1000, 0u64);
    loop {
        if state {
            x = std::hint::black_box(x) / 2;
            steps += 1;
            if x < 3 {
                return steps;
            }
            state = false;
        } else {
            x = std::hint::black_box(x + 1) * 3 / 4;
            steps += 100;
            if x == 9 {
                return !steps;
            }
            state = true;
        }
    }
}

pub fn nested_exits(a: u64, b: u64) -> u64 {
    let mut sum = 0;
    'rows: for row in 0..a % 9 {
        for column in 0..b % 11 {
            match (row * 7 + column * a.count_ones() as u64) % 13 {
                0 => continue 'rows,
                1 if row > 4 => break 'rows,
                2 if column > 7 => return sum + 1_000_000,
                3 | 4 => continue,
                5 => break,
                other => sum = 3 * sum % 9973 + other,
            }
        }
        sum += 17;
    }
    sum
}

/// A GPU has none of the host's features, so the portable path runs.
pub fn feature_detection(a: u64, b: u64) -> u64 {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("bmi2") {
        // SAFETY: the CPU has the instruction.
        return unsafe { std::arch::x86_64::_pext_u64(a, 0xff00) } ^ b;
    }
    (a >> 8 & 0xff) ^ b
}
