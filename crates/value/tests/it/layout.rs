use skink_value::{Doc, DocBuf, Layout, ValueBuf};

use crate::samples::ranked;

const NAMES: [&str; 9] =
    ["", "a", "b", "axb", "ayb", "seven77", "exactly_twenty_two_long", "exactly_twenty_twolong", "absent"];

#[test]
fn a_layout_finds_what_a_walk_does_as_documents_change_and_decay() {
    let (mut random, values, mut layout) = (fastrand::Rng::with_seed(3), ranked(), Layout::default());
    let (mut fields, mut bytes, mut found) = (Vec::new(), Vec::new(), 0);
    for _ in 0..5000 {
        let field = (NAMES[random.usize(..NAMES.len() - 1)], &values[random.usize(..values.len())].1);
        match random.u8(..8) {
            0 | 1 => fields.insert(random.usize(..=fields.len()), field),
            2 if !fields.is_empty() => _ = fields.remove(random.usize(..fields.len())),
            3 if random.u8(..40) == 0 => fields = vec![("a", &values[0].1); random.usize(..2) * 70],
            _ => {}
        }
        let intact = DocBuf::build(|document| fields.iter().for_each(|(name, value)| _ = document.push(name, value)));
        // One buffer, so that each document lies where the last one did.
        intact.as_bytes().clone_into(&mut bytes);
        match (random.u8(..8), random.usize(..bytes.len())) {
            (0, at) => bytes[at] = random.u8(..20),
            (1, at) => bytes.truncate(at),
            _ => {}
        }
        layout.move_to(Doc::from_trusted(&bytes));
        for _ in 0..4 {
            let document = if random.u8(..8) == 0 { &intact } else { Doc::from_trusted(&bytes) };
            let name = NAMES[random.usize(..NAMES.len())];
            let expected = document.get(name).map(ValueBuf::new);
            found += usize::from(expected.is_some());
            assert_eq!(layout.get(document, name.as_bytes()).map(ValueBuf::new), expected, "{name} in {intact}");
        }
    }
    assert!(found > 5000);
}
