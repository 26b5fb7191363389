//! Seeded documents. Each field has one type, as the rivals need.

use fastrand::Rng;
use skink_value::{DocBuf, DocWriter, ObjectId, Value};

pub const SPARSE_FIELDS: usize = 10;

/// Orders with a customer, an address, one to five items with tags, and some fields that few of them have.
pub fn nested() -> impl Iterator<Item = DocBuf> {
    let mut random = Rng::with_seed(1);
    (0..).map(move |number| DocBuf::build(|order| fill_order(order, number, &mut random)))
}

fn fill_order(order: &mut DocWriter<'_>, number: i64, random: &mut Rng) {
    let mut id = [0x65; 12];
    id[4..].copy_from_slice(&number.to_be_bytes());
    order
        .push("_id", ObjectId(id))
        .push("placed", Value::Date(1_700_000_000_000 + number * 1000 + random.i64(..) % 1000));
    order.push("status", ["new", "paid", "shipped", "returned"][random.usize(..4)]);
    {
        let (mut customer, person) = (order.document("customer"), random.u32(..1_000_000));
        customer.push("name", format!("Customer {person}")).push("email", format!("user{person}@example.com"));
        customer.push("member", random.bool());
        let mut address = customer.document("address");
        address.push("city", format!("City {}", random.u32(..500))).push("zip", random.i32(10_000..99_999));
        address.array("position").push(random.f64() * 90.0).push(random.f64() * 180.0);
    }
    {
        let mut items = order.array("items");
        for _ in 0..random.u8(1..=5) {
            let mut item = items.document();
            item.push("sku", format!("SKU-{}", random.u32(..5000))).push("quantity", random.i32(1..10));
            item.push("price", f64::from(random.u32(100..10_000)) / 100.0);
            if random.u8(..5) == 0 {
                item.document("discount").push("code", format!("SAVE{}", random.u8(..20))).push("rate", 0.1);
            }
            let mut tags = item.array("tags");
            (0..random.u8(..3)).for_each(|_| _ = tags.push(["gift", "fragile", "bulk", "cold"][random.usize(..4)]));
        }
    }
    if random.u8(..10) == 0 {
        order.document("review").push("stars", random.i32(1..=5)).push("text", "Arrived on time, and as described.");
    }
}

/// Each has one field at random from each tenth of the columns: integers, doubles and short strings.
pub fn sparse(columns: usize) -> impl Iterator<Item = DocBuf> {
    let (mut random, share) = (Rng::with_seed(2), columns / SPARSE_FIELDS);
    std::iter::repeat_with(move || {
        let mut document = DocBuf::new();
        for tenth in 0..SPARSE_FIELDS {
            let column = tenth * share + random.usize(..share);
            let name = format!("field{column:04}");
            match column % 3 {
                0 => document.push(name, random.i32(0..1_000_000)),
                1 => document.push(name, random.f64()),
                _ => document.push(name, format!("word {}", random.u8(..100))),
            };
        }
        document
    })
}
