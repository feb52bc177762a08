//! Other people's crates, unmodified. Each function of two numbers gives the host's bits.

use std::hash::Hasher;

use aes::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, KeyInit, KeyIvInit, StreamCipher, StreamCipherSeek};
use ark_ff::{Field, PrimeField};
use kurbo::{ParamCurve, ParamCurveArea, ParamCurveDeriv};
use rand::{RngExt, SeedableRng};
use sha2::Digest;

fn bytes<const N: usize>(a: u64, b: u64) -> [u8; N] {
    let mut bytes = [0; N];
    rand_pcg::Pcg64Mcg::new(u128::from(a) << 64 | u128::from(b)).fill(&mut bytes);
    bytes
}

fn floats<const N: usize>(a: u64, b: u64) -> [f64; N] {
    bytes::<N>(a, b).map(|byte| f64::from(byte) / 37.0 - 3.1)
}

fn digest(parts: &[&[u8]]) -> u64 {
    let mut hasher = std::hash::DefaultHasher::new();
    parts.iter().for_each(|part| hasher.write(part));
    hasher.finish()
}

pub fn sha2_hashes(a: u64, b: u64) -> u64 {
    let message = &bytes::<300>(a, b)[..b as usize % 301];
    digest(&[&sha2::Sha256::digest(message), &sha2::Sha512::digest(message)])
}

pub fn sha3_and_md5(a: u64, b: u64) -> u64 {
    let message = &bytes::<300>(a, b)[..b as usize % 301];
    digest(&[&sha3::Sha3_256::digest(message), &md5::Md5::digest(message)])
}

pub fn blake3_hash(a: u64, b: u64) -> u64 {
    digest(&[blake3::hash(&bytes::<200>(a, b)[..b as usize % 201]).as_bytes()])
}

pub fn checksums(a: u64, b: u64) -> u64 {
    let message = &bytes::<400>(a, b)[..b as usize % 401];
    u64::from(crc32fast::hash(message)) ^ xxhash_rust::xxh3::xxh3_64(message)
}

pub fn hmac_tag(a: u64, b: u64) -> u64 {
    use hmac::Mac;
    let mac = hmac::Hmac::<sha2::Sha256>::new_from_slice(&a.to_le_bytes()).unwrap().chain_update(b.to_le_bytes());
    let is_forged = mac.clone().verify_slice(&bytes::<32>(a, b)).is_ok();
    digest(&[&mac.finalize().into_bytes(), &[is_forged.into()]])
}

pub fn aes_block(a: u64, b: u64) -> u64 {
    let cipher = aes::Aes128::new(&bytes::<16>(a, 0).into());
    let mut encrypted = bytes::<16>(b, 1).into();
    let mut decrypted = encrypted;
    cipher.encrypt_block(&mut encrypted);
    cipher.decrypt_block(&mut decrypted);
    digest(&[&encrypted, &decrypted])
}

pub fn chacha20_stream(a: u64, b: u64) -> u64 {
    let mut cipher = chacha20::ChaCha20::new(&bytes::<32>(a, 0).into(), &bytes::<12>(b, 1).into());
    let mut message = [7; 150];
    cipher.seek(a % 100);
    cipher.apply_keystream(&mut message[..b as usize % 151]);
    digest(&[&message])
}

pub fn generators(a: u64, b: u64) -> u64 {
    use rand::seq::SliceRandom;
    let mut strong = rand::rngs::StdRng::seed_from_u64(a);
    let mut deck: [u8; 20] = std::array::from_fn(|card| card as u8);
    deck.shuffle(&mut strong);
    let mut quick = rand_pcg::Pcg32::seed_from_u64(b);
    digest(&[&deck]) ^ quick.random_range(0..=a) ^ strong.random::<f64>().to_bits()
}

pub fn nalgebra_decompositions(a: u64, b: u64) -> u64 {
    let matrix = nalgebra::Matrix4::from_column_slice(&floats::<16>(a, b));
    let solved = matrix.lu().solve(&nalgebra::Vector4::repeat(1.0)).unwrap_or_default();
    let factor = (matrix * matrix.transpose() + nalgebra::Matrix4::identity()).cholesky().unwrap().unpack();
    let singular = singular_values(matrix.fixed_view::<3, 3>(0, 0).into_owned().into());
    digest(&[solved.as_slice(), factor.as_slice(), &singular].map(bytemuck::cast_slice))
}

