//! Sort keys, which indexes store.

use fastrand::Rng;
use skink_value::Collation;
use skink_value::notation::parse_document;

fn collation(options: &str) -> Collation {
    Collation::parse(&parse_document(&format!("{{{options}}}")).unwrap()).unwrap()
}

/// If these change, existing indexes are unreadable: `DATA_VERSION` must change with them.
#[test]
fn sort_keys_are_those_of_the_data_version() {
    let key = |options| {
        let key = collation(options).sort_key("Ab-9 é ä ch я 中 한 🦎".as_bytes());
        key.iter().map(|byte| format!("{byte:02x}")).collect::<String>()
    };
    assert_eq!(Collation::DATA_VERSION, "ICU4X 2.4, CLDR 49");
    let options =
        ["locale: 'en'", "locale: 'sv', numericOrdering: true", "locale: 'zh', alternate: 'shifted', strength: 4"];
    assert_eq!(
        options.map(key),
        [
            "2b2d050e240433042b042f390462f40304fa025c047c2a67b903040d45b001408844961101dc1a",
            "2b2d050e100b0433045e7f03042f390462f40304fa025c047c2a67b903040d45b00140881301dc19",
            "a5a724ada5a9b3daf4039c4cf42a67b9030d45b001070345960c01dc11011d050e1c041c041d041d041c041c041e041c"
        ]
    );
}

#[test]
fn strings_compare_as_their_sort_keys_do() {
    let pieces = "a|A|b|c|h|e|é|e\u{301}|\u{301}|\u{323}|ä|å|ß|ss|0|1|9|10| |-|_|$|\0|\u{1}|я|й|中|한|\u{1112}|か|カ|ー|เ|ก|🦎|\u{fffd}|\u{fffe}";
    let pieces: Vec<&[u8]> = pieces.split('|').map(str::as_bytes).chain([&b"\xff"[..], b"\xc3"]).collect();
    let seeds = std::env::var("SKINK_SEEDS").map_or(300, |seeds| seeds.parse().expect("a number of seeds"));
    for seed in 0..seeds {
        let mut random = Rng::with_seed(seed);
        let locale = random
            .choice(["en", "fr_CA", "da", "cs", "de@collation=phonebook", "ja", "ko", "zh", "th", "lt", "vi"])
            .unwrap();
        let strength = random.u8(if locale == "fr_CA" { 2 } else { 1 }..=5);
        let case_level = random.bool();
        let case_first =
            if case_level || strength > 2 { random.choice(["off", "upper", "lower"]).unwrap() } else { "off" };
        let options = format!(
            "locale: '{locale}', strength: {strength}, caseLevel: {case_level}, caseFirst: '{case_first}', \
             numericOrdering: {}, alternate: '{}'",
            random.bool(),
            random.choice(["shifted", "non-ignorable"]).unwrap()
        );
        let collation = collation(&options);
        let alphabet: Vec<_> = (0..5).map(|_| *random.choice(&pieces).unwrap()).collect();
        let mut text =
            || -> Vec<u8> { (0..random.usize(..5)).flat_map(|_| alphabet[random.usize(..5)]).copied().collect() };
        for _ in 0..40 {
            let (a, b) = (text(), text());
            let by_keys = collation.sort_key(&a).cmp(&collation.sort_key(&b));
            assert_eq!(collation.compare(&a, &b), by_keys, "{options}: {} and {}", a.escape_ascii(), b.escape_ascii());
        }
    }
}
