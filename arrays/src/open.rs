//! Chooses between a session on one device and a sharded one.

use crate::session::Session;
use terrane::{Device, Result};

impl Session {
    /// A session on the device that [`Device::open`] gives.
    ///
    /// With the feature `mpi` and under `mpirun`, its arrays are sharded over the job's ranks. All of them run the
    /// program, unless `TERRANE_RANKS` is `zero`: then only rank 0 returns, and the others serve it and exit.
    pub fn open() -> Result<Self> {
        #[cfg(feature = "mpi")]
        if let Some(session) = crate::ranks::launched()? {
            return Ok(session);
        }
        Self::new(&Device::open()?)
    }
}