pub fn glam_transforms(a: u64, b: u64) -> u64 {
    let numbers = floats::<16>(a, b).map(|x| x as f32);
    let turn = glam::Quat::from_slice(&numbers).normalize();
    let matrix = glam::Mat4::from_cols_array(&numbers).inverse() * glam::Mat4::from_quat(turn);
    let clamped = (matrix * glam::Vec4::ONE).clamp(glam::Vec4::NEG_ONE, glam::Vec4::splat(2.5)).floor();
    digest(&[&matrix.to_cols_array()[..], &clamped.to_array()].map(bytemuck::cast_slice))
}

pub fn noise(a: u64, b: u64) -> u64 {
    use fastnoise_lite::{FastNoiseLite, FractalType, NoiseType};
    let [x, y, z] = floats::<3>(a, b).map(|x| 100.0 * x as f32);
    let mut noise = FastNoiseLite::with_seed(a as i32);
    noise.set_noise_type(Some([NoiseType::OpenSimplex2, NoiseType::Perlin, NoiseType::Cellular][b as usize % 3]));
    noise.set_fractal_type(Some(FractalType::FBm));
    noise.get_noise_3d(x, y, z).to_bits().into()
}

pub fn curves(a: u64, b: u64) -> u64 {
    let [p, q, r, s] = std::array::from_fn(|point| floats::<2>(a, b ^ point as u64)).map(|[x, y]| kurbo::Point::new(x, y));
    let curve = kurbo::CubicBez::new(p, q, r, s);
    let tangent = curve.subsegment(0.25..0.5).deriv().eval(0.3);
    digest(&[bytemuck::cast_slice(&[curve.signed_area(), tangent.x, tangent.y])])
}

pub fn predicates(a: u64, b: u64) -> u64 {
    let [t, u, v] = floats::<3>(a, b);
    // They lie on a line but for rounding, so the exact arithmetic runs.
    let [p, q, r] = [t, u, v].map(|x| robust::Coord { x, y: x * 0.3 + 0.1 });
    robust::orient2d(p, q, r).to_bits() ^ robust::incircle(p, q, r, robust::Coord { x: t, y: u }).to_bits() << 1
}

pub fn prime_field(a: u64, b: u64) -> u64 {
    let x = ark_bn254::Fr::from(a).pow([b % 1000]) - ark_bn254::Fr::from(b);
    digest(&[bytemuck::cast_slice(&x.inverse().unwrap_or_default().into_bigint().0)])
}

pub fn big_integers(a: u64, b: u64) -> u64 {
    use crypto_bigint::{NonZero, U256};
    let x = U256::from_le_slice(&bytes::<32>(a, b));
    let divisor = NonZero::new(U256::from_u128((u128::from(b) * u128::from(a)) | 1)).unwrap();
    let (quotient, remainder) = x.wrapping_mul(&x).div_rem(&divisor);
    digest(&[quotient.as_words(), remainder.as_words()].map(|words| bytemuck::cast_slice(words)))
}

pub fn bessel(a: u64, b: u64) -> u64 {
    let [x, y] = floats::<2>(a, b);
    let results = [libm::jn(3, 9.0 * x), libm::tgamma(y), libm::erf(x), libm::sin(1e22 * y), libm::fma(x, y, 0.1)];
    digest(&[bytemuck::cast_slice(&results)])
}

pub fn shortest_digits(a: u64, b: u64) -> u64 {
    let mut digits = ryu::Buffer::new();
    let text = digits.format(f64::from_bits(a.rotate_right(7) ^ b));
    digest(&[text.as_bytes()]) ^ text.parse::<f64>().unwrap().to_bits()
}

/// These call `exp` and `ln`, so they are within the bounds of Terrane's maths.
pub fn through_std_maths(seed: u64) -> [f64; 5] {
    let mut generator = rand_pcg::Pcg64::seed_from_u64(seed);
    let x = generator.random_range(0.5..6.0);
    let gamma = rand_distr::Gamma::new(0.7, 2.0).unwrap();
    [generator.sample(rand_distr::StandardNormal), generator.sample(gamma), puruspe::gamma(x), puruspe::erfc(x), puruspe::beta(2.0, x)]
}

pub fn sha256(message: &[u8]) -> [u8; 32] {
    sha2::Sha256::digest(message).into()
}

pub fn singular_values(columns: [[f64; 3]; 3]) -> [f64; 3] {
    nalgebra::Matrix3::from(columns).singular_values().into()
}
