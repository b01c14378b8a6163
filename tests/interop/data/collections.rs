//! Lists, sets and sorted sets.

use ferrisson::Result;

use super::{KRYO, sorted};
use crate::fleet::{Fleet, Servers};

pub async fn list(Fleet { java, rust, .. }: &mut Fleet<impl Servers>) -> Result<()> {
    let list = rust.get_list("list", KRYO);
    list.add_all(["tea", "订单"]).await?;
    java.expect("getList list . addAll [rice,tea]", true);
    assert_eq!(list.index_of("rice").await?, Some(2));
    java.expect("getList list . indexOf 订单", 1);
    assert!(list.remove("tea").await?);
    list.set(1, "oil").await?;
    java.expect("getList list . readAll", "[订单, oil, tea]");
    java.expect("getList list . remove oil", true);
    assert_eq!(list.read_all().await?, ["订单", "tea"]);
    Ok(())
}

pub async fn set(Fleet { java, rust, .. }: &mut Fleet<impl Servers>) -> Result<()> {
    let set = rust.get_set("set", KRYO);
    java.expect("getSet set . addAll [a,tea,订单]", true);
    assert_eq!(set.add_all(["a", "订单", "rice"]).await?, 1);
    java.expect("getSet set . add rice", false);
    assert!(set.remove("tea").await?);
    java.expect("getSet set . readAll", "[a, rice, 订单]");
    java.expect("getSet set . remove rice", true);
    assert_eq!(sorted(set.read_all().await?), ["a", "订单"]);
    Ok(())
}

pub async fn sorted_set(Fleet { java, rust, .. }: &mut Fleet<impl Servers>) -> Result<()> {
    let scores = rust.get_scored_sorted_set("scores", KRYO);
    java.expect("getScoredSortedSet scores . add 1.5 ann", true);
    assert!(!scores.try_add(9.0, "ann").await?);
    scores.add_all([("bob", 1e-7), ("cy", 3.0)]).await?;
    java.expect("getScoredSortedSet scores . getScore bob", "1.0E-7");
    assert_eq!(scores.add_score("ann", 2.0).await?, 3.5);
    java.expect(
        "getScoredSortedSet scores . valueRange 0 -1",
        "[bob, cy, ann]",
    );
    java.expect("getScoredSortedSet scores . addScore cy 1", "4.0");
    java.expect("getScoredSortedSet scores . rank ann", 1);
    assert_eq!(scores.rev_rank("cy").await?, Some(0));
    java.expect("getScoredSortedSet scores . pollFirst", "bob");
    assert_eq!(
        scores.entry_range(0, -1).await?,
        [("ann".into(), 3.5), ("cy".into(), 4.0)]
    );
    Ok(())
}
