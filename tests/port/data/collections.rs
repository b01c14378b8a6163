//! Lists, sets, sorted sets and the Bloom filter.

use std::ops::Bound;

use ferrisson::codec::{ByteArrayCodec, KryoCodec, LongCodec, StringCodec};
use ferrisson::{Client, Error, Result};
use futures_util::TryStreamExt;

use super::LONG;

pub async fn all(client: &Client) -> Result<()> {
    a_list_keeps_its_order(client).await?;
    a_set_has_each_value_once(client).await?;
    a_sorted_set_ranks_by_score(client).await?;
    a_large_sorted_set_is_read_by_rank_and_by_score(client).await?;
    a_bloom_filter_sets_javas_bits(client).await?;
    a_bloom_filter_follows_its_stored_settings(client).await
}

async fn a_list_keeps_its_order(client: &Client) -> Result<()> {
    let list = client.get_list("list", LongCodec);
    assert!(matches!(
        list.set(0, &1).await,
        Err(Error::InvalidArgument { .. })
    ));
    list.add_all(0..2500).await?;
    assert_eq!(list.read_all().await?, Vec::from_iter(0..2500));
    assert_eq!(list.iter().try_collect::<Vec<_>>().await?.len(), 2500);
    assert_eq!(list.range(-1502, 2001).await?, Vec::from_iter(998..2002));
    assert_eq!(
        (list.range(-2, i64::MAX).await?, list.range(3, 2).await?),
        (vec![2498, 2499], vec![])
    );
    assert_eq!(
        (list.index_of(&2100).await?, list.contains(&-1).await?),
        (Some(2100), false)
    );
    list.trim(1, 3).await?;
    list.set(-1, &1).await?;
    assert!(list.remove(&1).await? && !list.remove(&3).await?);
    assert_eq!(
        (list.get(0).await?, list.get(2).await?, list.get(-3).await?),
        (Some(2), None, None)
    );
    assert!(matches!(
        list.set(2, &1).await,
        Err(Error::InvalidArgument { .. })
    ));
    assert_eq!(list.read_all().await?, [2, 1]);
    Ok(())
}

async fn a_set_has_each_value_once(client: &Client) -> Result<()> {
    let set = client.get_set("set", LongCodec);
    assert_eq!(
        (set.random().await?, set.remove_random().await?),
        (None, None)
    );
    assert!(set.add(&1).await? && !set.add(&1).await? && set.contains(&1).await?);
    assert_eq!(set.add_all(0..2500).await?, 2499);
    let mut all = set.read_all().await?;
    all.sort();
    assert_eq!(all, Vec::from_iter(0..2500));
    assert_eq!(set.iter().try_collect::<Vec<_>>().await?.len(), 2500);
    assert_eq!(set.remove_all(2..9000).await?, 2498);
    assert!(set.remove(&0).await? && !set.remove(&0).await?);
    assert_eq!(
        (set.random().await?, set.remove_random().await?),
        (Some(1), Some(1))
    );
    assert!(!set.is_exists().await?);
    Ok(())
}

async fn a_sorted_set_ranks_by_score(client: &Client) -> Result<()> {
    let set = client.get_scored_sorted_set("sorted", StringCodec);
    assert_eq!(
        set.add_all([("c", 3.0), ("b", 0.1), ("a", 0.1), ("top", f64::INFINITY)])
            .await?,
        4
    );
    assert!(
        !set.add(2.5, "c").await?
            && !set.try_add(9.0, "c").await?
            && set.try_add(-1e300, "low").await?
    );
    assert_eq!(
        (set.add_score("c", 0.5).await?, set.get_score("b").await?),
        (3.0, Some(0.1))
    );
    assert_eq!(
        (
            set.rank("b").await?,
            set.rev_rank("c").await?,
            set.rank("none").await?
        ),
        (Some(2), Some(1), None)
    );
    assert_eq!(set.read_all().await?, ["low", "a", "b", "c", "top"]);
    assert_eq!(
        set.entry_range_reversed(0, 1).await?,
        [("top".into(), f64::INFINITY), ("c".into(), 3.0)]
    );
    assert_eq!(set.value_range_by_score(0.1..3.0, 1, 9).await?, ["b"]);
    assert_eq!(
        (
            set.count(..=3.0).await?,
            set.count((Bound::Excluded(0.1), Bound::Unbounded)).await?
        ),
        (4, 2)
    );
    for outcome in [
        set.add_score("c", f64::NAN).await,
        set.add_score("top", f64::NEG_INFINITY).await,
    ] {
        assert!(
            matches!(outcome, Err(Error::InvalidArgument { .. })),
            "{outcome:?}"
        );
    }
    assert_eq!(
        (
            set.poll_first().await?.unwrap(),
            set.poll_last().await?.unwrap()
        ),
        ("low".into(), "top".into())
    );
    assert_eq!(
        (set.first().await?.unwrap(), set.last().await?.unwrap()),
        ("a".into(), "c".into())
    );
    assert_eq!(
        (
            set.remove_range_by_score(1.0..).await?,
            set.remove_range_by_rank(0, 0).await?
        ),
        (1, 1)
    );
    assert!(set.remove("b").await? && set.is_empty().await? && set.poll_first().await?.is_none());
    Ok(())
}

