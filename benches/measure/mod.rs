//! A process's memory and CPU time, from Linux's `/proc`.

#![allow(dead_code, reason = "each benchmark uses its own part of this module")]

use std::fs;

/// `field` is `VmRSS` for the present, or `VmHWM` for the peak. `None` once the process has ended.
pub fn mebibytes(process: u32, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().nth(1)?;
    Some(kibibytes.parse::<f64>().ok()? / 1024.0)
}

pub fn cpu_seconds(process: u32) -> f64 {
    const TICKS_A_SECOND: f64 = 100.0;
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).expect("a running process");
    let fields = stat.rsplit(')').next().expect("its fields").split_whitespace();
    fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().expect("ticks")).sum::<f64>() / TICKS_A_SECOND
}
