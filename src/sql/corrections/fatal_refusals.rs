//! DataFusion's memory pools refuse whichever request comes when they are full. That may be for
//! the first batch of a sort or for a merge, which have nothing to spill, and so the query fails.
//!
//! This pool refuses a consumer that can spill only when it has something to spill.

use std::cell::Cell;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::common::{Result, human_readable_size, resources_err};
use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};

/// Less than this is never worth a file.
const LEAST_SPILL: usize = 1 << 20;

/// A memory limit that makes operators spill.
#[derive(Clone, Debug)]
pub(crate) struct SpillPool {
    limit: usize,
    /// Whether an operator that cannot spill fails at the limit.
    pub(super) is_strict: bool,
    ledger: Arc<Mutex<Ledger>>,
}

thread_local! {
    /// The role of the grouping that this thread is starting.
    static GROUPING: Cell<Role> = const { Cell::new(Role::Regroups) };
}

/// Runs `start`, in which a grouping registers. All phases of one do so under the same name.
pub(super) fn starting_grouping<T>(role: Role, start: impl FnOnce() -> T) -> T {
    let outer = GROUPING.replace(role);
    let started = start();
    GROUPING.set(outer);
    started
}

/// What a consumer does when it is refused.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// A sort writes all that it has to disk, and the first phase of a grouping hands it on.
    Spills,
    /// The last phase of a grouping writes its groups to disk. It asks for more while it does, and
    /// may keep the emptied buffer of its keys.
    Regroups,
    /// An exchange between partitions writes the one batch to disk.
    Queues,
    /// The merge of a sort fails, unless it can open fewer files at once.
    Merges,
    /// A scan or the like fails. It needs a few batches, however large the data.
    Streams,
    /// A join or the like fails, and its need grows with the data.
    Holds,
}

impl Role {
    fn spills(self) -> bool {
        matches!(self, Self::Spills | Self::Regroups)
    }
}

#[derive(Debug, Default)]
struct Ledger {
    accounts: HashMap<usize, Account>,
    total: usize,
    /// The part of `total` that is in the role [`Role::Holds`].
    held: usize,
    spillers: usize,
}

#[derive(Clone, Copy, Debug)]
struct Account {
    role: Role,
    /// Over all reservations of the consumer.
    bytes: usize,
    /// The requests that were granted since one for an empty reservation, or since it regrouped.
    grants: usize,
    /// What was left after it last gave memory back.
    kept: usize,
}

impl Account {
    /// A spill starts with a refusal, or at the end of the input by giving memory back.
    fn note_spill(&mut self) {
        if self.role == Role::Regroups {
            self.grants = 0;
        }
    }
}

impl Ledger {
    fn grant(&mut self, reservation: &MemoryReservation, bytes: usize) {
        self.total += bytes;
        if let Some(account) = self.accounts.get_mut(&reservation.consumer().id()) {
            account.bytes += bytes;
            account.grants = match reservation.size() {
                0 => 1,
                _ => account.grants + 1,
            };
            if account.role == Role::Holds {
                self.held += bytes;
            }
        }
    }
}

impl SpillPool {
    /// A pool under which no query fails.
    pub(crate) fn lenient(limit: usize) -> Self {
        Self {
            limit,
            is_strict: false,
            ledger: Arc::default(),
        }
    }

    /// A pool under which operators that cannot spill fail when they alone exceed `limit`.
    pub(crate) fn strict(limit: usize) -> Self {
        Self {
            is_strict: true,
            ..Self::lenient(limit)
        }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Only its name tells one kind of consumer from another.
    fn role(&self, consumer: &MemoryConsumer) -> Role {
        let name = consumer.name();
        let is_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        match consumer.can_spill() {
            true if is_any(&["GroupedHashAggregateStream"]) => GROUPING.get(),
            true if is_any(&["RepartitionExec"]) => Role::Queues,
            true => Role::Spills,
            false if is_any(&["ExternalSorterMerge"]) => Role::Merges,
            false if is_any(&["Nd", "SortPreservingMergeExec", "RepartitionExec"]) => Role::Streams,
            // It holds one row group.
            false if is_any(&["ParquetSink"]) => Role::Streams,
            false => Role::Holds,
        }
    }

    fn refuses(&self, ledger: &Ledger, reservation: &MemoryReservation, bytes: usize) -> bool {
        let Some(account) = ledger.accounts.get(&reservation.consumer().id()) else {
            return false;
        };
        let is_full = ledger.total.saturating_add(bytes) > self.limit;
        // Each consumer can count on half of an even share, or a late one would write tiny files.
        let assured = (self.limit / 2 / ledger.spillers.max(1)).max(LEAST_SPILL);
        // A merge of files asks once for each, and needs two.
        let has_enough = reservation.size() >= assured && account.grants >= 2;
        // A merge in memory has a reservation for each input, and a grouping has a second one while
        // it reads its files back. Neither can give anything up.
        let is_alone = account.bytes == reservation.size();
        let can_give_up = match account.role {
            Role::Spills => true,
            Role::Regroups => {
                // It reserves twice its size, and asks up to three times in the course of a spill.
                let next_spill = 2 * account.kept + assured.min(account.kept / 4);
                is_alone && account.grants >= 3 && account.bytes + bytes >= next_spill
            }
            Role::Merges => is_alone,
            // It counts a slice as its whole buffer, and would spill for no reason.
            Role::Queues => self.is_strict,
            Role::Streams => false,
            Role::Holds => return self.is_strict && ledger.held.saturating_add(bytes) > self.limit,
        };
        is_full && has_enough && can_give_up
    }
}

impl MemoryPool for SpillPool {
    fn name(&self) -> &str {
        "lance_nd"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        let account = Account {
            role: self.role(consumer),
            bytes: 0,
            grants: 0,
            kept: 0,
        };
        let mut ledger = self.ledger();
        ledger.spillers += usize::from(account.role.spills());
        ledger.accounts.insert(consumer.id(), account);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        let mut ledger = self.ledger();
        if let Some(account) = ledger.accounts.remove(&consumer.id()) {
            ledger.spillers -= usize::from(account.role.spills());
        }
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.ledger().grant(reservation, bytes);
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        let ledger = &mut *self.ledger();
        ledger.total = ledger.total.saturating_sub(bytes);
        if let Some(account) = ledger.accounts.get_mut(&reservation.consumer().id()) {
            account.bytes = account.bytes.saturating_sub(bytes);
            account.kept = account.bytes;
            account.note_spill();
            if account.role == Role::Holds {
                ledger.held = ledger.held.saturating_sub(bytes);
            }
        }
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        let mut ledger = self.ledger();
        if self.refuses(&ledger, reservation, bytes) {
            let account = ledger.accounts.get_mut(&reservation.consumer().id());
            account.into_iter().for_each(Account::note_spill);
            return resources_err!(
                "{} cannot spill enough to stay within {self}; raise it with memory_limit= in \
                 Python, --memory-limit in the shell, or SET datafusion.runtime.memory_limit",
                reservation.consumer().name()
            );
        }
        ledger.grant(reservation, bytes);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.ledger().total
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.limit)
    }
}

impl fmt::Display for SpillPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the memory limit of {}", human_readable_size(self.limit))
    }
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_fails_a_sort_that_could_spill() {
        let sort = "SELECT value FROM generate_series(1, 500000) ORDER BY value % 1000, value";
        let limit = "SET datafusion.runtime.memory_limit = '4M'";
        let error = answer(&[limit, sort]).await.unwrap_err().to_string();
        assert!(error.contains("Resources exhausted"), "{error}");
    }
}
