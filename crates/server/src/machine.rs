//! What Linux says of the machine and of this process. Elsewhere, none of it is known.

/// From the first line of a file that reads `key: value` or `key=value`.
pub fn fact(path: &str, key: &str) -> Option<String> {
    let text = std::fs::read_to_string(path).ok()?;
    let (_, value) =
        text.lines().filter_map(|line| line.split_once([':', '='])).find(|(name, _)| name.trim() == key)?;
    Some(value.trim().trim_matches('"').to_owned())
}

pub fn mebibytes(path: &str, key: &str) -> Option<u64> {
    Some(fact(path, key)?.strip_suffix(" kB")?.parse::<u64>().ok()? / 1024)
}

pub fn process_mebibytes(key: &str) -> Option<u64> {
    mebibytes("/proc/self/status", key)
}

/// Those that had to read the disk.
pub fn page_faults() -> Option<i64> {
    /// Among the fields after the program's name, which may itself hold spaces.
    const PLACE: usize = 9;
    std::fs::read_to_string("/proc/self/stat").ok()?.rsplit_once(") ")?.1.split(' ').nth(PLACE)?.parse().ok()
}

pub fn cores() -> Option<usize> {
    let text = std::fs::read_to_string("/proc/cpuinfo").ok()?;
    Some(text.lines().filter(|line| line.starts_with("processor")).count())
}
