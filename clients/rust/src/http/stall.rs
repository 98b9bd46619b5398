//! A timeout on silence.
//!
//! ureq's own timeouts cover a whole body, which would end a healthy download of a large file.
//! This limits each wait on the socket instead.

use std::time::Duration;

use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, NextTimeout, Transport, time,
};

#[derive(Debug)]
pub(super) struct StallLimit(pub Option<Duration>);

impl<T: Transport> Connector<T> for StallLimit {
    type Out = Watched<T>;

    fn connect(
        &self,
        _: &ConnectionDetails,
        chained: Option<T>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        Ok(chained.map(|inner| Watched { inner, limit: self.0 }))
    }
}

#[derive(Debug)]
pub(super) struct Watched<T> {
    inner: T,
    limit: Option<Duration>,
}

impl<T> Watched<T> {
    fn shortened(&self, mut timeout: NextTimeout) -> NextTimeout {
        if let Some(limit) = self.limit {
            timeout.after = timeout.after.min(time::Duration::Exact(limit));
        }
        timeout
    }
}

impl<T: Transport> Transport for Watched<T> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.inner.transmit_output(amount, self.shortened(timeout))
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.inner.await_input(self.shortened(timeout))
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }

    fn is_tls(&self) -> bool {
        self.inner.is_tls()
    }
}
