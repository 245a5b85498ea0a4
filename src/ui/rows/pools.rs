//! Builds the rows of the pools tab, with the pool that is furthest behind first.

use std::cmp::Reverse;
use std::sync::Arc;

use super::{Row, Rows};
use crate::model::{Cluster, Pool};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lag {
    Blocked,
    Open,
    /// The pool cannot be seen, its data is stale, or its upgrade has not begun.
    Unknown,
    Complete,
}

fn lag(cluster: &Cluster, pool: &Pool) -> Lag {
    match pool.complete {
        Some(false) if pool.is_blocked() => Lag::Blocked,
        Some(false) => Lag::Open,
        _ if cluster.pool_progress(pool).is_complete() => Lag::Complete,
        _ => Lag::Unknown,
    }
}

pub fn rows(clusters: &[&Arc<Cluster>]) -> Rows {
    let mut pools: Vec<_> = clusters
        .iter()
        .flat_map(|&cluster| {
            let ranked = move |(index, pool)| ((lag(cluster, pool), Reverse(Pool::left(pool))), cluster, index);
            cluster.pools.iter().enumerate().map(ranked)
        })
        .collect();
    pools.sort_by_key(|(rank, ..)| *rank);
    pools.into_iter().map(|(_, cluster, index)| Row::Pool(Arc::clone(cluster), index)).collect()
}
