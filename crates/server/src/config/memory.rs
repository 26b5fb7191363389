//! Sizes of memory: those that the user writes, and how much the process may use.

use std::path::Path;

use skink_db::internal::Options;

pub const GIB: f64 = (1_u64 << 30) as f64;

/// A quarter of the memory. The rest serves as the system's cache of the data file, which holds it compressed.
pub fn default_cache_size() -> u64 {
    (available() / 4).max(Options::MIN_CACHE_SIZE)
}

/// The machine's memory, or the tightest limit of the control groups that the process is in.
pub fn available() -> u64 {
    const IF_UNKNOWN: u64 = 4 << 30;
    let read = |path: &Path| std::fs::read_to_string(path).unwrap_or_default();
    let machine = read("/proc/meminfo".as_ref())
        .lines()
        .find_map(|line| line.strip_prefix("MemTotal:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok())
        .map_or(IF_UNKNOWN, |kibibytes| kibibytes * 1024);
    let groups = read("/proc/self/cgroup".as_ref());
    let limits = groups.lines().filter_map(|line| match line.split_once(':')?.1.split_once(":/")? {
        ("", group) => Some(("/sys/fs/cgroup", group, "memory.max")),
        ("memory", group) => Some(("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes")),
        _ => None,
    });
    limits
        .flat_map(|(root, group, file)| {
            Path::new(group).ancestors().map(move |group| Path::new(root).join(group).join(file))
        })
        .filter_map(|limit| read(&limit).trim().parse().ok())
        .fold(machine, u64::min)
}

/// Reads `256MB`, `1.5GB` or `1GiB`. As in mongod, every unit is a power of 1024.
pub fn parse_size(text: &str) -> Result<f64, String> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let power = match text[number.len()..].to_ascii_lowercase().as_str() {
        "" | "b" => Some(0),
        "k" | "kb" | "kib" => Some(1),
        "m" | "mb" | "mib" => Some(2),
        "g" | "gb" | "gib" => Some(3),
        "t" | "tb" | "tib" => Some(4),
        _ => None,
    };
    match (number.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) => Ok(number * 1024_f64.powi(power)),
        _ => Err(format!("'{text}' is not a size, such as 256MB or 1.5GB")),
    }
}
