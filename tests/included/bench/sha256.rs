//! The sha2 crate beside SHA-256 in marked code and in CUDA C++. Each thread hashes one message of bytes.

use terrane::prelude::*;

use crate::support::peer::{Peer, Shape};
use crate::support::{Random, Result};
use crate::{Bench, CHECKED_EVERY, crates};

/// The first 32 bits of the fractions of the roots of the first primes. `degree` is 2 or 3.
const fn root_fractions<const N: usize>(degree: u32) -> [u32; N] {
    let mut fractions = [0; N];
    let mut found = 0;
    let mut candidate = 2u128;
    while found < N {
        let mut divisor = 2;
        while !candidate.is_multiple_of(divisor) {
            divisor += 1;
        }
        if divisor == candidate {
            let mut root = 0u128;
            let mut bit = 1 << 36;
            while bit != 0 {
                if (root | bit).pow(degree) <= candidate << (32 * degree) {
                    root |= bit;
                }
                bit >>= 1;
            }
            fractions[found] = root as u32;
            found += 1;
        }
        candidate += 1;
    }
    fractions
}

const START: [u32; 8] = root_fractions(2);
const ROUNDS: [u32; 64] = root_fractions(3);

#[device]
#[inline(always)]
fn compress(state: &mut [u32; 8], mut words: [u32; 16]) {
    let [mut a, mut b, mut c, mut d, mut e, mut f, mut g, mut h] = *state;
    #[unroll]
    for round in 0..64 {
        if round >= 16 {
            let early = words[(round + 1) % 16];
            let late = words[(round + 14) % 16];
            words[round % 16] = words[round % 16]
                .wrapping_add(early.rotate_right(7) ^ early.rotate_right(18) ^ early >> 3)
                .wrapping_add(words[(round + 9) % 16])
                .wrapping_add(late.rotate_right(17) ^ late.rotate_right(19) ^ late >> 10);
        }
        let first = h
            .wrapping_add(e.rotate_right(6) ^ e.rotate_right(11) ^ e.rotate_right(25))
            .wrapping_add(e & f ^ !e & g)
            .wrapping_add(ROUNDS[round])
            .wrapping_add(words[round % 16]);
        let second =
            (a.rotate_right(2) ^ a.rotate_right(13) ^ a.rotate_right(22)).wrapping_add(a & b ^ a & c ^ b & c);
        [h, g, f, e, d, c, b, a] = [g, f, e, d.wrapping_add(first), c, b, a, first.wrapping_add(second)];
    }
    for (sum, part) in state.iter_mut().zip([a, b, c, d, e, f, g, h]) {
        *sum = sum.wrapping_add(part);
    }
}

#[device]
fn sha256(message: &[u8]) -> [u8; 32] {
    let mut state = START;
    let blocks = (message.len() + 72) / 64;
    for block in 0..blocks {
        let rest = message.get(64 * block..).unwrap_or(&[]);
        let mut words = [0; 16];
        if rest.len() >= 64 {
            #[unroll]
            for index in 0..64 {
                words[index / 4] = words[index / 4] << 8 | u32::from(rest[index]);
            }
        } else {
            #[unroll]
            for index in 0..64 {
                let padding = if 64 * block + index == message.len() { 0x80 } else { 0 };
                words[index / 4] =
                    words[index / 4] << 8 | u32::from(rest.get(index).copied().unwrap_or(padding));
            }
        }
        if block + 1 == blocks {
            words[14] = (message.len() >> 29) as u32;
            words[15] = (message.len() << 3) as u32;
        }
        compress(&mut state, words);
    }
    std::array::from_fn(|index| (state[index / 4] >> (24 - 8 * (index % 4))) as u8)
}

#[kernel]
fn hash(#[comptime] is_included: bool, len: usize, messages: &[u8], digests: &mut [[u8; 32]]) {
    let i = global_idx().x;
    if i < digests.len() {
        let message = &messages[i * len..][..len];
        digests[i] = if is_included { crates::sha256(message) } else { sha256(message) };
    }
}

pub fn run(bench: &Bench) -> Result<()> {
    let device = &bench.device;
    let list = |words: &[u32]| words.iter().map(|word| format!("{word}u,")).collect::<String>();
    let source = include_str!("sha256.cu").replace("START", &list(&START)).replace("ROUNDS", &list(&ROUNDS));
    let peer = (!bench.is_tiny).then(|| Peer::compile(device, &source, &[])).transpose()?;
    for (len, count) in [(40, 1 << 21), (203, 1 << 20), (4099, 1 << 17)] {
        let count = bench.size(count);
        let mut random = Random(1);
        let words = Vec::from_iter((0..len * count / 8).map(|_| random.bits()));
        let bytes: &[u8] = bytemuck::cast_slice(&words);
        let messages = device.upload(bytes)?;
        let shape = Shape::line(count, 128);
        let [mut included, mut marked, cuda] =
            [device.zeros(count)?, device.zeros(count)?, device.zeros(count)?];
        let mut run_included =
            || Ok(hash::launch(device, shape.grid(), true, len, &messages, &mut included)?);
        let mut run_marked = || Ok(hash::launch(device, shape.grid(), false, len, &messages, &mut marked)?);
        bench.compare(
            &format!("SHA-256 of {len} bytes, marked"),
            0.9,
            [&mut run_included, &mut run_marked],
        )?;
        if let Some(peer) = &peer {
            let mut run_cuda = || peer.launch("hash", shape, &[&len, &count, &messages, &cuda]);
            bench.compare(
                &format!("SHA-256 of {len} bytes, CUDA C++"),
                0.9,
                [&mut run_included, &mut run_cuda],
            )?;
            assert!(cuda.to_vec()? == included.to_vec()?);
        }
        let digests = included.to_vec()?;
        assert!(digests == marked.to_vec()?);
        assert!(
            bytes
                .chunks(len)
                .zip(digests)
                .step_by(CHECKED_EVERY)
                .all(|(it, digest)| crates::sha256(it) == digest)
        );
    }
    Ok(())
}
