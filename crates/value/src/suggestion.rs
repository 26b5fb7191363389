//! "Did you mean", for the end of an error's message.

/// Longer names are not slips of the finger, and comparing them would take a while.
const LONGEST_NAME: usize = 64;

/// `". Did you mean X?"` for the known name that is nearest to a mistyped one, or nothing if none is near.
#[cold]
pub fn did_you_mean<'a>(mistyped: impl AsRef<[u8]>, known: impl IntoIterator<Item = &'a str>) -> String {
    let Some(mistyped) = str::from_utf8(mistyped.as_ref()).ok().filter(|name| name.len() <= LONGEST_NAME) else {
        return String::new();
    };
    let mistyped = mistyped.to_lowercase();
    let most_slips = (mistyped.len() / 3).clamp(1, 3);
    let with_slips = known.into_iter().map(|name| (strsim::osa_distance(&mistyped, &name.to_lowercase()), name));
    let nearest = with_slips.filter(|&(slips, _)| slips <= most_slips).min_by_key(|&(slips, _)| slips);
    nearest.map(|(_, name)| format!(". Did you mean {name}?")).unwrap_or_default()
}
