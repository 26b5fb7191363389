//! Opens a data folder with no server, and moves money between two accounts in a transaction.
//!
//! ```text
//! cargo run -p skink-db --example bank -- ./bank-data
//! ```

use skink_db::bson::doc;
use skink_db::{Error, Result, Skink};

fn main() -> Result<()> {
    let skink = Skink::open(std::env::args().nth(1).unwrap_or_else(|| "bank-data".into()))?;
    let accounts = skink.collection("bank", "accounts")?;
    accounts.create_index(doc! { "key": { "owner": 1 }, "name": "owner", "unique": true })?;
    for owner in ["shop", "customer"] {
        accounts.upsert_one(doc! { "owner": owner }, doc! { "$setOnInsert": { "balance": 100 } })?;
    }

    skink.transaction(|transaction| {
        let accounts = transaction.collection("bank", "accounts")?;
        accounts.update_one(doc! { "owner": "shop" }, doc! { "$inc": { "balance": 30 } })?;
        let can_pay = doc! { "owner": "customer", "balance": { "$gte": 30 } };
        match accounts.update_one(can_pay, doc! { "$inc": { "balance": -30 } })?.matched {
            0 => Err(Error::other("the customer cannot pay, so the shop gets nothing")),
            _ => Ok(()),
        }
    })?;

    for account in accounts.aggregate([doc! { "$sort": { "owner": 1 } }, doc! { "$unset": "_id" }])? {
        println!("{}", account?);
    }
    skink.close()
}
