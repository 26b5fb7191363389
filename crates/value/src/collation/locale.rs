//! The locales that MongoDB accepts, their defaults, and where ICU4X keeps the same orders.
//!
//! ICU4X falls back to the root order for a locale it has no data for, so only what is listed here reaches it.

use crate::{Error, Result, bail, ensure};

/// Languages that sort in the root order.
const UNTAILORED: &str = "de de_AT en en_US fr fr_CA ga id it lb ms nl pt sw zu";
const TAILORED: &str = "af am ar as az be bg bn bs bs_Cyrl ca chr cs cy da dsb ee el en_US_POSIX eo es et fa fa_AF fi \
    fil fo gl gu ha he hi hr hsb hu hy ig is ja ka kk km kn ko kok ky lo lt lv mk ml mn mr mt my nb ne nn om or pa pl \
    ps ro ru si sk sl sq sr sr_Latn sv ta te th to tr ug uk ur vi yo zh zh_Hant";
const WITHOUT_DATA: &str = "bo dz haw kl lkt ln se smn wae yi";
const NORMALISED: &str = "as bn el fa fa_AF gu he hi ig km kn kok mr my or pa ps si ta te th vi yo";

/// What may follow `@collation=`, for which languages (`*` is all), and its BCP 47 name if ICU4X has the data.
const VARIANTS: &[(&str, &str, Option<&str>)] = &[
    ("big5han", "zh zh_Hant", None),
    ("compat", "ar", Some("compat")),
    ("dictionary", "si", Some("dict")),
    ("emoji", "*", Some("emoji")),
    ("eor", "*", Some("eor")),
    ("gb2312han", "zh zh_Hant", None),
    ("phonebook", "de", Some("phonebk")),
    ("phonebook", "de_AT", None),
    ("phonetic", "ln", None),
    ("pinyin", "zh_Hant", Some("pinyin")),
    ("search", "*", None),
    ("searchjl", "ko", None),
    ("standard", "sv", Some("trad")),
    ("standard", "zh zh_Hant", None),
    ("stroke", "zh", Some("stroke")),
    ("traditional", "bn es fi kn vi", Some("trad")),
    ("unihan", "ja ko zh zh_Hant", Some("unihan")),
    ("zhuyin", "zh zh_Hant", Some("zhuyin")),
];

const ROOT: &str = "und";

pub(super) struct Locale<'a> {
    language: &'a str,
    variant: Option<&'static str>,
}

fn lists(names: &str, language: &str) -> bool {
    names.split(' ').any(|name| name == language)
}

impl<'a> Locale<'a> {
    pub fn parse(name: &'a str) -> Result<Self> {
        let (language, variant) = name.split_once("@collation=").map_or((name, None), |(a, b)| (a, Some(b)));
        let is_known = [UNTAILORED, TAILORED, WITHOUT_DATA].iter().any(|names| lists(names, language));
        ensure!(is_known, BadValue, "{name:?} is not a collation locale, as \"en\", \"fr_CA\" and \"simple\" are");
        let unsupported = || Error::unsupported(format_args!("the collation locale {name:?}"));
        let Some(variant) = variant else {
            return if lists(WITHOUT_DATA, language) {
                Err(unsupported())
            } else {
                Ok(Self { language, variant: None })
            };
        };
        let found = VARIANTS.iter().find(|(known, of, _)| *known == variant && (*of == "*" || lists(of, language)));
        let Some(&(_, of, tag)) = found else { bail!(BadValue, "the locale {language} has no collation {variant:?}") };
        // A variant that every language has takes nothing from the language.
        Ok(Self { language: if of == "*" { ROOT } else { language }, variant: Some(tag.ok_or_else(unsupported)?) })
    }

    pub fn puts_upper_case_first(&self) -> bool {
        lists("da mt", self.language)
    }

    pub fn shifts_punctuation(&self) -> bool {
        self.language == "th"
    }

    pub fn normalises(&self) -> bool {
        lists(NORMALISED, self.language)
    }

    pub fn reads_accents_backwards(&self) -> bool {
        self.language == "fr_CA"
    }

    /// The BCP 47 tag of this order. ICU4X has no switch for `backwards`, but Canadian French is the root order with it.
    pub fn tag(&self, backwards: bool) -> Result<String> {
        let is_root = self.variant.is_none() && lists(UNTAILORED, self.language);
        let language = match (self.language, backwards) {
            _ if is_root => {
                if backwards {
                    "fr-CA"
                } else {
                    ROOT
                }
            }
            (_, true) => return Err(Error::unsupported("the collation option 'backwards' in a tailored locale")),
            ("fa_AF", _) => "ps",
            (language, _) => language,
        };
        let language = language.replace('_', "-");
        Ok(self.variant.map(|variant| format!("{language}-u-co-{variant}")).unwrap_or(language))
    }
}