async fn a_large_sorted_set_is_read_by_rank_and_by_score(client: &Client) -> Result<()> {
    let set = client.get_scored_sorted_set("large sorted", LongCodec);
    set.add_all((0..2500).map(|it| (it, it as f64))).await?;
    assert_eq!(
        set.value_range_reversed(1, -1).await?,
        Vec::from_iter((0..2499).rev())
    );
    assert_eq!(
        set.value_range_by_score(10.0..2400.0, 5, usize::MAX)
            .await?,
        Vec::from_iter(15..2400)
    );
    assert_eq!(
        set.value_range_by_score(.., 0, 1001).await?,
        Vec::from_iter(0..1001)
    );
    assert_eq!(set.iter().try_collect::<Vec<_>>().await?.len(), 2500);
    Ok(())
}

async fn a_bloom_filter_sets_javas_bits(client: &Client) -> Result<()> {
    let filter = client.get_bloom_filter("bloom", KryoCodec::<String>::new());
    assert!(!filter.contains("hello").await?);
    assert!(
        filter
            .add("hello")
            .await
            .unwrap_err()
            .to_string()
            .contains("try_init")
    );
    for (items, probability) in [
        (0, 0.1),
        (100, 1.0),
        (100, -0.1),
        (100, f64::NAN),
        (u64::MAX, 0.01),
    ] {
        assert!(matches!(
            filter.try_init(items, probability).await,
            Err(Error::InvalidArgument { .. })
        ));
    }
    assert!(filter.try_init(100, 0.03).await? && filter.expire(LONG).await?);
    assert_eq!(
        (
            filter.get_size().await?,
            filter.get_hash_iterations().await?
        ),
        (729, 5)
    );
    assert!(
        filter.add("hello").await?
            && !filter.add("hello").await?
            && filter.contains("hello").await?
    );

    let bits = client.get_bucket("bloom", ByteArrayCodec);
    let bytes = bits.get().await?.unwrap();
    let set = (0..bytes.len() * 8).filter(|bit| bytes[bit / 8] << (bit % 8) & 0x80 != 0);
    assert_eq!(Vec::from_iter(set), [140, 205, 400, 465, 660]);
    assert!(bits.remain_time_to_live().await? <= Some(LONG));
    assert!(filter.count().await? == 1 && filter.delete().await? && !bits.is_exists().await?);
    Ok(())
}

async fn a_bloom_filter_follows_its_stored_settings(client: &Client) -> Result<()> {
    let [filter, other] = [(); 2].map(|()| client.get_bloom_filter("renewed", LongCodec));
    assert!(filter.try_init(10, 0.1).await? && other.delete().await?);
    assert!(other.try_init(3000, 0.01).await?);
    assert!(filter.add_all(0..2000).await? > 1980);
    assert!(!filter.try_init(10, 0.1).await?);
    assert_eq!(
        (
            filter.contains_all(0..2000).await?,
            other.contains_all(0..2000).await?
        ),
        (2000, 2000)
    );
    assert!(filter.contains_all(2000..4000).await? < 20);
    assert!((1950..2050).contains(&filter.count().await?));
    Ok(())
}
