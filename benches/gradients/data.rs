//! Random inputs, which go to the device and into files for PyTorch.

use crate::support::{Random, Result};
use std::path::PathBuf;
use terrane::prelude::*;

/// Makes the inputs of one workload.
pub struct Data {
    pub device: Device,
    pub is_tiny: bool,
    pub random: Random,
    /// Where PyTorch looks for them, if it is to run.
    folder: Option<PathBuf>,
}

impl Data {
    pub fn new(device: &Device, is_tiny: bool, folder: Option<PathBuf>) -> Result<Self> {
        if let Some(folder) = &folder {
            std::fs::create_dir(folder)?;
        }
        Ok(Self { device: device.clone(), is_tiny, random: Random(1), folder })
    }

    /// Numbers that are evenly spread over `low..high`.
    pub fn floats(&mut self, name: &str, len: usize, low: f32, high: f32) -> Result<Buffer<f32>> {
        let floats = self.random.floats(len, low, high);
        self.save(name, floats.iter().map(|float| float.to_le_bytes()))?;
        Ok(self.device.upload(&floats)?)
    }

    /// Points that are evenly spread over a cube around the origin.
    pub fn vectors(&mut self, name: &str, len: usize) -> Result<Buffer<[f32; 3]>> {
        let floats = self.random.floats(3 * len, -1.0, 1.0);
        self.save(name, floats.iter().map(|float| float.to_le_bytes()))?;
        Ok(self.device.upload(floats.as_chunks().0)?)
    }

    pub fn indices(&self, name: &str, indices: &[u32]) -> Result<Buffer<u32>> {
        self.save(name, indices.iter().map(|index| index.to_le_bytes()))?;
        Ok(self.device.upload(indices)?)
    }

    fn save(&self, name: &str, words: impl Iterator<Item = [u8; 4]>) -> Result<()> {
        if let Some(folder) = &self.folder {
            std::fs::write(folder.join(name), words.collect::<Vec<_>>().as_flattened())?;
        }
        Ok(())
    }
}
