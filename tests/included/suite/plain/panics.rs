//! Each function panics for some of its arguments, with a message that a device can report in full.

#[derive(Debug)]
#[expect(dead_code, reason = "only `Debug` reads the field")]
enum Failure {
    TooLarge { limit: u8 },
}

pub fn slices(a: u64, b: u64) -> u64 {
    let table = [1, 2, 3, 4, 5, 6];
    let part = &table[a as usize % 8..b as usize % 8];
    let mut copy = [0; 2];
    if a % 16 > 12 {
        copy.copy_from_slice(part);
    }
    part[b as usize % 3] + copy[1]
}

pub fn arithmetic(a: u64, b: u64) -> u64 {
    let quotient = (a as i8) / (b as i8 % 3);
    (quotient + a as i8) as u64 % (b % 5)
}

pub fn unwraps(a: u64, b: u64) -> u64 {
    let small = u8::try_from(a % 300).unwrap();
    let outcome = if small > 200 { Err(Failure::TooLarge { limit: 200 }) } else { Ok(small) };
    let first = b.checked_sub(a).expect("the {first} is larger");
    first ^ u64::from(outcome.unwrap()) ^ [7].get(b as usize % 9 / 8).unwrap()
}

pub fn messages(a: u64, b: u64) -> u64 {
    match a % 9 {
        0 => panic!("{{}} {} and {:?} at {}", b as i16, b as u8 as f32, b as f64 / 8.0),
        1 => assert_eq!(b as u32 % 2, 0),
        2 => assert_ne!(b as i64 % 2, 0, "{b} is {}", "even"),
        3 => assert!(b % 2 == 0),
        4 => unreachable!("{} {}", b % 2 == 0, char::from(b as u8 % 26 + b'a')),
        5 => todo!(),
        6 => panic!("{b:#x} {:03}", 7),
        _ => {}
    }
    b
}

#[track_caller]
#[inline(never)]
fn halve(x: u64) -> u64 {
    assert!(x % 4 != 1, "{x} is odd");
    x / 2
}

#[inline(never)]
fn give_up(code: u64) -> ! {
    if code % 2 == 0 { panic!("even") } else { panic!("odd: {}", code % 10) }
}

pub fn callers(a: u64, b: u64) -> u64 {
    let first = halve(a);
    let second = halve(b);
    if first % 3 == 0 {
        give_up(second);
    }
    first ^ second
}

pub fn with_unknown_text(a: u64) -> u64 {
    panic!("{} then {a}", std::hint::black_box(["one", "two"])[a as usize % 2])
}

pub fn endless(depth: u64) -> u64 {
    if depth == u64::MAX { 0 } else { std::hint::black_box(endless(depth + 1)) + 1 }
}
