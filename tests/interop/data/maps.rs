//! The locks of keys, and maps that are opened as something else.

use ferrisson::codec::{KryoCodec, StringCodec};
use ferrisson::{Error, Result};

use super::{KRYO, request};
use crate::fleet::{Fleet, Servers, soon};

pub async fn locks_of_keys(fleet: &mut Fleet<impl Servers>) -> Result<()> {
    let Fleet { java, rust, server } = fleet;
    // Maps and sets have these methods in common, but no trait.
    macro_rules! check {
        ($getter:literal, $object:expr) => {
            let object = $object;
            let of = |call: &str| format!("{} {} . {call}", $getter, object.name());
            for (getter, lock) in [
                ("getLock tea", object.get_lock("tea")?),
                ("getFairLock tea", object.get_fair_lock("tea")?),
                (
                    "getReadWriteLock tea . writeLock",
                    object.get_read_write_lock("tea")?.write_lock(),
                ),
            ] {
                java.expect(&of(&format!("{getter} . tryLock")), true);
                assert!(lock.is_locked().await?, "{}", of(getter));
                java.call(&of(&format!("{getter} . unlock")));
            }
            java.expect(&of("getSemaphore tea . trySetPermits 3"), true);
            assert_eq!(object.get_semaphore("tea")?.available_permits().await?, 3);
            java.expect(
                &of("getPermitExpirableSemaphore tea . trySetPermits 4"),
                true,
            );
            let permits = object.get_permit_expirable_semaphore("tea")?;
            assert_eq!(permits.available_permits().await?, 4);
            let start_latch = of("getCountDownLatch tea . trySetCount 5");
            if server.nodes().len() == 1 {
                java.expect(&start_latch, true);
                assert_eq!(object.get_count_down_latch("tea")?.get_count().await?, 5);
            } else {
                // Java puts the latch's channel in another slot if the name has braces.
                assert!(java.exception(&request(&start_latch)).contains("CROSSSLOT"));
            }
        };
    }
    check!("getMap", rust.get_map("guarded", KRYO, KRYO));
    check!(
        "getMapCache",
        rust.get_map_cache("{tenant}guarded", KRYO, KRYO)
    );
    check!("getSet", rust.get_set("members", KRYO));
    Ok(())
}

pub async fn compute(Fleet { java, rust, .. }: &mut Fleet<impl Servers>) -> Result<()> {
    let counts = rust.get_map("counts", KRYO, KryoCodec::<i64>::new());
    java.begin(&["callback", "countByCompute", "counts", "tea", "50"]);
    // For as long as Java counts, so that the two certainly overlap.
    let (mut ours, mut total) = (0, 0);
    let counting = async {
        while total - ours < 50 {
            total = counts
                .compute("tea", |it| Some(it.unwrap_or(0) + 1))
                .await?
                .unwrap();
            ours += 1;
        }
        Ok::<_, Error>(())
    };
    soon("no count is missing", counting).await?;
    java.finish();
    java.expect("getMap counts . get tea", ours + 50);
    Ok(())
}

pub async fn mismatches(Fleet { java, rust, .. }: &mut Fleet<impl Servers>) -> Result<()> {
    java.call("getMapCache cached . put tea green");
    java.call("getMap mapped . put tea green");
    java.call("getSet tags . add tea");
    for (outcome, advice) in [
        (
            rust.get_map("cached", KRYO, KRYO)
                .put("rice", "white")
                .await,
            "`get_map_cache`",
        ),
        (
            rust.get_map_cache("mapped", KRYO, KRYO)
                .put("rice", "white")
                .await,
            "`get_map`",
        ),
    ] {
        let error = outcome.unwrap_err();
        assert!(matches!(error, Error::WrongType { .. }), "{error:?}");
        assert!(error.to_string().contains(advice), "{error}");
    }
    for error in [
        rust.get_map("mapped", StringCodec, KRYO)
            .put("tea", "black")
            .await
            .unwrap_err(),
        rust.get_map_cache("cached", StringCodec, KRYO)
            .get("tea")
            .await
            .unwrap_err(),
        rust.get_set("tags", StringCodec)
            .contains("tea")
            .await
            .unwrap_err(),
    ] {
        assert!(matches!(error, Error::Decode { .. }), "{error:?}");
        assert!(error.to_string().contains("Kryo"), "{error}");
    }
    java.expect("getMapCache cached . readAllMap", "{tea=green}");
    java.expect("getMap mapped . readAllMap", "{tea=green}");
    Ok(())
}
